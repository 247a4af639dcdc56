"""Documents as bags of distinct words, without their recurring lines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dbmine.runtime import Array, Work
from dbmine.runtime.kernel import kernel
from dbmine.runtime.texts import Texts
from dbmine.text.slices import Answer, Scans, Slice
from dbmine.text.word_sets.tally import Tally
from dbmine.text.words import LINE_END, mix, read_words


@dataclass(frozen=True)
class Bags:
    """Document i has the words `hashes[starts[i]:starts[i + 1]]`, and is known by a hash of all its text."""

    hashes: Array
    starts: Array
    identities: Array

    @property
    def owners(self) -> Array:
        return np.repeat(np.arange(len(self.identities)), np.diff(self.starts))


@dataclass(frozen=True)
class _Lines:
    """Which lines count."""

    firsts: list[int]  # of each slice
    bits: Array

    def of(self, piece: Slice) -> Array:
        first, end = self.firsts[piece.number : piece.number + 2]
        return np.unpackbits(self.bits[first >> 3 : (end >> 3) + 1])[first & 7 :]


class Corpus:
    """Every pass reads the text afresh, so only one bit a line is kept. If `bounded`, tallies spill to disk early."""

    def __init__(self, texts: Texts, drop_boilerplate: bool, bounded: bool, work: Work) -> None:
        self.size = len(texts)
        self.drops_boilerplate = drop_boilerplate
        self.is_bounded = bounded
        self.work = work
        self._scans = Scans(texts, work)
        self._lines = self._choose_lines() if drop_boilerplate else None

    def _choose_lines(self) -> _Lines:
        """A line counts in the document with the least hash, so a template's lines all fall to the same one."""
        tally, firsts = Tally(2, True, self.work, self.is_bounded), [0]
        for lines, identities in self._scans.map(_lines, "documents"):
            first = firsts[-1]
            firsts.append(first + len(lines))
            numbers = np.arange(first, first + len(lines), dtype=np.uint64)
            tally.add(lines, np.arange(len(lines) + 1), np.column_stack([identities, numbers]))
        counted = np.zeros(firsts[-1] // 8 + 1, np.uint8)
        for rows in tally.pieces():
            numbers = rows[:, 2].astype(np.int64)
            np.bitwise_or.at(counted, numbers >> 3, (128 >> (numbers & 7)).astype(np.uint8))
        return _Lines(firsts, counted)

    def map(self, task: Callable[[Bags], Answer]) -> Iterator[Answer]:
        """`task` may travel to a worker."""
        return self._scans.map(partial(_on_bags, task, self._lines), "documents")

    def spellings(self, hashes: Array) -> dict[int, str]:
        wanted, found = np.unique(hashes), {}
        may_be_wanted = np.zeros(1 << 20, bool)
        may_be_wanted[wanted >> np.uint64(44)] = True
        for spelt in self._scans.map(partial(_spell, wanted, may_be_wanted), "documents") if len(wanted) else ():
            found.update(spelt)
            if len(found) == len(wanted):
                break
        return found


def _on_bags(task: Callable[[Bags], Answer], lines: _Lines | None, piece: Slice) -> Answer:
    words = read_words(piece.texts)
    counted = np.ones(len(words.hashes), np.uint8) if lines is None else lines.of(piece)
    starts, identities = np.zeros_like(words.rows), np.empty(len(piece.texts), np.uint64)
    seen = np.empty(4 << int(np.diff(words.rows).max()).bit_length(), np.uint64)
    _keep_distinct(words.hashes, words.rows, counted, seen, starts, identities)
    return task(Bags(words.hashes[: starts[-1]], starts, identities))


def _spell(wanted: Array, may_be_wanted: Array, piece: Slice) -> dict[int, str]:
    words = read_words(piece.texts, spans=True)
    places = np.flatnonzero(may_be_wanted[words.hashes >> np.uint64(44)])
    met, firsts = np.unique(words.hashes[places], return_index=True)
    is_wanted = np.isin(met, wanted)
    return dict(zip(met[is_wanted].tolist(), map(words.spelling, places[firsts[is_wanted]]), strict=True))


def _lines(piece: Slice) -> tuple[Array, Array]:
    """A hash of each line's words, and of its document's."""
    words = read_words(piece.texts)
    lines, identities = np.empty((2, np.count_nonzero(words.hashes == LINE_END)), np.uint64)
    _hash_lines(words.hashes, words.rows, lines, identities)
    return lines, identities


@kernel
def _chain(state: Any, word: Any) -> Any:
    return ((state << np.uint64(23)) | (state >> np.uint64(41))) * np.uint64(0x9E3779B97F4A7C15) + word


@kernel
def _hash_lines(hashes: Array, rows: Array, lines: Array, identities: Array) -> None:
    count = 0
    for row in range(len(rows) - 1):
        first_line, line, document = count, np.uint64(0), np.uint64(0)
        for word in hashes[rows[row] : rows[row + 1]]:
            line, document = _chain(line, word), _chain(document, word)
            if word == LINE_END:
                lines[count], line = mix(line) | np.uint64(1), np.uint64(0)
                count += 1
        for index in range(first_line, count):
            identities[index] = mix(document)


@kernel
def _keep_distinct(hashes: Array, rows: Array, counted: Array, seen: Array, starts: Array, identities: Array) -> None:
    """Move each document's distinct words to the front of `hashes`, leaving out numbers and uncounted lines."""
    count = line = 0
    for row in range(len(identities)):
        size, document = 4, np.uint64(0)
        while size < 4 * (rows[row + 1] - rows[row]):
            size *= 2
        seen[:size] = 0
        mask = np.uint64(size - 1)
        for word in hashes[rows[row] : rows[row + 1]]:
            document = _chain(document, word)
            line += word == LINE_END
            if word & np.uint64(1) and counted[line]:
                slot = (word >> np.uint64(2)) & mask
                while seen[slot] != 0 and seen[slot] != word:
                    slot = (slot + np.uint64(1)) & mask
                hashes[count] = word
                count += seen[slot] == 0
                seen[slot] = word
        starts[row + 1], identities[row] = count, mix(document)
