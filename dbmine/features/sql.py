"""Features written as SQL that needs no dbmine, and gives what `Feature.encode` gives on every row.

A test is true where it holds, and false or NULL elsewhere, so never negate one: ask for its opposite.
"""

import math
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from dbmine.features.encoding import Feature
from dbmine.features.types import SECONDS_A_DAY, number_sql
from dbmine.runtime.quoting import double as double
from dbmine.runtime.quoting import identifier, literal

_EXACT_DIGITS = 16
_DATE_LITERALS = {
    "DATE": "DATE '{:%Y-%m-%d}'",
    "TIMESTAMP": "TIMESTAMP '{}'",
    "TIMESTAMP WITH TIME ZONE": "TIMESTAMPTZ '{}+00'",
}


def total(terms: Sequence[str]) -> str:
    """A sum, nested evenly, since DuckDB limits an expression's depth."""
    if len(terms) <= 16:
        return f"({' + '.join(terms) or '0e0'})"
    return f"({total(terms[: len(terms) // 2])} + {total(terms[len(terms) // 2 :])})"


def let(name: str, value: str, body: str) -> str:
    """`body` with `name` standing for `value`, which is worked out once."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"


def value(feature: Feature) -> str:
    """The encoded DOUBLE, with NULL for NaN."""
    name = identifier(feature.column)
    if feature.kind == "word":
        return f"coalesce({_has_word(feature)}, false)::DOUBLE"
    if feature.kind != "number":
        return f"(list_position({literal(feature.levels)}::VARCHAR[], {_text(feature)}) - 1)::DOUBLE"
    if feature.family == "text":
        return f"nullif(TRY_CAST({name} AS DOUBLE), 'NaN')"
    number = number_sql(name, feature.type, "epoch")
    return f"nullif({number}, 'NaN')" if feature.type in ("FLOAT", "DOUBLE") else number


def filled(feature: Feature) -> str:
    """The same with the mean for a missing or infinite value, as in a `Design`."""
    if feature.type in ("FLOAT", "DOUBLE") or feature.family in ("text", "date"):
        return f"CASE WHEN isfinite({value(feature)}) THEN {value(feature)} ELSE {double(feature.mean)} END"
    return f"coalesce({value(feature)}, {double(feature.mean)})"


def is_missing(feature: Feature) -> str:
    """Whether the encoded value is NaN."""
    if feature.kind in ("category", "ordinal"):
        return among(feature, (), unseen=True)
    return f"{_compared(feature)} IS NULL"


def is_known(feature: Feature) -> str:
    """Whether a number is not NaN."""
    return f"{_compared(feature)} IS NOT NULL"


def beside(feature: Feature, threshold: float, *, above: bool, missing: bool = False) -> str:
    """Whether the encoded value is above the threshold, or else at most it; or, if `missing`, NaN."""
    if feature.kind == "ordinal":
        places = [place for place in range(len(feature.levels)) if (place > threshold) == above]
        return among(feature, places, unseen=missing)
    if feature.kind == "word" and 0 <= threshold < 1:
        return _has_word(feature) if above else f"{_has_word(feature)} IS NOT TRUE"
    compared, bound = _compared(feature), _bound(feature, threshold)
    if bound is None:
        compared, bound = value(feature), double(threshold)
    elif feature.type == "DOUBLE" and not above and threshold < math.inf:  # NaN is above everything
        compared = identifier(feature.column)
    test = f"{compared} {'>' if above else '<='} {bound}"
    return f"({test} OR {is_missing(feature)})" if missing else test


def among(feature: Feature, places: Collection[int], *, unseen: bool = False) -> str:
    """Whether a category or ordinal has one of the levels at these places; or, if `unseen`, a level it never saw."""
    chosen = {feature.levels[place] for place in places}
    takes_null = None in chosen or (unseen and None not in feature.levels)
    listed = [level for level in feature.levels if level is not None and (level in chosen) != unseen]
    name = identifier(feature.column) if feature.family == "boolean" else _text(feature)
    spelt = [
        level if feature.family == "boolean" and level in ("true", "false") else literal(level) for level in listed
    ]
    if not listed:
        return {(True, True): "true", (True, False): f"{name} IS NOT NULL", (False, True): f"{name} IS NULL"}.get(
            (unseen, takes_null), "false"
        )
    if len(listed) == 1:
        test = f"{name} {'<>' if unseen else '='} {spelt[0]}"
    else:
        test = f"{name} {'NOT IN' if unseen else 'IN'} ({', '.join(spelt)})"
    return f"({test} OR {identifier(feature.column)} IS NULL)" if takes_null else test


def _has_word(feature: Feature) -> str:
    """The one test that does need dbmine."""
    return f"has_word({identifier(feature.column)}, {literal(feature.levels[0])})"


def _text(feature: Feature) -> str:
    name = identifier(feature.column)
    return {"VARCHAR": name, "VARCHAR COLLATED": f'({name} COLLATE "binary")'}.get(feature.type, f"{name}::VARCHAR")


def _compared(feature: Feature) -> str:
    """The column itself, wherever a plain literal compares with it as the encoded value would."""
    name = identifier(feature.column)
    if feature.type == "DOUBLE":
        return f"nullif({name}, 'NaN')"
    is_plain = feature.type in _DATE_LITERALS or (feature.family == "number" and feature.type != "FLOAT")
    return name if is_plain else value(feature)


def _bound(feature: Feature, threshold: float) -> str | None:
    if feature.type in _DATE_LITERALS:
        if not -300_000 < threshold < 2_000_000:
            return None
        near = round(threshold * SECONDS_A_DAY * 1e6)
        last = max(each for each in range(near - 64, near + 65) if each / 1e6 / SECONDS_A_DAY <= threshold)
        return _DATE_LITERALS[feature.type].format(datetime(1970, 1, 1) + timedelta(microseconds=last))
    text = repr(float(threshold)).removesuffix(".0")
    return text if math.isfinite(threshold) and len(text) < _EXACT_DIGITS else double(threshold)
