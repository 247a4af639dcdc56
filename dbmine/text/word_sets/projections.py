"""Cutting the exact search into parts that fit in memory.

A set is found from its rarest word, among the commoner words of that word's documents. So a range of words needs only
the documents that hold one of them, from that word on.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from dbmine.runtime import Array, Work
from dbmine.runtime.disk import DiskArray
from dbmine.runtime.kernel import kernel
from dbmine.text.word_sets.corpus import Corpus
from dbmine.text.word_sets.vocabulary import END, Vocabulary

CODES_A_TASK = 1 << 22
"""A smaller corpus is not worth sending to a cluster."""

_BYTES_A_CODE = 12  # with its posting, and room for a part of the next wave
_CODES_A_READ = 1 << 20


@dataclass(frozen=True)
class Projection:
    words: range
    codes: Array


def projections(corpus: Corpus, vocabulary: Vocabulary, may_enter: Callable[[int], bool]) -> Iterator[Projection]:
    """From the rarest words on, as long as a set that starts with the next word may enter the top."""
    work, count = corpus.work, int(vocabulary.frequencies.sum()) + corpus.size
    fits = count < END and _BYTES_A_CODE * count <= 2 * work.spill_bytes
    if fits:
        work.need(8 * count, "use method := 'dice'")
    codes: Any = np.empty(count, np.uint32) if fits else DiskArray(np.uint32, work)
    reads, filled = [0], 0
    for piece in corpus.map(vocabulary.encode):
        codes[filled : filled + len(piece)] = piece
        filled += len(piece)
        if filled - reads[-1] >= _CODES_A_READ or filled == count:
            reads.append(filled)
    if fits and (work.cluster is None or count <= CODES_A_TASK):
        yield Projection(range(len(vocabulary)), codes)
        return
    room = min(count // work.lanes if fits else count, work.spill_bytes / _BYTES_A_CODE / work.threads, END // 2)
    sizes = np.zeros(len(vocabulary), np.int64)
    for piece in _read(codes, reads, work):
        _add_tail_lengths(piece, sizes)
    reach, first = np.cumsum(sizes), 0
    while first < len(vocabulary) and may_enter(first):
        before = reach[first] - sizes[first]
        end = max(int(np.searchsorted(reach, before + room, "right")), first + 1)
        work.need(8 * int(reach[end - 1] - before), "use method := 'dice'")
        kept, filled = np.empty(reach[end - 1] - before, np.uint32), 0
        for piece in _read(codes, reads, work):
            filled = _keep_tails(piece, first, end, kept, filled)
        yield Projection(range(first, end), kept[:filled])
        first = end


def _read(codes: Any, reads: list[int], work: Work) -> Iterator[Array]:
    for start, end in pairwise(reads):
        work.check()
        yield codes[start:end]


@kernel
def _add_tail_lengths(codes: Array, sizes: Array) -> None:
    length = 0
    for code in codes[::-1]:
        length = 1 if code == END else length + 1
        if code != END:
            sizes[code] += length


@kernel
def _keep_tails(codes: Array, first: int, end: int, kept: Array, filled: int) -> int:
    """Append each document that holds a word from `first` up to `end`, from that word on."""
    place = 0
    while place < len(codes):
        if np.uint32(codes[place] - np.uint32(first)) < np.uint32(end - first):
            while codes[place] != END:
                kept[filled] = codes[place]
                filled, place = filled + 1, place + 1
            kept[filled] = END
            filled += 1
        place += 1
    return filled
