"""DICE's five ways of drawing candidates. Each gives `count` tries' sets, as rows of codes in any order.

Two words picked blindly almost never meet, so a random word comes from a document that holds the word beside it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dbmine.runtime import Array
from dbmine.text.word_sets.vocabulary import END, Postings


@dataclass(frozen=True)
class Sources:
    """What one step draws from."""

    random: np.random.Generator
    block: Postings
    rare_words: int  # how many words are rare enough to start a set that could enter the top
    interesting: Array  # sets, the most promising first

    def early(self, ends: Array | int, count: int) -> Array:
        """Numbers below `ends` that lean to 0, where the rarest words and the best sets are."""
        return np.asarray((self.random.random(count) ** 2 * ends).astype(np.int64))

    def evenly(self, starts: Array, ends: Array) -> Array:
        return np.asarray(starts + (self.random.random(len(starts)) * (ends - starts)).astype(np.int64))

    def sets(self, count: int) -> Array:
        return self.interesting[self.early(len(self.interesting), count if len(self.interesting) else 0)]

    def word_of(self, sets: Array) -> Array:
        return sets[np.arange(len(sets)), self.evenly(np.zeros(len(sets), np.int64), (sets >= 0).sum(axis=1))]

    def companions(self, words: Array) -> Array:
        """For each word, one from a document of the block that holds it, or -1."""
        starts, ends = self.block.starts.view(np.int64)[words], self.block.starts.view(np.int64)[words + 1]
        present, found = np.flatnonzero(starts < ends), np.full(len(words), -1, np.int32)
        places = self.block.places[self.evenly(starts[present], ends[present])]
        documents = self._document_at[places]
        first, end = self._document_starts[documents], self._document_starts[documents + 1] - 1
        found[present] = self.block.codes[first + self.early(end - first, len(first))]
        return found

    def neighbours(self, sets: Array, shared: int, count: int) -> tuple[Array, Array]:
        """Two of `sets` that have `shared` words (1 or 2) in common, `count` times."""
        firsts, seconds = np.triu_indices(sets.shape[1], shared - 1) if shared > 1 else (np.arange(sets.shape[1]),) * 2
        rows, columns = np.nonzero(sets[:, seconds] >= 0)
        keys = _pair_keys(sets[rows, firsts[columns]], sets[rows, seconds[columns]])
        order = np.argsort(keys, kind="stable")
        starts, ends = (np.searchsorted(keys[order], keys, side) for side in ("left", "right"))
        picks = self.early(len(keys), count if len(keys) else 0)
        return sets[rows[picks]], sets[rows[order[starts[picks] + self.early(ends[picks] - starts[picks], len(picks))]]]

    @cached_property
    def _document_starts(self) -> Array:
        return np.append(0, np.flatnonzero(self.block.codes == END) + 1)

    @cached_property
    def _document_at(self) -> Array:
        lengths = np.diff(self._document_starts)
        return np.repeat(np.arange(len(lengths), dtype=np.min_scalar_type(len(lengths))), lengths)

    @cached_property
    def present_rare_words(self) -> Array:
        return np.flatnonzero(np.diff(self.block.starts[: self.rare_words + 1])).astype(np.int32)


def two_random_words(sources: Sources, count: int) -> Array:
    rare = sources.present_rare_words
    words = rare[sources.early(len(rare), count if len(rare) else 0)]
    return np.column_stack([words, sources.companions(words)])


def interesting_and_random_word(sources: Sources, count: int) -> Array:
    """A word of an interesting set and a random word. Half the time the rest of the set comes along."""
    sets = sources.sets(count)
    words = sources.word_of(sets)
    sets[::2] = -1
    return np.column_stack([sets, words, sources.companions(words)])


def words_of_two_sets(sources: Sources, count: int) -> Array:
    """Half the time, of two sets that have a word in common."""
    near = sources.neighbours(sources.interesting, 1, count // 2)
    return np.column_stack([sources.word_of(np.concatenate([sets, sources.sets(count // 2)])) for sets in near])


def union_of_overlapping_sets(sources: Sources, count: int) -> Array:
    return np.hstack(sources.neighbours(sources.interesting, 2, count))


def triangles(sources: Sources, count: int) -> Array:
    """{a, b, c} where all three pairs are interesting."""
    pairs = sources.interesting[(sources.interesting >= 0).sum(axis=1) == 2, :2]
    corners = np.sort(np.hstack(sources.neighbours(pairs, 1, count)), axis=1)
    is_repeat = corners[:, 1:] == corners[:, :-1]
    is_outer = ~(np.pad(is_repeat, ((0, 0), (1, 0))) | np.pad(is_repeat, ((0, 0), (0, 1))))
    is_open = is_outer.sum(axis=1) == 2
    third_sides = corners[is_open][is_outer[is_open]].reshape(-1, 2)
    return np.asarray(corners[is_open][np.isin(_pair_keys(*third_sides.T), _pair_keys(*pairs.T))])


def _pair_keys(firsts: Array, seconds: Array) -> Array:
    return np.asarray(firsts.astype(np.int64) << 32 | seconds)


WAYS: dict[Callable[[Sources, int], Array], float] = {
    two_random_words: 16,
    interesting_and_random_word: 3,
    words_of_two_sets: 0.5,
    union_of_overlapping_sets: 0.5,
    triangles: 1,
}
"""Each way, and how many lots of tries it gets in a step."""
