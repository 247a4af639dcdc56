"""Reading a plan's columns as numbers, by the rules of dbmine.features, and writing numbers back in their types."""

import re
from collections.abc import Callable, Sequence

from dbmine.bridge import Column, literal
from dbmine.bridge.schema import NULL_TYPE
from dbmine.features.types import MISSING_TEXTS, NUMBER_PATTERN, SECONDS_A_DAY, family_of, number_sql
from dbmine.prepare.plan import Plan, listed
from dbmine.runtime import InputError

_MISSING = literal(rf"\s*({'|'.join(map(re.escape, MISSING_TEXTS))})\s*")
_NUMBER = literal(rf"\s*{NUMBER_PATTERN}\s*")
_ALWAYS_EXACT = ("TINYINT", "SMALLINT", "INTEGER", "UTINYINT", "USMALLINT", "UINTEGER")
_FIRST_ROWS = 2048  # nearly always enough to show that text is not numbers


def is_text(column: Column) -> bool:
    return column.type == "VARCHAR"


def is_float(column: Column) -> bool:
    return column.type in ("FLOAT", "DOUBLE")


def is_measure(column: Column) -> bool:
    """Whether differences between its values mean something."""
    return family_of(column.type) in ("number", "date", "duration")


def may_be_numbers(column: Column) -> bool:
    return is_measure(column) or is_text(column)


class Numbers:
    """Expressions over `rows`, which adds to the plan's rows whether each text column holds numbers.

    With `strict`, each column must be numbers, and text that is not fails the call.
    """

    def __init__(self, plan: Plan, columns: Sequence[Column], *, strict: bool = False) -> None:
        self._plan = plan
        self._strict = strict
        for column in columns if strict else ():
            if not (may_be_numbers(column) or family_of(column.type) in ("boolean", "ordinal")):
                raise InputError(f"column '{column.name}' must be numeric, not {column.type}. Take it out of columns")
        texts = [plan[column] for column in columns if is_text(column) and not strict]
        self._survey = self._surveyed(texts) if texts else None
        self.rows = self.beside(plan.rows)

    def beside(self, rows: str) -> str:
        """Another FROM item with the plan's columns, fit for these expressions."""
        return f"(FROM {rows}, {self._survey})" if self._survey else rows

    def applies(self, column: Column) -> str:
        """Whether the column is numbers, by its type or by its text."""
        if is_text(column) and not self._strict:
            return f"{self._plan[column]}_is_numbers"
        return literal(self._strict or is_measure(column))

    def value(self, column: Column) -> str:
        """A DOUBLE, which is NULL where the column is missing or is not numbers. It may be infinite."""
        name, family = self._plan[column], family_of(column.type)
        if is_text(column) and self._strict:
            found = literal(f"column '{column.name}' must be numeric, but holds '"), f"left({name}, 40)"
            failure = self._plan.call.failure(*found, literal("'. Mend that value, or take it out of columns"))
            otherwise = f"CASE WHEN NOT regexp_full_match({name}, {_MISSING}) THEN {failure} END"
            return _unless_nan(f"COALESCE(TRY_CAST({name} AS DOUBLE), {otherwise})")
        if is_text(column):
            return f"CASE WHEN {self.applies(column)} THEN TRY_CAST({name} AS DOUBLE) END"
        if family in ("text", None):
            return "NULL::DOUBLE"
        number = f"enum_code({name})::DOUBLE" if family == "ordinal" else number_sql(name, column.type)
        return _unless_nan(number) if is_float(column) else number

    def finite(self, column: Column) -> str:
        """What statistics are made of."""
        number = f"{self._plan[column]}::DOUBLE" if is_float(column) else self.value(column)
        return f"CASE WHEN isfinite({number}) THEN {number} END" if is_float(column) or is_text(column) else number

    def is_missing(self, column: Column) -> str:
        name = self._plan[column]
        if is_text(column):
            return f"({name} IS NULL OR ({self.applies(column)} AND {self.value(column)} IS NULL))"
        return f"COALESCE(isnan({name}), true)" if is_float(column) else f"({name} IS NULL)"

    def _surveyed(self, texts: Sequence[str]) -> str:
        def verdict(name: str, when: str) -> str:
            """0 if all texts are missing, 1 if the others are numbers, else 2."""
            return f"""max(CASE WHEN NOT {when} OR {name} IS NULL THEN 0
                WHEN regexp_full_match({name}, {_NUMBER}) THEN 1
                WHEN regexp_full_match({name}, {_MISSING}) THEN 0 ELSE 2 END)"""

        likely = listed(*(f"{verdict(name, 'true')} < 2 AS {name}_may" for name in texts))
        certain = listed(*(f"{verdict(name, name + '_may')} = 1 AS {name}_is_numbers" for name in texts))
        rows = self._plan.rows
        return self._plan.table(
            f"SELECT {certain} FROM {rows}, (SELECT {likely} FROM (FROM {rows} LIMIT {_FIRST_ROWS}))"
        )


def chosen_numbers(plan: Plan, is_default: Callable[[Column], bool]) -> tuple[list[Column], Numbers]:
    """The columns to work on. Those that the caller names must be numbers."""
    columns = plan.chosen(filter(is_default, plan.columns), "number column")
    return columns, Numbers(plan, columns, strict=plan.lists_columns)


def _unless_nan(number: str) -> str:
    return f"CASE WHEN NOT isnan({number}) THEN {number} END"


def in_type_of(column: Column, number: str) -> str:
    """The nearest value of a column's type, if that is text or a measure."""
    family = family_of(column.type)
    if is_text(column):
        return f"printf('%.15g', {number})"
    if family == "number":
        return number if column.type == NULL_TYPE else f"({number})::{column.type}"
    if column.type == "DATE":
        return f"(DATE '1970-01-01' + round({number})::INTEGER)"
    if column.type == "TIMESTAMP WITH TIME ZONE":
        return f"to_timestamp(({number}) * {SECONDS_A_DAY})"
    if family == "date":
        return f"make_timestamp((({number}) * {SECONDS_A_DAY}e6)::BIGINT)::{column.type}"
    span = f"to_microseconds((({number}) * 1e6)::BIGINT)"
    return span if column.type == "INTERVAL" else f"(TIME '00:00' + {span})::{column.type}"


def becomes_double(plan: Plan, column: Column) -> bool:
    """A number column that the caller names gets the exact result. Any other keeps its type, as an id must."""
    return plan.lists_columns and column.is_number


def widened(plan: Plan, column: Column) -> str:
    """The column as a DOUBLE. Values that this would change fail the call."""
    name = plan[column]
    if is_float(column) or column.type in _ALWAYS_EXACT:
        return f"{name}::DOUBLE"
    advice = literal(", which a DOUBLE would round. Take it out of columns, or cast it in a subquery")
    failure = plan.call.failure(literal(f"column '{column.name}' holds "), name, advice)
    return f"CASE WHEN abs({name}::DOUBLE) >= {2**53} THEN {failure} ELSE {name}::DOUBLE END"
