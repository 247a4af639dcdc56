"""Finding where known tuples occur.

All values are sought at once, through a hash table of their beginnings: a trie that steps a word at a time and looks
through inline tags. The time is linear in the pages, whatever the number of tuples.
"""

from dataclasses import dataclass

import numpy as np

from dbmine.runtime import Array
from dbmine.runtime.kernel import kernel
from dbmine.text.dipre.skeleton import Skeletons
from dbmine.text.dipre.symbols import CLASS, EDGE, NUMBER, SPACE, TAG, ends_line, is_digit, is_wall, nesting
from dbmine.text.dipre.values import (
    Tuples,
    Values,
    chain,
    character_of,
    combined,
    extend_through_word,
    extend_value,
    is_word,
)

LONGEST_MIDDLE = 400
_MOST_TAGS = 30  # in a middle
_LONGEST_RUN = 60  # of text that touches a field, in a middle
_TUPLES_A_VALUE = 64
_NEARBY_HITS = 200
_WHOLE, _ANCHOR = np.uint64(1), np.uint64(2)  # the low bits of a slot
_FLAGS = np.uint64(3)
_SIEVE_BYTE, _SIEVE_BIT = np.uint64(45), np.uint64(42)  # a bit for each hash's top, small enough for the cache


@dataclass(frozen=True)
class Occurrences:
    pages: Array
    tuples: Array
    layouts: Array  # a hash of the field order, the middles, and the kind of symbol at each end
    spans: Array  # each field's start and end in its page's skeleton

    def __len__(self) -> int:
        return len(self.pages)

    def __getitem__(self, chosen: Array) -> "Occurrences":
        return Occurrences(*(column[chosen] for column in vars(self).values()))

    def outnumbered(self) -> Array:
        """Which ones share a value's place with a layout that is over twice as common on the page."""
        keys = combined(np.column_stack([self.pages, self.layouts]).astype(np.uint64))
        _, layouts, counts = np.unique(keys, return_inverse=True, return_counts=True)
        starts = self.pages[:, None] << 32 | self.spans[:, :, 0]
        places = np.unique(starts, return_inverse=True)[1].reshape(starts.shape)
        most = np.zeros(starts.size, np.int64)
        np.maximum.at(most, places, counts[layouts, None])
        return np.asarray(2 * counts[layouts] < most[places].max(axis=1))

    @staticmethod
    def join(parts: list["Occurrences"]) -> "Occurrences":
        return Occurrences(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


class Finder:
    """Looks around each value of the anchor, the field with the most distinct values, for the rest of its tuples."""

    def __init__(self, tuples: Tuples, known: Array) -> None:
        hashes = tuples.hashes[known]
        self._anchor = int(np.argmax([len(np.unique(column)) for column in hashes.T]))
        order = np.lexsort([tuples.identities[known], hashes[:, self._anchor]])
        self._known, self._hashes = known[order], hashes[order]
        values = [Values.of(tuples.column(field, known)) for field in range(hashes.shape[1])]
        steps = sum(_add_values(each.points, each.ends, _WHOLE, np.empty(0, np.uint64)) for each in values)
        self._slots = np.zeros(2 << steps.bit_length(), np.uint64)
        for field, each in enumerate(values):
            _add_values(each.points, each.ends, _FLAGS if field == self._anchor else _WHOLE, self._slots)
        used = self._slots[self._slots != 0]  # values share beginnings, and a smaller table stays in the cache
        self._slots = np.zeros(2 << len(used).bit_length(), np.uint64)
        self._sieve = np.zeros(1 << (64 - int(_SIEVE_BYTE)), np.uint8)
        _move(used, self._slots, self._sieve)
        self._anchors = np.ascontiguousarray(self._hashes[:, self._anchor])

    def find(self, pages: Array, skeletons: Skeletons) -> Occurrences:
        symbols, width = skeletons.symbols, self._hashes.shape[1]
        room = len(symbols) // 4
        while (
            count := _find_hits(
                symbols,
                self._slots,
                self._sieve,
                hits := np.empty((room, 3), np.int64),
                hashes := np.empty(room, np.uint64),
            )
        ) > room:
            room = count
        anchors = np.flatnonzero(hits[:count, 2])
        firsts = np.searchsorted(self._anchors, hashes[anchors])
        room = 2 * len(anchors)
        nearby = symbols, hits[:count], hashes[:count], anchors, firsts, self._hashes, self._anchor
        scratch = np.empty((width, 2), np.int64), np.empty(width, np.int64)
        while (found := _join_hits(*nearby, *scratch, rows := np.empty((room, 2 + 2 * width), np.int64))) > room:
            room = found
        own = np.searchsorted(skeletons.starts, rows[:found, 2], "right") - 1
        spans = (rows[:found, 2:] - skeletons.starts[own, None]).astype(np.int32).reshape(-1, width, 2)
        return Occurrences(pages[own], self._known[rows[:found, 0]], rows[:found, 1], spans)


@kernel
def _slot_of(slots: Array, state: np.uint64) -> np.uint64:
    mask = np.uint64(len(slots) - 1)
    slot = (state >> np.uint64(32)) & mask
    while slots[slot] != 0 and slots[slot] | _FLAGS != state | _FLAGS:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _move(used: Array, slots: Array, sieve: Array) -> None:
    for slot in used:
        slots[_slot_of(slots, slot)] = slot
        sieve[slot >> _SIEVE_BYTE] |= np.uint64(1) << (slot >> _SIEVE_BIT & np.uint64(7))


@kernel
def _add_values(points: Array, ends: Array, flags: np.uint64, slots: Array) -> int:
    """Enter each value up to the end of each of its words and signs. Returns how many such steps there are."""
    steps = 0
    for index in range(len(ends) - 1):
        state, end = np.uint64(0), ends[index + 1]
        for place in range(ends[index], end):
            state = extend_value(state, points[place])
            if place + 1 == end or not (
                points[place] == SPACE or (is_word(points[place]) and is_word(points[place + 1]))
            ):
                steps += 1
                if len(slots):
                    slots[_slot_of(slots, state)] |= (state & ~_FLAGS) | (flags if place + 1 == end else np.uint64(0))
    return steps


@kernel
def _find_hits(symbols: Array, slots: Array, sieve: Array, hits: Array, hashes: Array) -> int:
    """List each known value's start and end, and whether it is an anchor. Returns how many, even if they do not fit."""
    count = start = 0
    while start < len(symbols):
        if symbols[start] >= TAG or symbols[start] == SPACE:
            start += 1
            continue
        state, end, next_start, after_text = np.uint64(0), start, 0, True
        while not is_wall(symbols[end]):
            point = character_of(symbols[end], after_text)
            end += 1
            if point == 0:
                continue
            state, after_text = extend_value(state, point), point != SPACE
            if point == SPACE:
                continue
            if is_word(point):
                state, end = extend_through_word(state, symbols, end)
            next_start, slot = next_start or end, np.uint64(0)
            if sieve[state >> _SIEVE_BYTE] >> (state >> _SIEVE_BIT & np.uint64(7)) & np.uint64(1):
                slot = slots[_slot_of(slots, state)]
            if slot & _WHOLE:
                if count < len(hits):
                    hits[count, 0], hits[count, 1] = start, end
                    hits[count, 2], hashes[count] = slot & _ANCHOR, state
                count += 1
            if slot == 0 and (nesting(symbols[end]) == 0 or end - next_start > _LONGEST_RUN):
                break
        start = next_start
    for hit in range(min(count, len(hits))):
        hits[hit, 0], hits[hit, 1] = _balanced(symbols, hits[hit, 0], hits[hit, 1])
    return count


@kernel
def _balanced(symbols: Array, start: int, end: int) -> tuple[int, int]:
    """Widen a span to take in the other half of each inline element that it cuts."""
    depth = lowest = 0
    for place in range(start, end):
        depth += nesting(symbols[place])
        lowest = min(lowest, depth)
    depth -= lowest
    while lowest < 0 and nesting(symbols[start - 1]) > 0:
        start, lowest = start - 1, lowest + 1
    while depth > 0 and nesting(symbols[end]) < 0:
        end, depth = end + 1, depth - 1
    return start, end


@kernel
def _join_hits(
    symbols: Array,
    hits: Array,
    hashes: Array,
    anchors: Array,
    firsts: Array,
    known: Array,
    anchor: int,
    nearest: Array,
    chosen: Array,
    rows: Array,
) -> int:
    """List each occurrence's tuple, layout and spans: every choice of each value's nearest hit before or after."""
    count, width = 0, known.shape[1]
    for index in range(len(anchors)):
        hit = anchors[index]
        for row in range(firsts[index], min(firsts[index] + _TUPLES_A_VALUE, len(known))):
            if known[row, anchor] != hashes[hit]:
                break
            for field in range(width):
                for side in range(2):
                    nearest[field, side] = (
                        (hit if side else -1)
                        if field == anchor
                        else _nearest(hits, hashes, hit, known[row, field], 2 * side - 1, width)
                    )
            for sides in range(1 << width):
                complete = True
                for field in range(width):
                    chosen[field] = nearest[field, sides >> field & 1]
                    complete &= chosen[field] >= 0
                layout = _layout(symbols, hits, chosen) if complete else 0
                if layout and count < len(rows):
                    rows[count, 0], rows[count, 1] = row, layout
                    for field in range(width):
                        rows[count, 2 + 2 * field], rows[count, 3 + 2 * field] = (
                            hits[chosen[field], 0],
                            hits[chosen[field], 1],
                        )
                count += layout != 0
    return count


@kernel
def _nearest(hits: Array, hashes: Array, hit: int, wanted: np.uint64, step: int, width: int) -> int:
    for other in range(hit + step, max(-1, min(len(hits), hit + step * _NEARBY_HITS)), step):
        gap = hits[other, 0] - hits[hit, 1] if step > 0 else hits[hit, 0] - hits[other, 1]
        if gap > LONGEST_MIDDLE * (width - 1):
            break
        if hashes[other] == wanted and gap >= 0:
            return other
    return -1


@kernel
def _layout(symbols: Array, hits: Array, chosen: Array) -> int:
    """A hash of what occurrences must share to make one pattern, or 0 if the values are not one after the other."""
    state, start, end = np.uint64(1), -1, -1
    for _ in range(len(chosen)):
        field = -1
        for other in range(len(chosen)):
            if hits[chosen[other], 0] > start and (field < 0 or hits[chosen[other], 0] < hits[chosen[field], 0]):
                field = other
        start = hits[chosen[field], 0]
        if field < 0 or (end >= 0 and not end <= start <= end + LONGEST_MIDDLE):
            return 0
        before = _hash_middle(symbols, end, start) if end >= 0 else _edge_kind(symbols, start - 1, -1)
        if before == 0:
            return 0
        state, end = chain(chain(state, before), np.uint64(field)), hits[chosen[field], 1]
    return int(chain(state, _edge_kind(symbols, end, 1)) >> np.uint64(1)) | 1


@kernel
def _hash_middle(symbols: Array, start: int, end: int) -> np.uint64:
    """Of its tags without their classes, and the text that touches a field, without its digits. 0 if too long."""
    first_tag, last_tag, tags = end, start - 1, 0
    for place in range(start, end):
        if symbols[place] >= TAG:
            first_tag, last_tag, tags = min(first_tag, place), place, tags + 1
            if symbols[place] == EDGE or tags > _MOST_TAGS:
                return np.uint64(0)
    if max(first_tag - start, end - last_tag) > _LONGEST_RUN:
        return np.uint64(0)
    state = np.uint64(1)
    for place in range(start, end):
        symbol = symbols[place]
        if symbol >= TAG:
            state = chain(state, np.uint64(symbol & ~CLASS))
        elif not first_tag < place < last_tag and not (is_digit(symbol) and is_digit(symbols[place + 1])):
            state = chain(state, np.uint64(NUMBER if is_digit(symbol) else symbol))
    return np.uint64(state)


@kernel
def _edge_kind(symbols: Array, place: int, step: int) -> np.uint64:
    """Tells a whole value from one that is part of a longer text, so that the two do not spoil each other's pattern."""
    spaced = symbols[place] == SPACE
    symbol = symbols[place + step * spaced]
    kind = EDGE if ends_line(symbol) else symbol & ~CLASS if symbol >= TAG else 1 if is_word(symbol) else symbol
    return np.uint64(2 * kind + spaced)
