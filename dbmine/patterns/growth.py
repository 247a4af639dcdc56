"""Growing sequential patterns and episodes an item at a time, depth first and in batches."""

import random
import threading
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any

import numpy as np

from dbmine.patterns.episode_scan import Episodes
from dbmine.patterns.episode_scan import scan as scan_episodes
from dbmine.patterns.lists import shares
from dbmine.patterns.quota import Quota
from dbmine.patterns.sequence_scan import Sequences
from dbmine.patterns.sequence_scan import scan as scan_sequences
from dbmine.patterns.tally import TALLY
from dbmine.runtime import Array, Lists, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.kernel import kernel

_NODE = np.dtype([("parent", np.int32), ("symbol", np.int32), ("count", np.int64)])
_BATCH_PATTERNS = 1 << 12
_BATCH_OCCURRENCES = 1 << 15
_OCCURRENCES_A_CALL = 1 << 20  # after scanning this many, the kernel returns so that Ctrl-C is noticed
_COST_OF_AN_OCCURRENCE = 16
_PATTERNS_UNCHECKED = 1 << 15  # a search that finds more, or a longer pattern, has its size estimated
_SIZE_UNCHECKED = 8
_MOST_DIVES = 200
_TILTS = (1.0, 0.5, 0.8)  # a step grows by higher symbols only, so most of its patterns may lie under the lowest
_ODDS = 10**9


@dataclass(frozen=True)
class Patterns:
    """A pattern is its parent, which comes before it or is -1, and one more symbol (see tally.py)."""

    parents: Array
    counts: Array
    symbols: Lists

    def steps(self, rows: Array | None = None, codes: Array | None = None) -> Lists:
        """`codes` has the item that each number in the search stood for."""
        symbols = self.symbols if rows is None else self.symbols.take(rows)
        starts_step = symbols.values & 1 == 0
        items = symbols.values >> 1
        if codes is not None:
            items = np.sort(starts_step.cumsum() << 32 | codes[items]).astype(np.int32)
        steps = Lists(np.append(starts_step.nonzero()[0], len(starts_step)), items)
        return Lists(offsets_of(starts_step)[symbols.offsets], steps)


@dataclass
class _Batch:
    """Patterns of one size, numbered from `first_id`. Those from `start` to `end` are yet to be extended."""

    size: int
    first_id: int
    nodes: Array
    offsets: Array
    occurrences: Array
    start: int
    end: int


class Growth:
    def __init__(
        self,
        data: Sequences | Episodes,
        item_count: int,
        min_count: int,
        max_size: int | None,
        quota: Quota,
        work: Work,
    ) -> None:
        self._data: tuple[Any, Any] = (data, None) if isinstance(data, Sequences) else (None, data)
        self._symbol_count, self._min_count, self._max_size = 2 * item_count, min(min_count, 1 << 62), max_size
        self._quota, self._work = quota, work
        self._found: list[Array] = []
        self._found_count = self._found_items = 0
        self._lock = threading.Lock()
        self._limit, self._checked_at = quota.left, 0

    def patterns(self, everywhere: Array) -> Patterns:
        """All frequent patterns, given the occurrence of the empty one. Raises TooMany past the quota."""
        empty = _Batch(0, -1, np.array([(-1, -1, 0)], _NODE), np.arange(2), everywhere, 0, 1)
        singles = self._extend(empty, *self._scratch())

        def descend(bounds: tuple[int, int]) -> None:
            stack = [_Batch(1, 0, singles.nodes, singles.offsets, singles.occurrences, *bounds)]
            scratch = self._scratch()
            while stack:
                if stack[-1].start < stack[-1].end:
                    stack.append(self._extend(stack[-1], *scratch))
                    if self._is_check_due(len(stack)) and self._is_hopeless(singles, scratch):
                        self._quota.spend(self._limit + 1, 0)
                elif (done := stack.pop()).size > 1:
                    self._quota.spend(0, -done.occurrences.nbytes)

        if singles.end:
            self._work.map(descend, shares(singles.offsets * _COST_OF_AN_OCCURRENCE, self._work))
        self._quota.need(48 * self._found_count + 24 * self._found_items)
        nodes = np.frombuffer(b"".join([part.tobytes() for part in self._found]), _NODE)
        parents = nodes["parent"].copy()
        symbols = Lists(np.zeros(len(nodes) + 1, np.int64), np.empty(self._found_items, np.int32))
        _spell(parents, nodes["symbol"].copy(), symbols.offsets, symbols.values)
        return Patterns(parents, nodes["count"].copy(), symbols)

    def _scratch(self) -> tuple[Array, Array]:
        return np.zeros(self._symbol_count, TALLY), np.empty(self._symbol_count + 1, np.int32)

    def _is_check_due(self, size: int) -> bool:
        with self._lock:
            count = self._found_count
            is_due = (size > _SIZE_UNCHECKED or count > _PATTERNS_UNCHECKED) and count > 4 * self._checked_at
            if is_due:
                self._checked_at = count
        return is_due

    def _is_hopeless(self, singles: _Batch, scratch: tuple[Array, Array]) -> bool:
        """Bets a third of a stake, dive after dive, that the patterns are more than the limit.

        If they are not, no bet is in its favour, and the stake reaches _ODDS with a chance of 1 in _ODDS at most.
        """
        chance, stake = random.Random(self._checked_at), 1.0
        for tilt in islice(cycle(_TILTS), _MOST_DIVES):
            stake *= (2 + self._dive(singles, scratch, chance, tilt) / max(self._limit, 1)) / 3
            if not 1 / 32 < stake < _ODDS:
                break
        return stake >= _ODDS

    def _dive(self, batch: _Batch, scratch: tuple[Array, Array], chance: random.Random, tilt: float) -> float:
        """Knuth's estimate of the number of patterns, from one random path. Its mean is no more than that number."""
        total, alike = float(len(batch.nodes)), 1.0
        while batch.end and total < _ODDS * self._limit:
            self._work.check()
            weights = tilt ** batch.nodes["symbol"].argsort().argsort()
            [chosen] = chance.choices(range(batch.end), weights.tolist())
            alike *= weights.sum() / weights[chosen]
            batch = self._children(replace(batch, start=chosen, end=chosen + 1), *scratch)
            total += alike * len(batch.nodes)
        return total

    def _extend(self, batch: _Batch, tally: Array, symbols: Array) -> _Batch:
        """The children of the batch's next patterns, numbered and kept as results."""
        children = self._children(batch, tally, symbols)
        count = len(children.nodes)
        with self._lock:
            children.first_id = self._found_count
            self._found.append(children.nodes)
            self._found_count += count
            self._found_items += count * children.size
        self._quota.spend(count, children.nodes.nbytes + children.occurrences.nbytes)
        self._work.progress(self._found_count, None, "patterns")
        return children

    def _children(self, batch: _Batch, tally: Array, symbols: Array) -> _Batch:
        is_last = batch.size + 1 == self._max_size
        seen, count, size = 0, _BATCH_PATTERNS, _BATCH_OCCURRENCES
        while True:
            self._quota.need(size * batch.occurrences.itemsize)
            nodes, offsets = np.empty(count, _NODE), np.empty(count + 1, np.int64)
            occurrences = np.empty(size, batch.occurrences.dtype)
            given = batch.first_id, batch.nodes, batch.offsets, batch.occurrences, batch.start, batch.end
            batch.start, seen, count, size = _extend(
                *(self._data + given), self._min_count, is_last, seen, tally, symbols, nodes, offsets, occurrences
            )
            if seen == 0:
                break
        nodes = nodes[:count].copy()
        if size < len(occurrences):
            occurrences = occurrences[:size].copy()
        offsets = offsets[: count + 1].copy()
        return _Batch(batch.size + 1, 0, nodes, offsets, occurrences, 0, 0 if is_last else count)


