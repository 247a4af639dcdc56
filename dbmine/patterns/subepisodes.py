"""Episode rules: pairs of a frequent episode and a part of it."""

import numpy as np

from dbmine.patterns.growth import Patterns
from dbmine.patterns.lists import distinct, lengths
from dbmine.runtime import Array, Lists, Work
from dbmine.runtime.kernel import kernel

_PIECE = 1 << 10
_ADVICE = "set max_size, or raise min_confidence or min_frequency"


def confident_parts(episodes: Patterns, min_confidence: float, work: Work) -> tuple[Array, Array]:
    """The antecedent and the episode of each rule. Events are left out one at a time, while confidence lasts."""
    symbols, counts = episodes.symbols, episodes.counts
    keys = (episodes.parents.astype(np.int64) << 32) + symbols.values[symbols.offsets[1:] - 1]
    order = keys.argsort()
    shorter = Lists(symbols.offsets, np.empty(len(symbols.values), np.int32))
    _leave_one_out(episodes.parents, symbols.offsets, symbols.values, keys[order], order, shorter.values)
    found, count = [np.empty(0, np.int64)], 0
    for start in range(0, len(counts), _PIECE):
        parts = wholes = np.arange(start, min(start + _PIECE, len(counts)))
        while len(parts):
            smaller = shorter.take(parts)
            parts, wholes = smaller.values, wholes.repeat(lengths(smaller))
            is_rule = (parts >= 0) & (counts[wholes] / counts[parts] >= min_confidence)
            found.append(distinct(wholes[is_rule] << 32 | parts[is_rule]))
            parts, wholes, count = found[-1] & 0xFFFFFFFF, found[-1] >> 32, count + len(found[-1])
            work.need_rows(count, _ADVICE)
            work.need(count * (64 + 48 * len(symbols.values) // len(counts)), _ADVICE)
            work.progress(start, len(counts), "episodes")
    pairs = np.concatenate(found)
    return pairs & 0xFFFFFFFF, pairs >> 32


@kernel
def _leave_one_out(parents: Array, offsets: Array, symbols: Array, keys: Array, order: Array, shorter: Array) -> None:
    """For each event of each episode, the episode without it: the parent without it, with the last symbol added."""
    for episode in range(len(parents)):
        first, last, parent = offsets[episode], offsets[episode + 1] - 1, parents[episode]
        shorter[last] = parent
        for at in range(first, last):
            symbol = np.int64(symbols[last])
            if at == last - 1 and symbols[at] & 1 == 0:  # without the step's first event, the next one starts it
                symbol &= ~1
            key = (np.int64(shorter[offsets[parent] + at - first]) << 32) + symbol
            low, high = 0, len(keys) - 1
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
            shorter[at] = order[low]
