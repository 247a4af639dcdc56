"""What the readers share: numbered lines in, typed columns out."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from typing import Any

import pyarrow as pa

from dbmine.runtime import InputError

Line = tuple[int, str]
Row = tuple[int, list[str]]

MAX_COLUMNS = 100_000
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""

_CELLS_A_BATCH = 1 << 19
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_ESCAPE = re.compile(r"""\\(u[0-9A-Fa-f]{4}|[nrt\\'"%])""")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_ARROW_TYPES = {"BIGINT": pa.int64(), "INTEGER": pa.int64(), "DOUBLE": pa.float64()}


class Mistake(InputError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


def wrong_width(line: int, found: int, declared: int, separators: str) -> Mistake:
    mend = f". Write decimals with a point, and quote text that holds {separators}" * (found > declared)
    return Mistake(line, f"{found} values between {separators}, but the header has {declared} attributes{mend}")


@dataclass(frozen=True)
class Field:
    line: int
    name: str
    type: str
    parse: Callable[[str], Any]  # gives None for a missing value; a ValueError says what is wrong with the text


@dataclass(frozen=True)
class TableFile:
    """A file whose header has been read. Its rows are read on demand, since planning needs only the columns."""

    fields: list[Field]
    rows: Iterator[Row]

    def types(self) -> dict[str, str]:
        seen = set()
        for field in self.fields:
            if not field.name or field.name.lower() in seen:
                raise Mistake(field.line, f"the name {shown(field.name)} is empty or taken. Give each column its own")
            seen.add(field.name.lower())
        return {field.name: field.type for field in self.fields}

    def batches(self) -> Iterator[dict[str, Any]]:
        width = len(self.fields)
        while True:
            lines, cells = [], []
            for line, own in islice(self.rows, 1 + _CELLS_A_BATCH // width):
                if len(own) != width:
                    raise wrong_width(line, len(own), width, "spaces or commas")
                lines.append(line)
                cells += own
            if not lines:
                return
            yield {field.name: _column(field, cells[index::width], lines) for index, field in enumerate(self.fields)}


def _column(field: Field, cells: list[str], lines: list[int]) -> Any:
    encoded = pa.array(cells, pa.large_string()).dictionary_encode()
    values = []
    for cell in encoded.dictionary.to_pylist():
        try:
            values.append(field.parse(cell.strip()))
        except ValueError as error:
            raise Mistake(lines[cells.index(cell)], f"{shown(cell)} in {shown(field.name)} {error}") from None
    return pa.array(values, _ARROW_TYPES.get(field.type, pa.large_string())).take(encoded.indices)


def content_lines(text: str, comment: str | tuple[str, ...]) -> Iterator[Line]:
    """The lines that are neither blank nor a comment, stripped, with their numbers."""
    for number, match in enumerate(_LINE.finditer(text), 1):
        if (line := match[1].strip()) and not line.startswith(comment):
            yield number, line


def shown(text: str) -> str:
    text = text.strip()
    return f"'{text[:40]}{'...' * (len(text) > 40)}'"


def unquoted(text: str) -> str:
    if len(text) < 2 or text[0] not in "'\"" or text[-1] != text[0]:
        return text
    plain = _ESCAPE.sub(lambda m: chr(int(m[1][1:], 16)) if m[1][1:] else _ESCAPED.get(m[1], m[1]), text[1:-1])
    return plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins Java's escaped surrogates


def value_in(text: str) -> str:
    """A cell without its quotes."""
    if text.startswith(("'", '"')) and not re.fullmatch(QUOTED, text):
        raise ValueError("has an unmatched quote")
    return unquoted(text)


def number(text: str) -> float:
    try:
        return float(text.replace("_", "?"))
    except ValueError:
        raise ValueError("is not a number. Write it as in 1234.5, or ? if it is missing") from None


def whole_number(text: str, mend: str) -> int:
    if not number(text).is_integer() or not -(2**63) <= Decimal(text) < 2**63 or Decimal(text) % 1:
        raise ValueError(f"is not a whole number of 64 bits. {mend}")
    return int(Decimal(text))


def count_in(line: Line, text: str, most: int = 2**63) -> int:
    """A count that a header line states."""
    if not (text.isdecimal() and len(text) < 19 and int(text) <= most):
        bound = f" of at most {most:,}" if most < 2**63 else ""
        raise Mistake(line[0], f"{shown(line[1])} needs a count{bound}")
    return int(text)
