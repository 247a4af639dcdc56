"""The true top sets, by branch and bound.

Sets grow depth first from their rarest word, over the documents that hold them. Every further word is commoner and
can only lose documents, which bounds the interest of a whole branch.
"""

from dataclasses import dataclass

import numpy as np

from dbmine.runtime import Array, Work
from dbmine.runtime.kernel import kernel
from dbmine.text.word_sets.corpus import Corpus
from dbmine.text.word_sets.projections import Projection, projections
from dbmine.text.word_sets.ranking import Best, Standing, best_case, rarities_of
from dbmine.text.word_sets.vocabulary import END, Postings, Vocabulary, index_codes, postings_of

_STEPS_A_CALL = 1 << 26
_FINDS_A_CALL = 1 << 12


@dataclass(frozen=True)
class _Goal:
    rarities: Array  # of each word
    document_count: int
    min_docs: int


def search_exactly(corpus: Corpus, vocabulary: Vocabulary, min_docs: int, best: Best) -> None:
    """Parts are searched side by side, each with the floor that the earlier ones have reached."""
    goal = _Goal(rarities_of(vocabulary.frequencies, corpus.size), corpus.size, min_docs)
    max_size = best.sets.shape[1]

    def may_enter(word: int) -> bool:
        return best_case(goal.rarities[word], 2, goal.rarities[word], max_size) > best.floor([word])

    parts = ((part, best.standing) for part in projections(corpus, vocabulary, may_enter))
    for found in corpus.work.spread(_search_part, parts, goal, ahead=1):
        best.offer(*found)
        best.settle()


def _search_part(task: tuple[Projection, Standing], goal: _Goal, work: Work) -> tuple[Array, Array, Array]:
    (part, standing), rarities = task, goal.rarities
    work.need(4 * len(part.codes) + 8 * goal.document_count + 48 * work.threads * len(rarities), "use method := 'dice'")
    best, waiting = Best.behind(standing, work), iter(part.words)
    everything, words = postings_of(part.codes, len(rarities)), np.arange(len(rarities), dtype=np.int32)
    count_rarities = rarities_of(np.arange(goal.document_count + 1), goal.document_count)

    def lane(_: int) -> None:
        search = _Search(work, rarities, count_rarities, goal.min_docs, best)
        for word in waiting:
            work.progress(word, len(rarities), "words")
            if not search.grow([], 0.0, everything, words, rarities, word):
                return

    work.map(lane, range(work.threads))
    best.settle()
    return best.sets, best.counts, best.interests


class _Search:
    """One thread's part of the search."""

    def __init__(self, work: Work, rarities: Array, count_rarities: Array, min_docs: int, best: Best) -> None:
        self._work = work
        self._count_rarities = count_rarities
        self._min_docs = min_docs
        self._best = best
        self._max_size = best.sets.shape[1]
        self._counts = np.zeros(len(rarities), np.uint32)
        self._chosen = np.empty(len(rarities), np.uint32)
        self._finds = np.empty((len(rarities) + _FINDS_A_CALL, 3), np.int64)
        self._interests = np.empty(len(self._finds))

    def grow(self, stem: list[int], total: float, postings: Postings, words: Array, rarities: Array, word: int) -> bool:
        """Offer the sets that start with a stem and `words[word]`. False if neither it nor a later word can enter.

        `postings` has the documents that hold the stem, with `words` numbered from 0. `total` sums the stem's rarities.
        """
        self._work.check()
        stem, total = [*stem, int(words[word])], total + rarities[word]
        floor, size = self._best.floor(stem), len(stem)
        if size == 1 and best_case(total, 2, total, self._max_size) <= floor:
            return False
        bounds = self._count_rarities, self._min_docs, total, size, self._max_size, floor
        chosen = self._chosen[: _choose(postings, word, rarities, *bounds, self._counts, self._chosen)]
        if len(chosen) == 0:
            return True
        chosen.sort()
        postings = Postings(*_project(postings, word, chosen, self._counts))
        words, rarities = words[chosen], rarities[chosen]
        if size + 2 >= self._max_size:
            self._offer(stem, total, postings, words, rarities, self._max_size - size)
            return True
        self._offer(stem, total, postings, words, rarities, 1)
        for later in range(len(words) - 1):
            self.grow(stem, total, postings, words, rarities, later)
        return True

    def _offer(
        self, stem: list[int], total: float, postings: Postings, words: Array, rarities: Array, more: int
    ) -> None:
        """Offer the stem with each word, and with each pair of them if `more` is 2."""
        done, size = 0, len(stem)
        while done < len(words):
            self._work.check()
            floor = self._best.floor([*stem, int(words[done])])
            bounds = self._count_rarities, self._min_docs, total, size, more, floor
            done, found = _complete(postings, done, rarities, *bounds, self._counts, self._finds, self._interests)
            if found:
                first, second, counts = self._finds[:found].T
                sets = np.full((found, self._max_size + 1), -1, np.int32)
                sets[:, :size], sets[:, size] = stem, words[first]
                sets[:, size + 1] = np.where(second >= 0, words[second], -1)
                self._best.offer(sets[:, :-1], counts.copy(), self._interests[:found].copy())