@kernel
def _scan(
    sequences: Any, episodes: Any, symbol: Any, occurrences: Array, tally: Array, symbols: Array, out: Array, fill: Any
) -> int:
    """One of the two is None, and Numba compiles only the other's branch."""
    seen = 0
    if sequences is not None:
        seen = scan_sequences(sequences, symbol, occurrences, tally, symbols, out, fill)
    if episodes is not None:
        seen = scan_episodes(episodes, symbol, occurrences, tally, symbols, out, fill)
    return seen


@kernel
def _extend(
    sequences: Any,
    episodes: Any,
    first_id: int,
    nodes: Array,
    offsets: Array,
    occurrences: Array,
    start: int,
    end: int,
    min_count: int,
    is_last: bool,
    seen: int,
    tally: Array,
    symbols: Array,
    children: Array,
    child_offsets: Array,
    out: Array,
) -> tuple[int, int, int, int]:
    """Returns the next pattern, 0, and how many children and occurrences were written.

    If the first pattern's do not fit, it returns how many symbols it saw and the room that it needs. Given these, the
    next call goes on from the same tally.
    """
    count = size = child_offsets[0] = 0
    for pattern in range(start, end):
        own, symbol = occurrences[offsets[pattern] : offsets[pattern + 1]], np.int64(nodes[pattern].symbol)
        # Stop before a scan whose findings would probably not fit.
        if (count and size + len(own) > len(out)) or offsets[pattern] - offsets[start] > _OCCURRENCES_A_CALL:
            return pattern, 0, count, size
        if seen == 0:
            seen = _scan(sequences, episodes, symbol, own, tally, symbols, out, np.bool_(False))
        new_count, new_size = count, size
        for at in range(seen):
            if tally[symbols[at]].support >= min_count:
                new_count += 1
                new_size += 0 if is_last else tally[symbols[at]].occurrences
        fits = new_count <= len(children) and new_size <= len(out)
        if not fits and count == 0:
            return pattern, seen, new_count, new_size
        for at in range(seen):
            extension = symbols[at]
            if fits and tally[extension].support >= min_count:
                child = children[count]
                child.parent, child.symbol, child.count = first_id + pattern, extension, tally[extension].support
                tally[extension].cursor = child_offsets[count] + 1
                child_offsets[count + 1] = child_offsets[count] + (0 if is_last else tally[extension].occurrences)
                count += 1
            tally[extension].mark = 0
        if fits and new_size > size:
            _scan(sequences, episodes, symbol, own, tally, symbols, out, np.bool_(True))
        for at in range(seen):
            entry = tally[symbols[at]]
            entry.mark = entry.support = entry.occurrences = entry.cursor = 0
        if not fits:
            return pattern, 0, count, size
        seen, size = 0, new_size
    return end, 0, count, size


@kernel
def _spell(parents: Array, last_symbols: Array, offsets: Array, symbols: Array) -> None:
    size = 0
    for pattern in range(len(parents)):
        if parents[pattern] >= 0:
            for at in range(offsets[parents[pattern]], offsets[parents[pattern] + 1]):
                symbols[size] = symbols[at]
                size += 1
        symbols[size] = last_symbols[pattern]
        offsets[pattern + 1] = size = size + 1
