"""DICE (Brin and Page, "Dynamic Data Mining"): most of the top sets, in bounded memory.

The engine cycles through the blocks with a limited number of sets. After each block it drops the dull ones and draws
new ones. A set is finished once all documents of its rarest word have gone by, so its count is exact.
"""

from dataclasses import dataclass

import numpy as np

from dbmine.runtime import Array
from dbmine.runtime.kernel import kernel
from dbmine.text.word_sets import draws
from dbmine.text.word_sets.blocks import Blocks
from dbmine.text.word_sets.corpus import Corpus
from dbmine.text.word_sets.ranking import Best, best_case, interests_of, rarities_of
from dbmine.text.word_sets.vocabulary import LANES, Postings, Vocabulary, postings_of
from dbmine.text.words import mix

CAPACITY = 1 << 16
_WORKING_BYTES = 24 << 20
_INTERESTING = 1 << 13
_TRIES_A_LOT = 1 << 15
_MEMORY_BITS = 24  # of the sets that have been counted, so that they are not drawn again
_QUIET_CYCLES, _QUIET_STEPS = 1, 10
_MOST_CYCLES, _MOST_STEPS = 5, 100


def search_dynamically(corpus: Corpus, vocabulary: Vocabulary, min_docs: int, best: Best, seed: int) -> None:
    """Draw until the top has stayed the same for a cycle, then finish the sets that are being counted."""
    corpus.work.need(_WORKING_BYTES + 80 * len(vocabulary), "raise min_docs")
    blocks, engine = Blocks(corpus, vocabulary), _Engine(corpus, vocabulary, min_docs, best, seed)
    patience, step, last_change = max(_QUIET_CYCLES * len(blocks), _QUIET_STEPS), 0, 0
    drawing = True
    while drawing or len(engine.counting):
        corpus.work.progress(step // len(blocks), None, "cycles")
        block = postings_of(blocks.read(step % len(blocks)), len(vocabulary))
        if drawing:
            engine.draw(block)
        step += 1
        last_change = step if engine.count(block) else last_change
        drawing &= step < min(last_change + patience, max(_MOST_CYCLES * len(blocks), _MOST_STEPS))


@dataclass(frozen=True)
class _Sets:
    rows: Array
    counts: Array  # of documents that hold a set, then of those that hold its rarest word

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Array) -> "_Sets":
        return _Sets(self.rows[chosen], self.counts[chosen])

    def __add__(self, other: "_Sets") -> "_Sets":
        return _Sets(np.concatenate([self.rows, other.rows]), np.concatenate([self.counts, other.counts]))