@kernel
def _reach(rarities: Array, word: int, total: float, size: int, max_size: int, floor: float) -> int:
    """The first word after `word` too common to lift a set past `floor`. `total` is its interest times its size."""
    low, high = word + 1, len(rarities)
    while low < high:
        middle = (low + high) // 2
        if best_case(total + rarities[middle], size + 1, rarities[word], max_size) > floor:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _choose(
    postings: Postings,
    word: int,
    rarities: Array,
    count_rarities: Array,
    min_docs: int,
    total: float,
    size: int,
    max_size: int,
    floor: float,
    counts: Array,
    chosen: Array,
) -> int:
    """List the later words that share enough documents with `word` to be in a set above `floor`."""
    codes, starts, places = postings
    own = places[starts[word] : starts[word + 1]]
    reach = _reach(rarities, word, total - count_rarities[len(own)], size, max_size, floor)
    frequent = _count(codes, own, word, reach, min_docs, counts, chosen)
    kept = 0
    for index in range(frequent):
        later = chosen[index]
        with_later = total + rarities[later] - count_rarities[counts[later]]
        if best_case(with_later, size + 1, rarities[word], max_size) > floor:
            chosen[kept] = later
            kept += 1
    _clear(codes, own, word, reach, counts)
    return kept


@kernel
def _count(codes: Array, own: Array, word: int, reach: int, needed: int, counts: Array, frequent: Array) -> int:
    """Count the codes below `reach` from each place to its document's end, and list those met `needed` times."""
    found, limit, enough = 0, np.uint32(reach), np.uint32(needed)
    for start in own:
        place = np.uint64(start)
        while codes[place] < limit:
            code = codes[place]
            count = np.uint32(counts[code] + np.uint32(1))
            counts[code] = count
            if count == enough:
                frequent[found] = code
                found += 1
            place += np.uint64(1)
    return found


@kernel
def _clear(codes: Array, own: Array, word: int, reach: int, counts: Array) -> None:
    if reach - word < 2000 * len(own):
        counts[word:reach] = 0
        return
    for start in own:
        place = np.uint64(start)
        while codes[place] < reach:
            counts[codes[place]] = 0
            place += np.uint64(1)


@kernel
def _project(postings: Postings, word: int, chosen: Array, numbers: Array) -> tuple[Array, Array, Array]:
    """The postings of `word`'s documents, with only the chosen words, numbered from 0."""
    codes, starts, places = postings
    own, last, room = places[starts[word] : starts[word + 1]], chosen[-1], 1
    for index in range(len(chosen)):
        numbers[chosen[index]] = index + 1
    for start in own:
        place = np.uint64(start)
        while codes[place] <= last:
            room += numbers[codes[place]] != 0
            place += np.uint64(1)
    kept, count = np.empty(room + len(own), np.uint32), np.uint64(0)
    for start in own:
        place = np.uint64(start)
        while codes[place] <= last:
            kept[count] = numbers[codes[place]] - 1
            count += np.uint64(numbers[codes[place]] != 0)
            place += np.uint64(1)
        kept[count] = END
        count += np.uint64(1)
    for code in chosen:
        numbers[code] = 0
    kept_starts, kept_places = index_codes(kept[:count], len(chosen))
    return kept[:count], kept_starts, kept_places


@kernel
def _complete(
    postings: Postings,
    first: int,
    rarities: Array,
    count_rarities: Array,
    min_docs: int,
    total: float,
    size: int,
    more: int,
    floor: float,
    counts: Array,
    finds: Array,
    interests: Array,
) -> tuple[int, int]:
    """List one or two more words and their count, for sets above `floor`. Returns the next word, and how many."""
    codes, starts, places = postings
    found = steps = 0
    frequent = np.empty(len(rarities), np.uint32)
    for word in range(first, len(rarities)):
        if found >= _FINDS_A_CALL or steps > _STEPS_A_CALL:
            return word, found
        own, with_word = places[starts[word] : starts[word + 1]], total + rarities[word]
        interests[found] = (with_word - count_rarities[len(own)]) / (size + 1)
        finds[found, 0], finds[found, 1], finds[found, 2] = word, -1, len(own)
        found += interests[found] > floor
        if more == 1 or (with_word + rarities[word] - count_rarities[len(own)]) / (size + 2) <= floor:
            continue
        reach = _reach(rarities, word, with_word - count_rarities[len(own)], size + 1, size + 2, floor)
        needed = max(min_docs, int(2 ** (count_rarities[0] + floor * (size + 2) - with_word - rarities[word])))
        for later in frequent[: _count(codes, own, word, reach, needed, counts, frequent)]:
            interests[found] = (with_word + rarities[later] - count_rarities[counts[later]]) / (size + 2)
            finds[found, 0], finds[found, 1], finds[found, 2] = word, later, counts[later]
            found += interests[found] > floor
        _clear(codes, own, word, reach, counts)
        steps += 100 * len(own)
    return len(rarities), found
