"""Learning an encoding from training rows."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from dbmine.features.encoding import Encoding, Feature
from dbmine.features.parsing import are_numbers, refuse_commas
from dbmine.features.raw import RawColumn, RawTable
from dbmine.features.types import enum_labels
from dbmine.runtime import Array, Work
from dbmine.runtime.disk import pieces_of
from dbmine.runtime.kernel import summing_kernel

MAX_LEVELS = 1000
"""A category keeps its most frequent levels. Any others count as unseen."""

_FEW_LEVELS = 64  # with more, a level that only one row has is noise
_MOST_STRAYS = 2
_ROWS_FOR_THREADS = 50_000


def learn_encoding(raw: RawTable, work: Work, *, keep_all: bool = False, skip: Collection[str] = ()) -> Encoding:
    """A feature for each column but those in `skip`. Constants and text that never repeats need `keep_all`."""
    columns = [column for column in raw.columns.values() if column.name not in skip]

    def learn(column: RawColumn) -> Feature | None:
        feature, is_telling = _learn(column)
        return feature if keep_all or is_telling else None

    found = work.map(learn, columns) if len(raw) >= _ROWS_FOR_THREADS else map(learn, columns)
    return Encoding(tuple(feature for feature in found if feature))


def _with_moments(feature: Feature, raw: RawColumn) -> tuple[Feature, bool]:
    """The feature with the mean and scale of its encoded values, and whether those vary."""
    count, mean, squares, missing = 0, 0.0, 0.0, 0
    for piece in raw.pieces():
        own_count, own_mean, own_squares, own_missing = _moments(np.ascontiguousarray(feature.encode(piece)))
        share, shift = own_count / max(count + own_count, 1), own_mean - mean
        squares += own_squares + (shift * shift * count * share if count else 0.0)
        count, mean, missing = count + own_count, mean + shift * share, missing + own_missing
    deviation = math.sqrt(squares / max(count, 1))
    varies = deviation > 0 or 0 < count < len(raw.values)
    mean, scale = mean if math.isfinite(mean) else 0.0, deviation if 0 < deviation < math.inf else 1.0
    return replace(feature, mean=mean, scale=scale, has_missing=missing > 0), varies


def _learn(raw: RawColumn) -> tuple[Feature, bool]:
    if raw.family == "boolean":
        counts = np.array([sum(np.count_nonzero(own == truth) for own in pieces_of(raw.values)) for truth in (0, 1)])
        levels = [text for text, count in zip(("false", "true"), counts, strict=True) if count]
        return _category(raw, levels, counts.sum() < len(raw.values), is_whole=True)
    if raw.family == "ordinal":
        return _with_moments(Feature(raw.name, "ENUM", "ordinal", tuple(enum_labels(raw.type))), raw)
    number = Feature(raw.name, raw.type, "number")
    if raw.texts is None:
        return _with_moments(number, raw)
    counts = np.zeros(len(raw.texts) + 1, np.int64)
    for codes in pieces_of(raw.values):
        counts += np.bincount(codes + 1, minlength=len(counts))
    nulls, seen = counts[0], np.flatnonzero(counts[1:])
    if _are_numbers(raw, seen):
        return _with_moments(number, raw)
    refuse_commas(raw.name, raw.texts)
    kept = seen if len(seen) <= _FEW_LEVELS else seen[counts[1:][seen] > 1]
    kept = np.sort(kept[np.argsort(-counts[1:][kept], kind="stable")[:MAX_LEVELS]])
    feature, varies = _category(raw, raw.texts.take(kept).to_pylist(), nulls > 0, is_whole=len(kept) == len(seen))
    never_repeats = len(seen) == len(raw.values) - nulls and len(seen) > 1
    return feature, varies and not never_repeats


def _category(raw: RawColumn, texts: list[str], has_null: bool, is_whole: bool) -> tuple[Feature, bool]:
    levels = (*texts, *[None] * int(has_null))
    return Feature(raw.name, raw.type, "category", levels, has_missing=not is_whole), len(levels) + (not is_whole) > 1


def _are_numbers(raw: RawColumn, seen: Array) -> bool:
    """Among many numbers, any mark or two without a digit, such as '-' or 'unknown', also stand for missing ones."""
    strays = _MOST_STRAYS * (len(seen) > _FEW_LEVELS)
    if len(seen) == 0 or np.count_nonzero(are_numbers(raw.texts.take(seen[:: len(seen) // 8 + 1])) < 0) > strays:
        return False
    kinds = raw.derived("are numbers", are_numbers)[seen]
    others = raw.texts.take(seen[kinds < 0][: strays + 1]).to_pylist()
    return bool(kinds.max() > 0 and len(others) <= strays and not any(map(str.isdigit, "".join(others))))


@summing_kernel
def _moments(values: Array) -> tuple[int, float, float, int]:
    """How many values are finite, their mean and summed squared deviations, and how many are NaN."""
    origin = 0.0
    for value in values:
        if np.isfinite(value):
            origin = value  # sums of differences from it lose no digits to a large mean
            break
    count, missing, total, squares = 0, 0, 0.0, 0.0
    for row in range(len(values)):
        is_finite = abs(values[row]) < np.inf
        difference = values[row] - origin if is_finite else 0.0
        count += is_finite
        missing += values[row] != values[row]
        total += difference
        squares += difference * difference
    shift = total / max(count, 1)
    return count, origin + shift, max(squares - shift * total, 0.0), missing
