"""FIMI basket files and SPMF sequence files: a record a line, with items between white space."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.runtime import Array, InputError

_COMMENT = r"^\s*[#%@]"


@dataclass(frozen=True)
class _Words:
    path: str
    texts: Any
    lines: Array  # each word's line, from 0

    def refuse(self, is_wrong: Any, problem: str) -> None:
        wrong = np.flatnonzero(is_wrong)
        if len(wrong):
            word = self.texts[int(wrong[0])].as_py()
            raise InputError(f"line {self.lines[wrong[0]] + 1} of '{self.path}' has '{word[:40]}', {problem}")

    def match(self, pattern: str) -> Array:
        return np.asarray(pc.match_substring_regex(self.texts, pattern))

    def only(self, keep: Array) -> "_Words":
        return _Words(self.path, self.texts.filter(keep), self.lines[keep])

    def items(self, as_text: bool) -> Any:
        if as_text:
            return self.texts
        is_number = np.asarray(pc.ascii_is_decimal(self.texts)) & (np.asarray(pc.binary_length(self.texts)) <= 18)
        self.refuse(~is_number, "and items must be whole numbers between spaces. For words, set items := 'text'")
        return self.texts.cast(pa.int64())

    def records(self) -> Array:
        """Each word's record, counting the lines that have words from 1."""
        return np.cumsum(np.diff(self.lines, prepend=-1) > 0)


def _words(path: str, text: str) -> _Words:
    lines = pa.array(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), pa.large_string())
    words = pc.utf8_split_whitespace(pc.if_else(pc.match_substring_regex(lines, _COMMENT), "", lines))
    found = _Words(path, words.flatten(), np.asarray(words.value_parent_indices()))
    return found.only(np.asarray(pc.binary_length(found.texts)) > 0)


def baskets(path: str, text: str, as_text: bool) -> tuple[Array, Any]:
    """The basket and the item of each line of an order."""
    words = _words(path, text)
    words.refuse(pc.equal(words.texts, "-1"), "which ends a step in a sequence file. Use read_sequences")
    return words.records(), words.items(as_text)


def sequences(path: str, text: str, as_text: bool) -> tuple[Array, Array, Any]:
    """Sequence, time and item. -1 ends a step and -2 a sequence; a step may open with its time, as in <15>."""
    words = _words(path, text)
    ends_step, ends_sequence = (np.asarray(pc.equal(words.texts, mark)) for mark in ("-1", "-2"))
    ends_line = np.diff(words.lines, append=-1) != 0
    words.refuse(
        ends_line & ~ends_sequence,
        "at its end, where a sequence has -2. Mend the line, or for baskets use read_baskets",
    )
    sequence, step = 1 + np.cumsum(ends_sequence) - ends_sequence, np.cumsum(ends_step | ends_sequence)
    is_item = ~(ends_step | ends_sequence)
    times = 1 + step - np.append(0, step[ends_sequence])[sequence - 1]
    if "<" in text and (is_time := words.match(r"^<\d{1,18}>$")).any():
        stamps = np.full(step[-1] + 1, -1)
        stamps[step[is_time]] = pc.utf8_trim(words.texts.filter(is_time), "<>").cast(pa.int64())
        times, is_item = stamps[step], is_item & ~is_time
        words.refuse(is_item & (times < 0), "in a step without a time, though other steps have one. Add its <time>")
    return sequence[is_item], times[is_item], words.only(is_item).items(as_text)
