"""Espresso's PLA files: a row for each cube, with a column for each input and output."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain, product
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
    shown,
    unquoted,
)
from dbmine.runtime import InputError

_INPUTS = {"0": 0, "1": 1, "-": None, "2": None}
_OUTPUTS = {**_INPUTS, "4": 1, "~": None, "3": None}
_ENDS = (".e", ".end")
_SHAPING = (".i", ".o", ".mv", ".ilb", ".ob", ".label")
_WORD = re.compile(rf"(?:{QUOTED})(?!\S)|\S+")
_COMMENT = re.compile(r"\s#.*")
_WRAPPED_FROM = 60


def parse(text: str) -> TableFile:
    lines: Iterator[Line] = ((at, _COMMENT.sub("", line)) for at, line in content_lines(text, "#"))
    header: dict[str, tuple[Line, list[str]]] = {}
    for line in lines:
        keyword, *words = _WORD.findall(line[1])
        if not keyword.startswith(".") or keyword.lower() in _ENDS:
            if not header.keys() & {".i", ".o", ".mv"}:
                raise Mistake(line[0], f"expected .i and .o lines, or .mv, before {shown(line[1])}. Is it a PLA file?")
            lines = chain([line], lines)
            break
        key = f".label {words.pop(0).lower()}" if keyword.lower() == ".label" and words else keyword.lower()
        header[key] = line, [unquoted(word) for word in words]

    inputs, sizes, outputs = _shape(header)
    fields = [Field(at, name, "INTEGER", partial(_bit, _INPUTS)) for at, name in _names(header, ".ilb", "x", inputs)]
    for variable, size in enumerate(sizes, inputs):
        keyword, at = f".label var={variable}", header[".mv"][0][0]
        values = [name for _, name in _names(header, keyword, "", size)] if keyword in header else range(size)
        meanings: dict[str, Any] = {str(index): value for index, value in enumerate(values)}
        fields.append(Field(at, f"x{variable + 1}", "VARCHAR" if keyword in header else "INTEGER", meanings.get))
    fields += [Field(at, name, "INTEGER", partial(_bit, _OUTPUTS)) for at, name in _names(header, ".ob", "y", outputs)]
    cubes = _cubes(lines, inputs + sum(sizes), outputs, header.get(".p"))
    return TableFile(fields, _expanded(cubes, inputs, sizes) if sizes else ((at, list(cube)) for at, cube in cubes))


def _shape(header: Mapping[str, tuple[Line, list[str]]]) -> tuple[int, list[int], int]:
    """The number of binary inputs, the number of values of each other input, and the number of outputs."""
    if ".mv" in header:
        line, words = header[".mv"]
        counts = [count_in(line, word, MAX_COLUMNS) for word in words]
        if len(counts) < 3 or counts[0] != counts[1] + len(counts[2:]) or 0 in counts[2:]:
            raise Mistake(line[0], ".mv needs the number of variables, that of the binary ones, and each other's size")
        return counts[1], counts[2:-1], counts[-1]
    if ".i" not in header or ".o" not in header:
        raise InputError("the file needs .i and .o lines, or .mv, before its first cube. Is it a PLA file?")
    inputs, outputs = (count_in(header[key][0], " ".join(header[key][1]), MAX_COLUMNS) for key in (".i", ".o"))
    if inputs + outputs == 0:
        raise Mistake(header[".i"][0][0], "there are no inputs and no outputs")
    return inputs, [], outputs


def _names(header: Mapping[str, tuple[Line, list[str]]], keyword: str, prefix: str, count: int) -> list[Line]:
    if keyword not in header:
        at = next(header[key][0][0] for key in (".ilb", ".ob", ".mv", ".i") if key in header)
        return [(at, f"{prefix}{index + 1}") for index in range(count)]
    (at, _), names = header[keyword]
    if len(names) != count:
        raise Mistake(at, f"{keyword} has {len(names)} names, and needs {count}")
    return [(at, name) for name in names]


def _bit(meanings: Mapping[str, int | None], text: str) -> Any:
    if text not in meanings:
        raise ValueError("is not 0, 1 or -")
    return meanings[text]


def _cubes(lines: Iterator[Line], inputs: int, outputs: int, stated: tuple[Line, list[str]] | None) -> Iterator[Line]:
    count, start, cube = 0, 0, ""
    for at, line in lines:
        if line.startswith("."):
            keyword = line.split()[0].lower()
            if keyword in _ENDS:
                break
            if keyword in _SHAPING:
                raise Mistake(at, f"{keyword} must come before the first cube")
            continue
        part = "".join(line.replace("|", " ").split())
        start, cube = start if cube else at, cube + part
        if len(cube) == inputs + outputs:
            yield start, cube
            count, cube = count + 1, ""
        elif len(cube) > inputs + outputs or not (len(part) >= _WRAPPED_FROM or len(cube) == inputs):
            break
    if cube:
        raise Mistake(start, f"the cube needs {inputs} input and {outputs} output characters")
    if stated and count_in(stated[0], " ".join(stated[1])) != count:
        raise Mistake(
            stated[0][0], f"{shown(stated[0][1])} is followed by {count:,} cubes. Mend the count, or the cubes"
        )


def _expanded(cubes: Iterator[Line], inputs: int, sizes: list[int]) -> Iterator[Row]:
    """A many-valued input has a character for each value. A cube that allows some of them gives a row for each."""
    for at, cube in cubes:
        start, choices = inputs, []
        for size in sizes:
            part, start = cube[start : start + size], start + size
            if part.strip("01-") or "1" not in part.replace("-", "1"):
                raise Mistake(at, f"{shown(part)} must be 0s and 1s, with a 1 for each value that it allows")
            choices.append([str(index) for index, bit in enumerate(part) if bit != "0"] if "0" in part else ["-"])
        for values in product(*choices):
            yield at, [*cube[:inputs], *values, *cube[start:]]
