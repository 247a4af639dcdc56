"""The .tab files of the Rough Set Exploration System: TABLE, ATTRIBUTES and OBJECTS."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from dbmine.rough.files.fields import (
    MAX_COLUMNS,
    QUOTED,
    Field,
    Line,
    Mistake,
    Row,
    TableFile,
    content_lines,
    count_in,
    number,
    shown,
    unquoted,
    value_in,
    whole_number,
)
from dbmine.runtime import InputError

_MISSING = {"?", "MISSING", "NULL"}
_WORD = re.compile(rf"(?:{QUOTED})(?=[\s,]|$)|[^\s,]+")
_ATTRIBUTE = re.compile(r"(.+?)\s+(?:(symbolic)(?:\s+\d+)?|numeric(?:\s+(\d+))?)", re.IGNORECASE)
_OBJECTS = re.compile(r"objects\s+\d+", re.IGNORECASE)


def parse(text: str) -> TableFile:
    lines = content_lines(text, ("#", "%"))
    line = _next(lines, "ATTRIBUTES")
    if line[1].split()[0].upper() == "TABLE":
        line = _next(lines, "ATTRIBUTES")
    declared = _count(line, "ATTRIBUTES", MAX_COLUMNS)
    fields: list[Field] = []
    while not _OBJECTS.fullmatch((objects := _next(lines, "OBJECTS"))[1]):
        fields.append(_field(objects, is_spare=len(fields) >= declared))
    if len(fields) != declared or not fields:
        raise Mistake(line[0], f"{shown(line[1])} is followed by {len(fields)} attributes")
    return TableFile(fields, _rows(lines, objects))


def _next(lines: Iterator[Line], keyword: str) -> Line:
    if line := next(lines, None):
        return line
    raise InputError(f"the file ends before its {keyword} line. Is it an RSES table?")


def _count(line: Line, keyword: str, most: int = 2**63) -> int:
    word, *rest = line[1].split()
    if word.upper() != keyword:
        raise Mistake(line[0], f"expected {keyword} and a count, not {shown(line[1])}")
    return count_in(line, " ".join(rest), most)


def _field(line: Line, is_spare: bool) -> Field:
    if not (match := _ATTRIBUTE.fullmatch(line[1])):
        expected = "OBJECTS and a count" if is_spare else "a name, then 'symbolic' or 'numeric' and its decimal places"
        raise Mistake(line[0], f"expected {expected}, not {shown(line[1])}")
    name, is_symbolic, places = match.groups()
    convert: Callable[[str], Any]
    if is_symbolic:
        kind, convert = "VARCHAR", str
    elif places and not places.strip("0"):
        kind, convert = "BIGINT", partial(whole_number, mend="Declare more decimal places than 0")
    else:
        kind, convert = "DOUBLE", number
    # 'missing' and 'null' in lower case are fair symbols, but no numbers.
    spelling = str if is_symbolic else str.upper
    return Field(
        line[0], unquoted(name), kind, lambda text: None if spelling(text) in _MISSING else convert(value_in(text))
    )


def _rows(lines: Iterator[Line], objects: Line) -> Iterator[Row]:
    declared, count = _count(objects, "OBJECTS"), 0
    for line_number, line in lines:
        count += 1
        yield line_number, _WORD.findall(line) if '"' in line or "'" in line else line.replace(",", " ").split()
    if count != declared:
        raise Mistake(objects[0], f"{shown(objects[1])} is followed by {count:,} rows. Mend the count, or the rows")
