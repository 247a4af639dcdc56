"""From rows to a decision table, and from its covering rules to a classifier."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np

from dbmine.models.constant import baseline
from dbmine.models.rules.shape import ABOVE, AT_MOST, IS, MISSING, RuleList, Tests
from dbmine.models.shape import Shape, Training
from dbmine.prepare.boolean_cuts import boolean_cuts
from dbmine.prepare.entropy_cuts import entropy_cuts
from dbmine.rough.covering import covering_rules
from dbmine.rough.table import decision_table, distinct_rows
from dbmine.runtime import Array, InputError, Lists, Range
from dbmine.runtime.kernel import kernel, trailing_zeros

MAX_DISTINCT_ROWS = 200_000

_PIECE_ROWS = 1 << 14
_PRIOR_ROWS = 2.0
_LEAST_HELD_OUT = 20
_DOUBTS = np.arange(0, 0.91, 0.01)


def rules(
    training: Training,
    *,
    discretize: Annotated[
        Literal["entropy", "boolean"], "Cut numbers where that pays, or until rows of different classes are apart."
    ] = "entropy",
    max_bins: Annotated[
        int | None, Range(2), "The most intervals that 'entropy' cuts a number into; by default 16, or one a class."
    ] = None,
    min_matches: Annotated[int, Range(1), "Leave out rules that match fewer rows."] = 1,
) -> Shape:
    """Rough-set rules. Numbers are discretized, and few short rules are found that together match every row. Of the
    rules that match a new row the most confident wins, and where none does, the nearest."""
    max_bins = max_bins or max(16, training.classes)
    found = _induced(training, discretize, max_bins, min_matches)
    is_held = training.keys % np.uint64(4) == 0
    if not isinstance(found, RuleList) or min(is_held.sum(), (~is_held).sum()) < _LEAST_HELD_OUT:
        return found
    trial = _induced(training.take(np.flatnonzero(~is_held)), discretize, max_bins, min_matches)
    doubt = _doubt(trial, training.take(np.flatnonzero(is_held)))
    return replace(found, probabilities=(1 - doubt) * found.probabilities + doubt / training.classes)


def _doubt(trial: Shape, held: Training) -> float:
    """Rules are too sure of the rows they came from. This much of an even chance mends that, and changes no answer."""
    pieces = [held.rows.take(slice(start, start + _PIECE_ROWS)) for start in range(0, len(held), _PIECE_ROWS)]
    right = np.concatenate(held.work.map(trial.outputs, pieces))[np.arange(len(held)), held.target]
    losses = [-held.weights_or_ones @ np.log((1 - doubt) * right + doubt / held.classes + 1e-15) for doubt in _DOUBTS]
    return float(_DOUBTS[np.argmin(losses)])


def _induced(training: Training, discretize: str, max_bins: int, min_matches: int) -> Shape:
    work, features = training.work, training.encoding.features
    cuts = _cuts(training, discretize, max_bins)
    # Each cut is an attribute of its own, so that a rule can span several intervals.
    owners = np.array([at for at, each in enumerate(features) for _ in ([0] if each.is_category else cuts[at])], int)
    bounds = np.array([cut for at, each in enumerate(features) for cut in ([0] if each.is_category else cuts[at])])
    work.need(6 * len(owners) * len(training))
    columns = [_codes(training, at, cut) for at, cut in zip(owners, bounds, strict=True)]
    sizes = [len(features[at].levels) if features[at].is_category else 2 for at in owners]
    table = decision_table(columns, sizes, np.unique(training.target, return_inverse=True)[1], True, work)
    if len(table) > MAX_DISTINCT_ROWS:
        raise InputError(
            f"'rules' takes up to {MAX_DISTINCT_ROWS:,} rows that still differ once discretized, and t has "
            f"{len(table):,}. Lower params.max_bins, or use 'cart', whose rules model_rules lists"
        )
    found = covering_rules(table, min_matches, work)
    if not len(found.attributes.values):
        return baseline(training)
    attributes = found.attributes.values
    codes = table.values[attributes, np.repeat(found.rows, np.diff(found.attributes.offsets))].astype(int) - 1
    is_category = np.array([each.is_category for each in features])[owners[attributes]]
    operators = np.where(is_category, IS, np.where(codes == 0, AT_MOST, ABOVE))
    operators[codes == np.array(sizes)[attributes]] = MISSING
    values = np.where(operators == MISSING, 0, np.where(is_category, codes, bounds[attributes]))
    distinct, places = np.unique(np.column_stack([owners[attributes], operators, values]), axis=0, return_inverse=True)
    tests = Tests(distinct[:, 0].astype(np.int32), distinct[:, 1].astype(np.int32), distinct[:, 2].copy())
    return _ranked(tests, Lists(found.attributes.offsets, places.astype(np.int32)), found.matches, training)


def _cuts(training: Training, method: str, max_bins: int) -> dict[int, Array]:
    features, columns, work = training.encoding.features, training.rows.columns, training.work
    numbers = [at for at, each in enumerate(features) if not each.is_category]
    if method == "entropy":
        found = work.map(lambda at: entropy_cuts(columns[at], training.target, work, max_bins), numbers)
    # Entropy judges each number alone, so it finds nothing in a few rows, or where only an interaction tells.
    if method == "boolean" or (len(numbers) == len(features) and not any(map(len, found))):
        _refuse_boolean(training)
        categories = [at for at, each in enumerate(features) if each.is_category]
        codes, sizes = (
            [_codes(training, at, 0) + 1 for at in categories],
            [len(features[at].levels) for at in categories],
        )
        apart, _ = distinct_rows(codes, [size + 1 for size in sizes], len(training), work)
        found = boolean_cuts([columns[at] for at in numbers], training.target, work, apart)
    largest = np.finfo(np.float64).max
    # An infinite cut asks only whether the number is known. JSON cannot hold one.
    return {
        at: np.clip(own if len(own) or not features[at].has_missing else np.array([np.inf]), -largest, largest)
        for at, own in zip(numbers, found, strict=True)
    }


def _refuse_boolean(training: Training) -> None:
    if len(training) > MAX_DISTINCT_ROWS:
        raise InputError(f"'rules' finds Boolean cuts in up to {MAX_DISTINCT_ROWS:,} rows. Use 'cart' or 'boosting'")


def _codes(training: Training, feature: int, cut: float) -> Array:
    """A level, or the side of a cut; -1 for NaN."""
    values, is_category = training.rows.columns[feature], training.encoding.features[feature].is_category
    if is_category:
        return np.nan_to_num(values, nan=-1).astype(np.int32)
    return np.asarray((values > cut).view(np.int8) - np.isnan(values).view(np.int8))


def _ranked(tests: Tests, conditions: Lists, matches: Array, training: Training) -> RuleList:
    """Class shares are drawn toward the table's, so that a rule of one row is not the surest of all."""
    training.work.need(32 * len(conditions) * training.classes + 2 * _PIECE_ROWS * len(tests))
    weights = training.weights_or_ones / training.weights_or_ones.mean()
    counts = np.zeros((len(conditions), training.classes))
    for start in range(0, len(training), _PIECE_ROWS):
        training.work.check()
        piece = slice(start, start + _PIECE_ROWS)
        passed = tests.passed(training.rows.take(piece).matrix)
        _tally(passed, conditions.offsets, conditions.values, training.target[piece], weights[piece], counts)
    counts += _PRIOR_ROWS * np.bincount(training.target, weights, training.classes) / len(training)
    probabilities = counts / counts.sum(axis=1, keepdims=True)
    order = np.lexsort([-matches, -probabilities.max(axis=1).round(12)])
    return RuleList(tests, conditions.take(order), probabilities[order], matches[order])


@kernel
def _tally(passed: Array, offsets: Array, tests: Array, target: Array, weights: Array, counts: Array) -> None:
    for rule in range(len(counts)):
        for word in range(passed.shape[1]):
            matched = ~np.uint64(0) >> np.uint64(max(0, 64 * word + 64 - len(target)))
            for index in range(offsets[rule], offsets[rule + 1]):
                matched &= passed[tests[index], word]
            while matched:
                row = 64 * word + trailing_zeros(matched)
                matched &= matched - np.uint64(1)
                counts[rule, target[row]] += weights[row]
