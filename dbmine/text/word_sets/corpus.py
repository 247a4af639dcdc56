"""Documents as bags of distinct words, without their recurring lines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dbmine.runtime import Array, Work
from dbmine.runtime.kernel import kernel
from dbmine.runtime.texts import Texts
from dbmine.text.slices import Answer, Slice, map_slices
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


class Corpus:
    """Every pass reads the text afresh, so only one bit a line is kept. If `bounded`, tallies spill to disk."""

    def __init__(self, texts: Texts, drop_boilerplate: bool, bounded: bool, work: Work) -> None:
        self.size = len(texts)
        self.drops_boilerplate = drop_boilerplate
        self.work = work
        self.spool = texts.spool if bounded else None
        self._texts = texts
        self._first_lines = [0]  # of each slice
        self._counted_lines = self._choose_lines() if drop_boilerplate else None

    def _choose_lines(self) -> Array:
        """A line counts in the document with the least hash, so a template's lines all fall to the same one."""
        tally = Tally(2, True, self.work, self.spool)
        for lines, identities in map_slices(_lines, self._texts, self.work, "documents"):
            first = self._first_lines[-1]
            self._first_lines.append(first + len(lines))
            numbers = np.arange(first, first + len(lines), dtype=np.uint64)
            tally.add(lines, np.arange(len(lines) + 1), np.column_stack([identities, numbers]))
        counted = np.zeros(self._first_lines[-1] // 8 + 1, np.uint8)
        for rows in tally.pieces():
            numbers = rows[:, 2].astype(np.int64)
            np.bitwise_or.at(counted, numbers >> 3, (128 >> (numbers & 7)).astype(np.uint8))
        return counted

    def map(self, task: Callable[[Bags], Answer]) -> Iterator[Answer]:
        return map_slices(lambda piece: task(self._bags(piece)), self._texts, self.work, "documents")

    def _bags(self, piece: Slice) -> Bags:
        words = read_words(piece.texts)
        if self._counted_lines is None:
            counted = np.ones(len(words.hashes), np.uint8)
        else:
            first, end = self._first_lines[piece.number : piece.number + 2]
            counted = np.unpackbits(self._counted_lines[first >> 3 : (end >> 3) + 1])[first & 7 :]
        starts, identities = np.zeros_like(words.rows), np.empty(len(piece.texts), np.uint64)
        seen = np.empty(4 << int(np.diff(words.rows).max()).bit_length(), np.uint64)
        _keep_distinct(words.hashes, words.rows, counted, seen, starts, identities)
        return Bags(words.hashes[: starts[-1]], starts, identities)

    def spellings(self, hashes: Array) -> dict[int, str]:
        wanted, found = np.unique(hashes), {}

        def spell(piece: Slice) -> dict[int, str]:
            words = read_words(piece.texts, spans=True)
            places = np.flatnonzero(may_be_wanted[words.hashes >> np.uint64(44)])
            met, firsts = np.unique(words.hashes[places], return_index=True)
            is_wanted = np.isin(met, wanted)
            return dict(zip(met[is_wanted].tolist(), map(words.spelling, places[firsts[is_wanted]]), strict=True))

        may_be_wanted = np.zeros(1 << 20, bool)
        may_be_wanted[wanted >> np.uint64(44)] = True
        for spelt in map_slices(spell, self._texts, self.work, "documents") if len(wanted) else ():
            found.update(spelt)
            wanted = np.setdiff1d(wanted, np.array(list(spelt), np.uint64), assume_unique=True)
            if len(wanted) == 0:
                break
        return found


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
