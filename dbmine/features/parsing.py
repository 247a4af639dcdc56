"""Reading text as the number that a column of another type would have given."""

from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.features.types import MISSING_TEXTS, NUMBER_PATTERN, SECONDS_A_DAY, Family
from dbmine.runtime import Array, InputError
from dbmine.runtime.quoting import literal

# What DuckDB casts to DOUBLE, so that exported SQL reads each text as we do.
_DIGITS = r"\d+(_\d+)*"
_CASTABLE = rf"(?i)^[+-]?(({_DIGITS}\.?({_DIGITS})?|\.{_DIGITS})(e[+-]?{_DIGITS})?|inf(inity)?)$"
_WITH_COMMA = r"^\s*[+-]?(\d+,\d+|\d{1,3}([. \x{a0}\x{202f}]\d{3})+,\d+|\d{1,3}(,\d{3})+(\.\d+)?)\s*$"
_TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "1"], 1.0) | dict.fromkeys(["false", "f", "no", "n", "0"], 0.0)


def are_numbers(texts: Any) -> Array:
    """For each text: 1 for a number, 0 for a way of writing a missing one, and -1 for anything else."""
    trimmed = pc.ascii_trim_whitespace(texts)
    is_number = np.asarray(pc.match_substring_regex(trimmed, f"^{NUMBER_PATTERN}$"))
    is_missing = np.asarray(pc.is_in(trimmed, pa.array(MISSING_TEXTS, trimmed.type)))
    return np.where(is_number, 1, np.where(is_missing, 0, -1))


def refuse_commas(name: str, texts: Any) -> None:
    """1,500 is one of two numbers, and as a category or a missing value it would spoil a result unnoticed."""
    texts = texts.drop_null()
    for sample in texts[:16], texts:
        has_comma = np.asarray(pc.match_substring_regex(sample, _WITH_COMMA))
        if not (has_comma | (are_numbers(sample) >= 0)).all():
            return
    if has_comma.any():
        raise InputError(
            f"column '{name}' is text with decimal commas or commas between thousands, as in "
            f"'{texts[int(has_comma.argmax())].as_py()[:40]}'. Pass (FROM read_csv(...)) with decimal_separator := ',' "
            "or thousands. If the values are categories, replace their commas"
        )


def parse(texts: Any, family: Family) -> Array:
    """NaN for NULL, and for text that is no value of that family."""
    if family in ("boolean", "date"):
        read = _truth if family == "boolean" else _days
        return np.array([np.nan if text is None else read(text) for text in texts.to_pylist()], np.float64)
    trimmed = pc.ascii_trim_whitespace(texts)
    numbers = pc.if_else(pc.match_substring_regex(trimmed, _CASTABLE), trimmed, None)
    plain = pc.ascii_ltrim(pc.replace_substring(numbers, "_", ""), "+")
    return np.asarray(plain.cast(pa.float64()).to_numpy(zero_copy_only=False))


def parse_column(name: str, texts: Any, family: Family) -> Array:
    """The same, but text with a digit in it, such as '$7' or '20/03/2020', is surely no missing value."""
    values = parse(texts, family)
    unread = texts.filter(np.isnan(values)).drop_null()
    if family != "boolean" and len(unread := unread.filter(pc.match_substring_regex(unread, r"\d"))):
        refuse_commas(name, unread)
        mend = "strptime" if family == "date" else "TRY_CAST"
        raise InputError(
            f"column '{name}' holds {literal(unread[0].as_py()[:40])}, which is no {family}. Convert it in a subquery, "
            f"as with {mend}"
        )
    return values


def _truth(text: str) -> float:
    return _TRUTHS.get(text.lower(), np.nan)


def _days(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / SECONDS_A_DAY
