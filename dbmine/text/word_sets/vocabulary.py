"""The words that are frequent enough to be in a set, and documents written in their codes."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dbmine.runtime import Array, Lists
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.kernel import kernel
from dbmine.text.word_sets.corpus import Bags, Corpus
from dbmine.text.word_sets.tally import SUMS, Tally

END = 0xFFFFFFFF
"""Follows each document's codes, which rise."""

BOUNDED_WORDS = 1 << 18
LANES = 16
_LANE_MULTIPLIERS = np.random.default_rng(0).integers(0, 2**64, LANES, np.uint64) | np.uint64(1)


@dataclass(frozen=True)
class Vocabulary:
    """A word's code is its place here, rarest first."""

    hashes: Array
    frequencies: Array
    sketches: Array  # for a bounded corpus, each word's least document in each of LANES random orders (MinHash)
    slots: Array  # a hash table of codes

    def __len__(self) -> int:
        return len(self.hashes)

    def encode(self, bags: Bags) -> Array:
        keyed = np.empty(len(bags.hashes) + len(bags.identities), np.uint64)
        keyed = keyed[: _look_up(bags.hashes, bags.starts, self.hashes, self.slots, keyed)]
        keyed.sort()
        return keyed.astype(np.uint32)


@dataclass(frozen=True)
class Twins:
    """Groups of words that occur in exactly the same documents."""

    hashes: Lists
    frequencies: Array


def count_words(corpus: Corpus, min_docs: int) -> tuple[Vocabulary, Twins]:
    """Where boilerplate is dropped, twins are set apart from the other words."""
    rows = _frequent_words(corpus, min_docs)
    is_first = np.ones(len(rows), bool)
    if corpus.drops_boilerplate:
        is_first[1:] = (rows[1:, 1:3] != rows[:-1, 1:3]).any(axis=1)
    sizes = np.diff(np.flatnonzero(is_first), append=len(rows))
    is_twin = np.repeat(sizes > 1, sizes)
    groups = Lists(offsets_of(sizes[sizes > 1]), rows[is_twin, 0])
    twins = Twins(groups, rows[is_twin & is_first, 1].astype(np.int64))
    single = np.flatnonzero(~is_twin)
    hashes, slots = rows[single, 0], np.full(2 << len(single).bit_length(), END, np.uint32)
    _place(hashes, slots)
    return Vocabulary(hashes, rows[single, 1].astype(np.int64), rows[single, 3:].view(np.uint16), slots), twins


def _frequent_words(corpus: Corpus, min_docs: int) -> Array:
    """Rows of a word's hash, its frequency, the sum of its documents' hashes, and its sketch."""
    bounded = corpus.is_bounded

    tally = Tally(SUMS + LANES // 4 * bounded, False, corpus.work, bounded)
    for bags, values in corpus.map(partial(_with_values, bounded)):
        tally.add(bags.hashes, bags.starts, values)
    kept: list[Array] = []
    for rows in tally.pieces():
        kept.append(rows[rows[:, 1] >= min_docs])
        corpus.work.need(4 * sum(each.nbytes for each in kept), "raise min_docs")
        if bounded and sum(map(len, kept)) > BOUNDED_WORDS:
            kept = [_rarest_first(kept)[:BOUNDED_WORDS]]
    return _rarest_first(kept)


def _with_values(bounded: bool, bags: Bags) -> tuple[Bags, Array]:
    columns = [np.ones_like(bags.identities), bags.identities]
    if bounded:  # the top of a float keeps its precision among the small values that minimums are
        draws = (bags.identities[:, None] * _LANE_MULTIPLIERS >> np.uint64(33)).astype(np.float32) + np.float32(2)
        columns.append((draws.view(np.uint32) >> 12).astype(np.uint16).view(np.uint64))
    return bags, np.column_stack(columns)


def _rarest_first(pieces: list[Array]) -> Array:
    rows = np.concatenate(pieces)
    pieces.clear()
    return np.asarray(rows[np.lexsort([rows[:, 0], rows[:, 2], rows[:, 1]])])


class Postings(NamedTuple):
    """Documents' codes, and for word w in `places[starts[w]:starts[w + 1]]` the place after each of its copies."""

    codes: Array
    starts: Array
    places: Array


def postings_of(codes: Array, word_count: int) -> Postings:
    return Postings(codes, *index_codes(codes, word_count))


@kernel
def index_codes(codes: Array, word_count: int) -> tuple[Array, Array]:
    starts = np.zeros(word_count + 2, np.uint64)
    for code in codes:
        if code != END:
            starts[code + np.uint64(2)] += np.uint64(1)
    for word in range(word_count):
        starts[word + 2] += starts[word + 1]
    places = np.empty(starts[-1], np.uint32)
    for place in range(len(codes)):
        if codes[place] != END:
            cursor = codes[place] + np.uint64(1)
            places[starts[cursor]] = place + 1
            starts[cursor] += np.uint64(1)
    return starts, places


@kernel
def _place(hashes: Array, slots: Array) -> None:
    mask = np.uint64(len(slots) - 1)
    for code in range(len(hashes)):
        slot = (hashes[code] >> np.uint64(2)) & mask
        while slots[slot] != END:
            slot = (slot + np.uint64(1)) & mask
        slots[slot] = code


@kernel
def _look_up(words: Array, starts: Array, hashes: Array, slots: Array, keyed: Array) -> int:
    """Write each known word's code, and each document's END, below the document's number."""
    count, mask = 0, np.uint64(len(slots) - 1)
    for row in range(len(starts) - 1):
        high = np.uint64(row) << np.uint64(32)
        for word in words[starts[row] : starts[row + 1]]:
            slot = (word >> np.uint64(2)) & mask
            while slots[slot] != END and hashes[slots[slot]] != word:
                slot = (slot + np.uint64(1)) & mask
            keyed[count] = high | slots[slot]
            count += slots[slot] != END
        keyed[count] = high | np.uint64(END)
        count += 1
    return count
