"""The stored shape: rules in order of confidence."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from dbmine.features import sql
from dbmine.features.encoding import Encoded, Encoding, Feature
from dbmine.models.model import likeliest
from dbmine.models.shape import Rule, Shape
from dbmine.models.stored import Stored
from dbmine.rough.bitsets import pack_rows
from dbmine.runtime import Array, Lists
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.kernel import kernel, trailing_zeros

OPERATORS = AT_MOST, ABOVE, IS, MISSING = range(4)


@dataclass(frozen=True)
class Tests:
    """Each compares a feature's encoded value. NaN passes MISSING alone."""

    features: Array
    operators: Array
    values: Array

    def __len__(self) -> int:
        return len(self.features)

    def passed(self, matrix: Array) -> Array:
        """For each test, a bit for each row."""
        flags = np.empty((len(self), len(matrix)), bool)
        _compare(np.ascontiguousarray(matrix.T), self.features, self.operators, self.values, flags)
        return pack_rows(flags)

    def sql(self, encoding: Encoding) -> list[str]:
        columns = self.features.tolist(), self.operators.tolist(), self.values.tolist()
        return [_test_sql(encoding.features[at], operator, value) for at, operator, value in zip(*columns, strict=True)]


def _test_sql(feature: Feature, operator: int, value: float) -> str:
    if operator == MISSING:
        return sql.is_missing(feature)
    return sql.among(feature, [int(value)]) if operator == IS else sql.beside(feature, value, above=operator == ABOVE)


@dataclass(frozen=True)
class RuleList(Shape):
    """A row takes the first of the rules that it fails the least share of the tests of: none, if any matches."""

    kind = "rules"
    tests: Tests
    conditions: Lists  # each rule's tests
    probabilities: Array
    rows: Array  # how many training rows each rule matches

    def outputs(self, rows: Encoded) -> Array:
        chosen = np.full(len(rows), -1)
        _choose(self.tests.passed(rows.matrix), self.conditions.offsets, self.conditions.values, chosen)
        return np.asarray(self.probabilities[chosen])

    def fields(self) -> dict[str, Any]:
        rules = {"sizes": np.diff(self.conditions.offsets), "tests": self.conditions.values}
        return vars(self.tests) | rules | {"probabilities": self.probabilities, "rows": self.rows}

    @classmethod
    def load(cls, stored: Stored, encoding: Encoding, classes: int) -> Self:
        features = stored.integers("features", None, below=len(encoding.features))
        operators = stored.integers("operators", len(features), below=len(OPERATORS))
        tests = Tests(features, operators, stored.floats("values", len(features)))
        levels = np.array([len(each.levels) if each.is_category else 0 for each in encoding.features], int)[features]
        is_level = (tests.values >= 0) & (tests.values < levels) & (tests.values % 1 == 0)
        stored.require(np.where(operators == IS, is_level, (operators == MISSING) | (levels == 0)).all(), "values")
        sizes = stored.integers("sizes", None)
        stored.require(len(sizes) and classes, "sizes")
        conditions = Lists(offsets_of(sizes), stored.integers("tests", int(sizes.sum()), below=len(tests)))
        probabilities = stored.floats("probabilities", len(sizes), classes, least=0)
        return cls(tests, conditions, probabilities, stored.floats("rows", len(sizes), least=0))

    def rules(self, encoding: Encoding) -> list[Rule]:
        summaries = likeliest(self.probabilities).tolist(), self.rows.tolist(), self.probabilities.max(axis=1).tolist()
        return [Rule(*each) for each in zip(self._predicates(encoding), *summaries, strict=True)]

    def _predicates(self, encoding: Encoding) -> list[str]:
        tests = self.tests.sql(encoding)
        return [" AND ".join(tests[test] for test in own) or "true" for own in self._test_lists]

    def sql(self, encoding: Encoding) -> str:
        outputs = ", ".join(f"[{', '.join(map(sql.double, own))}]" for own in self.probabilities.tolist())
        matches = " ".join(f"WHEN {test} THEN {place}" for place, test in enumerate(self._predicates(encoding), 1))
        failures = ", ".join(f"if({test}, 0, 1)" for test in self.tests.sql(encoding))
        numbers = [[test + 1 for test in own] for own in self._test_lists]
        share = "list_sum(list_select(__failed, __rule)) / len(__rule)"
        shares = f"list_transform({numbers}::INTEGER[][], lambda __rule: {share})"
        least = sql.let("__shares", shares, "list_position(__shares, list_min(__shares))")
        return f"([{outputs}])[CASE {matches} ELSE {sql.let('__failed', f'[{failures}]::INTEGER[]', least)} END]"

    @cached_property
    def _test_lists(self) -> list[list[int]]:
        return [own.tolist() for own in np.split(self.conditions.values, self.conditions.offsets[1:-1])]


@kernel
def _compare(columns: Array, features: Array, operators: Array, values: Array, flags: Array) -> None:
    for test in range(len(features)):
        column, operator, bound = columns[features[test]], operators[test], values[test]
        for row in range(len(column)):
            value = column[row]
            is_ordered = (value <= bound) if operator == AT_MOST else (value > bound)
            is_equal = (value == bound) if operator == IS else (value != value)
            flags[test, row] = is_ordered if operator <= ABOVE else is_equal


@kernel
def _choose(passed: Array, offsets: Array, tests: Array, chosen: Array) -> None:
    one = np.uint64(1)
    for word in range(passed.shape[1]):
        own = passed[:, word].copy()
        waiting = ~np.uint64(0) >> np.uint64(max(0, 64 * word + 64 - len(chosen)))
        for rule in range(len(offsets) - 1):
            matched = waiting
            for index in range(offsets[rule], offsets[rule + 1]):
                matched &= own[tests[index]]
            waiting ^= matched
            while matched:
                chosen[64 * word + trailing_zeros(matched)] = rule
                matched &= matched - one
            if not waiting:
                break
        while waiting:
            bit, least = trailing_zeros(waiting), np.inf
            waiting &= waiting - one
            for rule in range(len(offsets) - 1):
                failed = 0
                for index in range(offsets[rule], offsets[rule + 1]):
                    failed += (own[tests[index]] >> np.uint64(bit)) & one == 0
                share = failed / (offsets[rule + 1] - offsets[rule])
                if share < least:
                    chosen[64 * word + bit], least = rule, share
