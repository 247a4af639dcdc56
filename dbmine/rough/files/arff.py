"""Weka's attribute-relation file format, dense or sparse."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

from dbmine.rough.files.fields import (
    QUOTED,
    Field,
    Line,
    Mistake,
    Row,
    TableFile,
    content_lines,
    number,
    shown,
    unquoted,
    value_in,
    whole_number,
    wrong_width,
)
from dbmine.runtime import InputError

_ATTRIBUTE = re.compile(rf"@attribute\s*({QUOTED}|[^\s{{]+)\s*(\{{.*|\w+)\s*(.*)", re.IGNORECASE)
_BEFORE_COMMENT = re.compile(rf"(?:(?<![^\s,{{])(?:{QUOTED})|[^%]|(?<![\s'\"}}])%)*+")
_CELL = re.compile(rf"(?:^|,)(\s*(?:\d+\s+)?(?:{QUOTED})\s*(?=,|$)|[^,]*)")
_WORD = re.compile(rf"{QUOTED}|\S+")
_WEIGHT = re.compile(r",\s*\{\s*([-+.\deE]+)\s*\}$")
_ANY_WEIGHT = re.compile(r",[ \t]*\{[ \t]*[-+.\deE]+[ \t]*\}[ \t]*(?:[%\r\n]|\Z)")
_DATE_PART = re.compile(r"'[^']*'|([A-Za-z])\1*|%")
_DATE_CODES = {
    "yy": "%y",
    "y": "%Y",
    "M": "%m",
    "MMM": "%b",
    "MMMM": "%B",
    "d": "%d",
    "D": "%j",
    "E": "%a",
    "EEEE": "%A",
}
_DATE_CODES |= {"H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f", "Z": "%z", "X": "%z"}
_DATE_CODES |= {"%": "%%"}


def parse(text: str) -> TableFile:
    lines = ((at, _without_comment(line) if "%" in line else line) for at, line in content_lines(text, "%"))
    fields, zeros = [], []
    for at, line in lines:
        if line.lower() == "@data":
            break
        if not line.lower().startswith("@relation"):
            field, zero = _field(at, line, lines)
            fields.append(field)
            zeros.append(zero)
    else:
        raise InputError("the file has no @data line. Is it an ARFF file?")
    if not fields:
        raise Mistake(at, "no @attribute comes before @data")
    is_weighted = "{" in text and _ANY_WEIGHT.search(text) is not None
    if is_weighted:
        taken = any(field.name.lower() == "weight" for field in fields)
        fields.append(Field(at, "instance_weight" if taken else "weight", "DOUBLE", number))
    return TableFile(fields, _rows(lines, zeros, is_weighted))


def _without_comment(line: str) -> str:
    match = _BEFORE_COMMENT.match(line)
    return match[0].rstrip() if match else line


def _field(at: int, line: str, lines: Iterator[Line]) -> tuple[Field, str]:
    """The field, and the value that a sparse row leaves out."""
    if not (match := _ATTRIBUTE.fullmatch(line)):
        raise Mistake(at, f"expected @attribute with a name and a type, or @data, not {shown(line)}")
    name, declared, rest = match.groups()
    while declared[0] == "{" and declared[-1] != "}":  # a long list of values may be wrapped
        if (more := next(lines, (0, "@"))[1]).startswith("@"):
            raise Mistake(at, "the list of values must end with }")
        declared += " " + more
    convert: Callable[[str], Any]
    kind, zero = declared.lower(), "0"
    if kind.startswith("{"):
        values = [cell.strip() for cell in _cells(declared[1:-1])]
        kind, convert, zero = "VARCHAR", partial(_nominal, set(map(unquoted, values))), values[0]
    elif kind == "date":
        kind, convert, zero = "TIMESTAMP", partial(_timestamp, unquoted(rest), _date_format(at, unquoted(rest))), "?"
    elif kind == "string" and not rest:
        kind, convert, zero = "VARCHAR", str, "''"
    elif kind in ("numeric", "real") and rest[:1] in "[(":  # some writers add the range
        kind, convert = "DOUBLE", number
    elif kind == "integer" and rest[:1] in "[(":
        kind, convert = "BIGINT", partial(whole_number, mend="Declare the attribute numeric")
    else:
        known = "numeric, real, integer, string, date or {a, list}, and quote a name with spaces"
        raise Mistake(at, f"cannot read the type {shown(f'{declared} {rest}')}. Use {known}")
    return Field(at, unquoted(name), kind, partial(_value, convert)), zero


def _value(convert: Callable[[str], Any], text: str) -> Any:
    if not text:
        raise ValueError("is empty. Write ? for a missing value")
    return None if text == "?" else convert(value_in(text))


def _nominal(values: set[str], text: str) -> str:
    if text not in values:
        raise ValueError("is not among the values that its @attribute line lists")
    return text


def _date_format(at: int, pattern: str) -> str:
    """Java's SimpleDateFormat as a format for strptime."""

    def code(part: re.Match[str]) -> str:
        if part[0].startswith("'"):
            return part[0][1:-1].replace("%", "%%") or "'"
        if found := _DATE_CODES.get(part[0]) or _DATE_CODES.get(part[0][0]):
            return found
        raise Mistake(at, f"cannot read {shown(part[0])} in the date format. Declare the attribute as a string")

    return _DATE_PART.sub(code, pattern)


def _timestamp(pattern: str, date_format: str, text: str) -> str:
    try:
        moment = datetime.strptime(text, date_format) if pattern else datetime.fromisoformat(text)
    except (ValueError, re.error):
        raise ValueError(f"is not a date of the form {pattern or 'yyyy-MM-ddTHH:mm:ss'}") from None
    return (moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment).isoformat()


def _cells(text: str) -> list[str]:
    if "'" not in text and '"' not in text:
        return text.split(",")
    return _CELL.findall(" " + text)


def _rows(lines: Iterator[Line], zeros: list[str], is_weighted: bool) -> Iterator[Row]:
    for at, line in lines:
        weight = "1"
        if is_weighted and (match := _WEIGHT.search(line)):
            line, weight = line[: match.start()].rstrip(), match[1]
        cells = _sparse_cells(at, line, zeros) if line.startswith("{") else _cells(line)
        if len(cells) != len(zeros):
            if len(cells) == len(zeros) + 1 and not cells[-1]:
                cells.pop()
            elif len(cells) == 1 and len(words := _WORD.findall(line)) == len(zeros):  # Weka also splits at spaces
                cells = words
            else:
                raise wrong_width(at, len(cells), len(zeros), "commas")
        yield at, [*cells, weight] if is_weighted else cells


def _sparse_cells(at: int, line: str, zeros: list[str]) -> list[str]:
    if not line.endswith("}"):
        raise Mistake(at, "a sparse row must end with }")
    cells, seen = zeros.copy(), set()
    for entry in filter(str.strip, _cells(line[1:-1])):
        index, *value = entry.split(None, 1)
        if not (value and index.isdecimal() and len(index) < 10 and int(index) < len(cells)) or int(index) in seen:
            raise Mistake(at, f"{shown(entry)} must be a new attribute number from 0 to {len(cells) - 1}, and a value")
        cells[int(index)] = value[0]
        seen.add(int(index))
    return cells
