"""Every minimal cover of a family of sets: the complement of a unate Boolean function.

The search is Murakami and Uno's MMCS ("Efficient algorithms for dualizing large-scale hypergraphs", 2014). Here each
node keeps its own shrinking copy of the sets that still matter: the open ones, which no chosen element is in, and the
critical ones, which exactly one is in. ANDing them gives at once all elements that finish a cover, and all that
would make a chosen element needless, so neither kind is ever visited.

A task is a pair of sets, (chosen, candidates), and stands for the minimal covers between chosen and their union. A
search that runs out of time or room hands back the rest of its work as tasks, which is how work is shared out.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from dbmine.rough.bitsets import ALL, NONE, ONE, ZERO
from dbmine.runtime import Array, Work
from dbmine.runtime.kernel import kernel, popcount, trailing_zeros

Shaped = TypeVar("Shaped")

# Not the number of threads, so that the order of the covers does not depend on it.
_SEARCHES_A_ROUND = 16
_STEPS = 1 << 22
_COVER_WORDS = 1 << 16
_STACK_WORDS = 1 << 20


def minimal_covers(
    sets: Array,
    work: Work,
    shape: Callable[[Array], Shaped],
    max_size: int | None = None,
    support: tuple[Array, int] = (np.empty((0, 0), np.uint64), 0),
    alone: bool = False,
) -> Iterator[Shaped]:
    """The minimal sets that meet each of `sets` (see bitsets.py), in batches that `shape` converts on all threads.

    `support` is a row of bits for each element, and a count. Covers may be skipped if their elements' rows have
    fewer bits than that in common. A caller that is itself a task of `Work.map` searches `alone`.
    """
    words, count = sets.shape
    if count == 0:
        yield shape(np.zeros((words, 1), np.uint64))
        return
    tasks = np.zeros((1, 2, words), np.uint64)
    tasks[0, 1] = np.bitwise_or.reduce(sets, axis=1)
    depth = min(count, int(np.bitwise_count(tasks).sum())) + 1
    room = min(2 * (count + 1) * (depth + 1), max(8 * (count + 1), _STACK_WORDS // words))
    work.need(work.threads * (room + count) * (8 * words + 4), "pass fewer attributes")
    # The length of a tuple is known when compiling, which removes the loops over words.
    width = (0,) if words == 1 else np.empty(words)

    def search(own: Array) -> tuple[list[Shaped], Array]:
        covers = np.empty((words, max(_COVER_WORDS // words, count) + 64 * words), np.uint64)
        stack = np.empty((words, room), np.uint64), np.empty(room, np.uint32)
        levels = np.empty((depth, 3, words), np.uint64), np.empty((depth, 4), np.uint64)
        scratch = np.empty(depth, np.uint32), np.empty(64 * words, np.uint64), np.empty(words, np.uint64)
        rest = np.empty((len(own) + depth, 2, words), np.uint64)
        rest[: len(own)] = own
        limit = -1 if max_size is None else max_size
        found, left = _search(
            sets, width, limit, *support, work.stop, rest, len(own), covers, *stack, *levels, *scratch
        )
        return [shape(covers[:, :found].copy())] if found else [], rest[:left]

    while len(tasks):
        work.check()
        shares = [tasks[start::_SEARCHES_A_ROUND] for start in range(min(len(tasks), _SEARCHES_A_ROUND))]
        outcomes = [search(tasks)] if alone or len(tasks) == 1 else work.map(search, shares)
        tasks = np.concatenate([rest for _, rest in outcomes])
        for batches, _ in outcomes:
            yield from batches


_CHOSEN, _CANDIDATES, _BRANCHES = range(3)
_OPEN_START, _OPEN_END, _CRITICAL_START, _CRITICAL_END = range(4)


@kernel
def _search(
    sets: Array,
    width: Any,
    max_size: int,
    supports: Array,
    least_support: int,
    stop: Array,
    tasks: Array,
    task_count: int,
    covers: Array,
    stack: Array,
    owners: Array,
    masks: Array,
    spans: Array,
    path: Array,
    shared: Array,
    used: Array,
) -> tuple[int, int]:
    """Work off tasks from the last. Returns the number of covers found, and of tasks that are left."""
    words, found, steps = len(width), 0, 0
    cover_room = covers.shape[1] - 64 * words
    most_steps = max(_STEPS, 256 * sets.size)  # each task that is handed back costs a pass over all the sets
    while task_count and steps < most_steps and found <= cover_room and not stop[0]:
        task_count -= 1
        size = _start(sets, tasks[task_count], stack, owners, masks, spans, path)
        level, is_new = ZERO, True
        while level >= 0:
            open_start, open_end = spans[level, _OPEN_START], spans[level, _OPEN_END]
            critical_start, critical_end = spans[level, _CRITICAL_START], spans[level, _CRITICAL_END]
            if is_new:
                is_new = False
                is_last = 0 <= max_size <= size + level + 1
                for word in range(words):
                    masks[level, _BRANCHES, word] = NONE
                    candidates = common = masks[level, _CANDIDATES, word]
                    for index in range(open_start, open_end):
                        common &= stack[word, index]
                    if is_last and (common == 0 or max_size <= size + level):
                        continue
                    for place in range(size + level):
                        shared[path[place]] = ALL
                    for index in range(critical_start, critical_end):
                        shared[owners[index]] &= stack[word, index]
                    for place in range(size + level):
                        candidates &= ~shared[path[place]]
                    masks[level, _CANDIDATES, word] = candidates & ~common
                    common &= candidates
                    while common:
                        for other in range(words):
                            covers[other, found] = masks[level, _CHOSEN, other]
                        covers[word, found] |= common & ~(common - ONE)
                        common &= common - ONE
                        found += 1
                if not is_last:
                    best = ALL
                    for index in range(open_start, open_end):
                        choices = 0
                        for word in range(words):
                            choices += popcount(stack[word, index] & masks[level, _CANDIDATES, word])
                        best = min(best, np.uint64(choices) << np.uint64(40) | index)
                    narrowest = best & np.uint64(2**40 - 1)
                    spare = max_size - size - level
                    if max_size < 0 or _disjoint(stack, open_start, open_end, masks[level], used) <= spare:
                        for word in range(words):
                            masks[level, _BRANCHES, word] = stack[word, narrowest] & masks[level, _CANDIDATES, word]

            home = 0
            while home < words and masks[level, _BRANCHES, home] == 0:
                home += 1
            if home == words:
                level -= 1
                continue
            home = min(home, words - 1)
            top = critical_end + ONE
            middle = top + open_end - open_start + ONE
            needed = middle + open_end - open_start + critical_end - critical_start
            if steps and (steps >= most_steps or stop[0] or found > cover_room or needed >= np.uint64(len(owners))):
                return found, _hand_back(masks, level, tasks, task_count)
            steps += 32 + words * int(np.int64(needed - middle)) + supports.shape[1]

            shift = np.uint64(trailing_zeros(masks[level, _BRANCHES, home]))
            element = path[size + level] = 64 * home + np.int64(shift)
            masks[level, _BRANCHES, home] ^= ONE << shift
            masks[level, _CANDIDATES, home] ^= ONE << shift
            if least_support and not _is_supported(supports, path, size + level + 1, least_support):
                continue
            still_open = critical = NONE
            for word in range(words):
                still_open, critical = top, middle
                for index in range(open_start, open_end):
                    bits, is_met = stack[word, index], stack[home, index] >> shift & ONE
                    stack[word, still_open] = stack[word, critical] = bits
                    owners[critical] = element
                    still_open += is_met ^ ONE
                    critical += is_met
                for index in range(critical_start, critical_end):
                    bits, is_met = stack[word, index], stack[home, index] >> shift & ONE
                    stack[word, critical] = bits
                    owners[critical] = owners[index]
                    critical += is_met ^ ONE
                masks[level + 1, _CHOSEN, word] = masks[level, _CHOSEN, word]
                masks[level + 1, _CANDIDATES, word] = masks[level, _CANDIDATES, word]
            level, is_new = level + 1, True
            masks[level, _CHOSEN, home] |= ONE << shift
            spans[level, _OPEN_START], spans[level, _OPEN_END] = top, still_open
            spans[level, _CRITICAL_START], spans[level, _CRITICAL_END] = middle, critical
        steps += words * sets.shape[1]
    return found, task_count


@kernel
def _start(sets: Array, task: Array, stack: Array, owners: Array, masks: Array, spans: Array, path: Array) -> int:
    """Set up level 0 for a task, and return how many elements it has chosen."""
    words, count = sets.shape
    size, still_open, critical = 0, 0, count
    for word in range(words):
        bits = task[_CHOSEN, word]
        masks[0, _CHOSEN, word] = bits
        masks[0, _CANDIDATES, word] = task[_CANDIDATES, word]
        while bits:
            path[size] = 64 * word + trailing_zeros(bits)
            bits &= bits - ONE
            size += 1
    for index in range(count):
        met = 0
        for word in range(words):
            stack[word, still_open] = stack[word, critical] = sets[word, index]
            both = sets[word, index] & task[_CHOSEN, word]
            if both:
                met += popcount(both)
                owners[critical] = 64 * word + trailing_zeros(both)
        still_open += met == 0
        critical += met == 1
    spans[0, _OPEN_START], spans[0, _OPEN_END] = 0, still_open
    spans[0, _CRITICAL_START], spans[0, _CRITICAL_END] = count, critical
    return size


@kernel
def _disjoint(stack: Array, start: Any, end: Any, masks: Array, used: Array) -> int:
    """How many open sets share no candidate, taken greedily. A cover needs an element for each."""
    count = 0
    for word in range(len(used)):
        used[word] = NONE
    for index in range(start, end):
        overlap = NONE
        for word in range(len(used)):
            overlap |= stack[word, index] & used[word]
        if overlap == 0:
            count += 1
            for word in range(len(used)):
                used[word] |= stack[word, index] & masks[_CANDIDATES, word]
    return count


@kernel
def _is_supported(supports: Array, path: Array, size: int, least: int) -> bool:
    for word in range(supports.shape[1]):
        common = ALL
        for place in range(size):
            common &= supports[path[place], word]
        least -= popcount(common)
        if least <= 0:
            return True
    return False


@kernel
def _hand_back(masks: Array, deepest: int, tasks: Array, task_count: int) -> int:
    for level in range(deepest + 1):
        branches = NONE
        for word in range(masks.shape[2]):
            branches |= masks[level, _BRANCHES, word]
            tasks[task_count, _CHOSEN, word] = masks[level, _CHOSEN, word]
            tasks[task_count, _CANDIDATES, word] = masks[level, _CANDIDATES, word]
        task_count += branches != 0
    return task_count
