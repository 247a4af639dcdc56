"""What each SQL type means as a feature."""

import re
from functools import lru_cache
from typing import Literal, TypeAlias

Family: TypeAlias = Literal["number", "boolean", "date", "duration", "ordinal", "text"]

NUMBER_PATTERN = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
MISSING_TEXTS = ("", "?", "NA", "N/A")
"""Text that is all numbers apart from these, once trimmed, is a number column with missing values."""

SECONDS_A_DAY = 86400

_FAMILIES: dict[Family, str] = {
    "number": r'U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|FLOAT|DOUBLE|BIGNUM|DECIMAL\([\d, ]+\)|"NULL"',
    "boolean": "BOOLEAN",
    "date": r"DATE|TIMESTAMP[A-Z_ ]*",
    "duration": r"INTERVAL|TIME[A-Z_ ]*",
    "ordinal": r"ENUM(\(.*\))?",
    "text": "VARCHAR( COLLATED)?|UUID|BIT",
}


@lru_cache(maxsize=256)
def family_of(sql_type: str) -> Family | None:
    """None for a type that cannot be a feature, such as a list or a BLOB."""
    return next((family for family, pattern in _FAMILIES.items() if re.fullmatch(pattern, sql_type, re.DOTALL)), None)


def is_textual(sql_type: str) -> bool:
    return family_of(sql_type) in ("text", "ordinal")


def number_sql(sql: str, sql_type: str, epoch: str = "system.main.epoch") -> str:
    """A column that is not textual as a DOUBLE: a date in days since 1970, a time or an interval in seconds."""
    family = family_of(sql_type)
    if family == "date":
        endless = " ".join(f"WHEN '{sign}infinity' THEN '{sign}inf'::DOUBLE" for sign in ("", "-"))
        return f"CASE {sql} {endless} ELSE {epoch}({sql}) / {SECONDS_A_DAY} END"
    return f"{epoch}({sql})" if family == "duration" else f"{sql}::DOUBLE"


def enum_labels(sql_type: str) -> list[str]:
    return [label.replace("''", "'") for label in re.findall(r"'((?:[^']|'')*)'", sql_type)]