class _Engine:
    def __init__(self, corpus: Corpus, vocabulary: Vocabulary, min_docs: int, best: Best, seed: int) -> None:
        self._corpus = corpus
        self._vocabulary = vocabulary
        self._min_docs = min_docs
        self._best = best
        self._max_size = best.sets.shape[1]
        self._rarities = rarities_of(vocabulary.frequencies, corpus.size)
        self._random = np.random.default_rng(seed % 2**64)
        self._tried = np.zeros(1 << (_MEMORY_BITS - 3), np.uint8)
        self.counting = self._interesting = _Sets(best.sets[:0], np.empty((0, 2), np.int64))

    def draw(self, block: Postings) -> None:
        """Fill the free places with the drawn sets that the words' sketches favour."""
        floor, room = self._best.floor([]), min(CAPACITY - len(self.counting), CAPACITY // 2)
        rare_words = int(np.count_nonzero(self._rarities * (1 - 1 / self._max_size) > floor))
        sources = draws.Sources(self._random, block, rare_words, self._interesting.rows)
        tries = min(_TRIES_A_LOT, 4 * len(block.codes))
        words = self._vocabulary.sketches, self._vocabulary.frequencies, self._rarities
        bounds = self._corpus.size, self._min_docs, floor
        rows, keys, promises, least = self.counting.rows[:0], np.empty(0, np.int64), np.empty(0), 0.0
        for way, lots in draws.WAYS.items():
            for _ in range(int(np.ceil(lots)) if room else 0):
                self._corpus.work.check()
                drawn = np.ascontiguousarray(way(sources, int(tries * min(lots, 1))), np.int32)
                new = (
                    np.empty((len(drawn), self._max_size), np.int32),
                    np.empty(len(drawn), np.int64),
                    np.empty(len(drawn)),
                )
                kept = _screen(drawn, *words, *bounds, self._tried, least, *new)
                rows = np.concatenate([rows, new[0][:kept]])
                keys, promises = np.append(keys, new[1][:kept]), np.append(promises, new[2][:kept])
                if len(keys) > 2 * room:
                    chosen = _most_promising(keys, promises, room)
                    rows, keys, promises = rows[chosen], keys[chosen], promises[chosen]
                    least = float(promises.min()) if len(chosen) == room else least
        chosen = _most_promising(keys, promises, room)
        np.bitwise_or.at(self._tried, keys[chosen] >> 3, (1 << (keys[chosen] & 7)).astype(np.uint8))
        self.counting += _Sets(rows[chosen], np.zeros((len(chosen), 2), np.int64))

    def count(self, block: Postings) -> bool:
        """Count a block, then report the finished sets and drop the dull ones. True if the top changed."""
        sets = self.counting
        _count(*block, sets.rows, sets.counts)
        together, met = sets.counts.T
        unmet = self._vocabulary.frequencies[sets.rows[:, 0]] - met
        hoped = together + np.ceil(unmet * np.minimum(1, (together + 1 + np.sqrt(together + 1)) / (met + 1)))
        alive = (hoped >= self._min_docs) & (self._potentials(sets.rows, hoped) > self._best.floor([]))
        self.counting, finished = sets[alive & (unmet > 0)], sets[alive & (unmet == 0)]
        before, counts = self._best.interests, finished.counts[:, 0]
        self._best.offer(finished.rows, counts, interests_of(finished.rows, counts, self._rarities, self._corpus.size))
        self._best.settle()
        pool = self._interesting + finished
        order = np.argsort(-self._potentials(pool.rows, pool.counts[:, 0], likely=True), kind="stable")
        self._interesting = pool[order[:_INTERESTING]]
        return not np.array_equal(before, self._best.interests)

    def _potentials(self, rows: Array, counts: Array, likely: bool = False) -> Array:
        """The most interest of a set or of one that holds it, if the other words are as rare as they can be.

        If `likely`, they are only as rare as the set's own are on average.
        """
        sizes, interests = (rows >= 0).sum(axis=1), interests_of(rows, counts, self._rarities, self._corpus.size)
        rarest = rarities_of(counts, self._corpus.size)
        added = interests + rarest / sizes if likely else rarest
        return np.asarray(
            np.maximum(interests, (interests * sizes + (self._max_size - sizes) * added) / self._max_size)
        )


def _most_promising(keys: Array, promises: Array, room: int) -> Array:
    distinct = np.unique(keys, return_index=True)[1]
    return distinct if len(distinct) <= room else distinct[np.argsort(-promises[distinct], kind="stable")[:room]]


@kernel
def _screen(
    drawn: Array,
    sketches: Array,
    frequencies: Array,
    rarities: Array,
    document_count: int,
    min_docs: int,
    floor: float,
    tried: Array,
    least: float,
    rows: Array,
    keys: Array,
    promises: Array,
) -> int:
    """Keep the new sets that may matter, each with a key and a promise of at least `least`. Returns how many.

    In a lane where the rarest word has the least document of all, the others have that document or lack it. So such
    lanes sample the share of the rarest word's documents that hold the whole set.
    """
    kept, max_size = 0, rows.shape[1]
    others = np.empty((2, LANES), np.uint16)
    for index in range(len(drawn)):
        size = _write_sorted(drawn, index, rows, kept)
        if size < 2 or size > max_size:
            continue
        rarest = rows[kept, 0]
        total, key = rarities[rarest], mix(np.uint64(rarest) + np.uint64(1))
        for lane in range(LANES):
            others[0, lane], others[1, lane] = 0xFFFF, 0
        for place in range(1, size):
            word = rows[kept, place]
            total, key = total + rarities[word], mix(key + np.uint64(word))
            for lane in range(LANES):
                others[0, lane] = min(others[0, lane], sketches[word, lane])
                others[1, lane] = max(others[1, lane], sketches[word, lane])
        sampled = shared = 0
        for lane in range(LANES):
            sampled += sketches[rarest, lane] <= others[0, lane]
            shared += (sketches[rarest, lane] == others[0, lane]) & (others[0, lane] == others[1, lane])
        most = frequencies[rarest] - (shared < sampled)
        hoped = min(most, frequencies[rarest] * (shared + 2) / (sampled + 1))
        if hoped < min_docs or shared / (sampled + 2) + 0.1 < least:
            continue
        hoped_rarity = np.log2(document_count / hoped)
        potential = best_case(total - hoped_rarity, size, hoped_rarity, max_size)
        keys[kept] = bit = np.int64(key >> np.uint64(64 - _MEMORY_BITS))
        promises[kept] = shared / (sampled + 2) + 0.1 * total / size / rarities[0]
        kept += potential > floor - 1e-9 and promises[kept] >= least and not tried[bit >> 3] >> (bit & 7) & 1
    return kept


@kernel
def _write_sorted(drawn: Array, index: int, rows: Array, row: int) -> int:
    """Write a draw's distinct words in rising order, then -1. Returns their number, or one more than fit."""
    size, last = 0, -1
    for place in range(rows.shape[1] + 1):
        least = 1 << 31
        for column in range(drawn.shape[1]):
            least = min(least, drawn[index, column] if drawn[index, column] > last else 1 << 31)
        size, last = size + (least < 1 << 31), least
        if place < rows.shape[1]:
            rows[row, place] = least if least < 1 << 31 else -1
    return size


@kernel
def _count(codes: Array, starts: Array, places: Array, rows: Array, counts: Array) -> None:
    for index in range(len(rows)):
        own = places[starts[rows[index, 0]] : starts[rows[index, 0] + 1]]
        counts[index, 1] += len(own)
        for start in own:
            place, holds = np.uint64(start), True
            for column in range(1, rows.shape[1]):
                while holds and codes[place] < rows[index, column]:
                    place += np.uint64(1)
                holds &= rows[index, column] < 0 or codes[place] == rows[index, column]
            counts[index, 0] += holds
