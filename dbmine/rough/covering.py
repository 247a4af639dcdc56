"""Few short rules that together match every row, by sequential covering on bitsets of rows.

A rule grows from a row that no rule matches yet, by that row's value with the best FOIL gain, until it shuts out all
the rows of other decisions that it can. Needless conditions are then dropped, which makes it a minimal rule of the row.
"""

import math

import numpy as np

from dbmine.rough.bitsets import ALL, NONE, ONE, ZERO, pack_rows
from dbmine.rough.rules import Rules, joined
from dbmine.rough.table import UNKNOWN, DecisionTable
from dbmine.runtime import Array, Lists, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.kernel import kernel, popcount, trailing_zeros

_STEPS = 1 << 24
_ROWS_A_PIECE = 1 << 12
_MOST_TRIES = 12
_TRIED_CELLS = 1 << 21


def covering_rules(table: DecisionTable, min_matches: int, work: Work) -> Rules:
    """The rules of each decision, most matches first."""
    attribute_count, words = table.attribute_count, -(-len(table) // 64)
    index = table.values, *_bit_planes(table, work)
    work.need(index[1].nbytes + 8 * words * attribute_count * (1 + work.threads) + table.values.size)
    unknown = pack_rows(table.values == UNKNOWN)
    tries = min(_MOST_TRIES, 1 + _TRIED_CELLS // (table.values.size + 1))
    batch = min(len(table), 1 + _STEPS // (tries * (words + 8) * (attribute_count + 1)))
    bounds = np.searchsorted(table.decisions, np.arange(table.decisions[-1] + 2))
    times_matched = np.zeros(len(table), np.int32)

    def rules_for(decision: int) -> Rules:
        first, end = bounds[decision : decision + 2]
        is_own = table.decisions == decision
        unmatched, others = pack_rows(is_own), pack_rows(~is_own)
        equal = np.empty((attribute_count, words), np.uint64), np.full(attribute_count, -1)
        scratch = np.empty((4, words), np.uint64), np.empty(words, np.uint32), np.empty((2, attribute_count), np.int32)
        parts = []
        while unmatched.any():
            work.progress(int(np.count_nonzero(times_matched)), len(table), "distinct rows")
            rows, offsets = np.empty(batch, np.int64), np.zeros(batch + 1, np.int64)
            attributes, tallies = np.empty(batch * attribute_count, np.int32), np.zeros((2, batch), np.int64)
            count = _cover(*index, unknown, *equal, *scratch, tries, unmatched, others, rows, offsets, attributes,
                           table.counts, first, end, min_matches, times_matched, tallies)  # fmt: skip
            lists = Lists(offsets[: count + 1], attributes)
            parts.append(Rules(rows, lists, *tallies).take(np.flatnonzero(tallies[0] >= min_matches)))
        rules = joined(parts)
        order = np.lexsort([-np.diff(rules.attributes.offsets), rules.correct])
        is_needed = np.zeros(len(order), bool)
        for start in range(0, len(order), batch):
            work.check()
            own = rules.rows, rules.attributes.offsets, rules.attributes.values
            _mark_needed(*index, *equal, scratch[0][0], order[start : start + batch], *own, first, end,
                         times_matched, is_needed)  # fmt: skip
        return rules.take(order[is_needed[order]][::-1])

    decisions = range(len(bounds) - 1)
    return joined(work.map(rules_for, decisions) if len(table) > 256 else list(map(rules_for, decisions)))


def _bit_planes(table: DecisionTable, work: Work) -> tuple[Array, Array]:
    """For each attribute and each bit of its values, the rows that have the bit; and where each attribute starts."""
    depths = np.frexp(table.levels - 1)[1]
    starts, owners = offsets_of(depths), np.repeat(np.arange(len(depths)), depths)
    bits = (1 << np.arange(len(owners)) - starts[owners]).astype(table.values.dtype)[:, None]
    work.need(len(owners) * len(table) // 4)
    pieces = [table.values[:, start : start + _ROWS_A_PIECE] for start in range(0, len(table), _ROWS_A_PIECE)]
    return np.concatenate([pack_rows(piece[owners] & bits != 0) for piece in pieces], axis=1), starts


@kernel
def _find_equal(
    values: Array, planes: Array, starts: Array, equal: Array, held: Array, row: int, attribute: int
) -> None:
    """Make `equal[attribute]` the rows that share this row's value, unless it `held` them already."""
    value = values[attribute, row]
    if held[attribute] != value:
        held[attribute] = value
        for word in range(equal.shape[1]):
            equal[attribute, word] = ALL
        for plane in range(starts[attribute], starts[attribute + 1]):
            flip = NONE if value >> (plane - starts[attribute]) & 1 else ALL
            for word in range(equal.shape[1]):
                equal[attribute, word] &= planes[plane, word] ^ flip


@kernel
def _match(equal: Array, attributes: Array, row_count: int, matched: Array) -> None:
    for word in range(len(matched)):
        matched[word] = ALL
    matched[-1] >>= np.uint64(64 * len(matched) - row_count)
    for attribute in attributes:
        for word in range(len(matched)):
            matched[word] &= equal[attribute, word]


@kernel
def _cover(
    values: Array,
    planes: Array,
    starts: Array,
    unknown: Array,
    equal: Array,
    held: Array,
    bits: Array,
    live: Array,
    picks: Array,
    tries: int,
    unmatched: Array,
    others: Array,
    rows: Array,
    offsets: Array,
    attributes: Array,
    counts: Array,
    first: int,
    end: int,
    min_matches: int,
    times_matched: Array,
    tallies: Array,
) -> int:
    """Add rules until `rows` is full or no row is unmatched. Each is the best of those grown from several rows."""
    matched, grown, known = bits[0], picks[0], picks[1]
    for rule in range(len(rows)):
        left = 0
        for word in range(len(unmatched)):
            left += popcount(unmatched[word])
        if left == 0:
            return rule
        best, best_size = 0, 0
        for attempt in range(min(tries, left)):
            row = _nth_row(unmatched, (2 * attempt + 1) * left // (2 * min(tries, left)))
            known_count = 0
            for attribute in range(len(values)):
                if values[attribute, row] != UNKNOWN:
                    _find_equal(values, planes, starts, equal, held, row, attribute)
                    known[known_count] = attribute
                    known_count += 1
            size = _grow(equal, unknown, known[:known_count], unmatched, others, bits, live, grown)
            _match(equal, grown[:size], len(counts), matched)
            gained = 0
            for word in range(len(matched)):
                gained += popcount(matched[word] & unmatched[word])
            if gained > best or (gained == best and size < best_size):
                best, best_size, rows[rule], offsets[rule + 1] = gained, size, row, offsets[rule] + size
                for index in range(size):
                    attributes[offsets[rule] + index] = grown[index]
                for word in range(len(matched)):
                    bits[3, word] = matched[word]
        for word in range(len(matched)):
            rest = bits[3, word]
            unmatched[word] &= ~rest
            while rest:
                row = 64 * word + trailing_zeros(rest)
                rest &= rest - ONE
                tallies[0, rule] += counts[row]
                tallies[1, rule] += counts[row] * (first <= row < end)
        if tallies[0, rule] >= min_matches:
            _count_in(bits[3], first, end, times_matched, ZERO + 1)
    return len(rows)


@kernel
def _nth_row(rows: Array, skipped: int) -> int:
    word = 0
    while popcount(rows[word]) <= skipped:
        skipped -= popcount(rows[word])
        word += 1
    bits = rows[word]
    for _ in range(skipped):
        bits &= bits - ONE
    return 64 * word + trailing_zeros(bits)


@kernel
def _grow(
    equal: Array, unknown: Array, known: Array, wanted: Array, others: Array, bits: Array, live: Array, grown: Array
) -> int:
    """Put a minimal rule's attributes into `grown`, ascending, and return how many they are."""
    words, size = len(wanted), 0
    inside, good, bad = bits[0], bits[1], bits[2]
    for word in range(words):
        good[word], bad[word] = wanted[word], others[word]
    live_count = words  # once few words have a row left, `live` lists them
    while True:
        best, best_gain, good_count, bad_count = -1, -np.inf, 0, 0
        for index in range(live_count):
            good_count += popcount(good[index])
            bad_count += popcount(bad[index])
        for attribute in known[: len(known) if bad_count else 0]:
            kept = wrong = 0
            if live_count == words:
                for word in range(words):
                    kept += popcount(good[word] & equal[attribute, word])
                    wrong += popcount(bad[word] & (equal[attribute, word] | unknown[attribute, word]))
            else:
                for index in range(live_count):
                    same = equal[attribute, live[index]]
                    kept += popcount(good[index] & same)
                    wrong += popcount(bad[index] & (same | unknown[attribute, live[index]]))
            gain = kept * math.log(kept / (kept + wrong) * (good_count + bad_count) / good_count)
            if wrong < bad_count and gain > best_gain:
                best, best_gain = attribute, gain
        if best < 0:
            break
        grown[size] = best
        size += 1
        live_count = _narrow(equal[best], unknown[best], good, bad, live, live_count)

    kept = 0
    for index in range(size):  # a condition stays if more rows of other decisions pass without it
        for word in range(words):
            inside[word] = others[word]
        for place in range(size):
            if place < kept or place > index:
                attribute = grown[place]
                for word in range(words):
                    inside[word] &= equal[attribute, word] | unknown[attribute, word]
        wrong = 0
        for word in range(words):
            wrong += popcount(inside[word])
        if wrong > bad_count:
            attribute, place = grown[index], kept
            while place and grown[place - 1] > attribute:
                grown[place] = grown[place - 1]
                place -= 1
            grown[place] = attribute
            kept += 1
    return kept


@kernel
def _narrow(equal: Array, unknown: Array, good: Array, bad: Array, live: Array, live_count: int) -> int:
    """Apply a condition, and pack the words that still hold a row once they are few. Returns the new `live_count`."""
    is_whole, left = live_count == len(equal), 0
    if is_whole:
        for word in range(live_count):
            good[word] &= equal[word]
            bad[word] &= equal[word] | unknown[word]
            left += (good[word] | bad[word]) != 0
        if 8 * left > live_count:
            return live_count
    left = 0
    for index in range(live_count):
        word = index if is_whole else ZERO + live[index]
        good[left], bad[left], live[left] = good[index] & equal[word], bad[index] & (equal[word] | unknown[word]), word
        left += (good[left] | bad[left]) != 0
    return left


@kernel
def _count_in(matched: Array, first: int, end: int, times_matched: Array, change: int) -> int:
    """Change the count of each matched row from `first` to `end`, and return the least of those counts."""
    least = 2**31
    for word in range(first // 64, (end + 63) // 64):
        bits = matched[word]
        while bits:
            row = 64 * word + trailing_zeros(bits)
            bits &= bits - ONE
            if first <= row < end:
                times_matched[row] += change
                least = min(least, times_matched[row])
    return least


@kernel
def _mark_needed(
    values: Array,
    planes: Array,
    starts: Array,
    equal: Array,
    held: Array,
    matched: Array,
    order: Array,
    rows: Array,
    offsets: Array,
    attributes: Array,
    first: int,
    end: int,
    times_matched: Array,
    is_needed: Array,
) -> None:
    """Take the rules away in turn, but put back each that leaves a row unmatched."""
    for rule in order:
        own = attributes[offsets[rule] : offsets[rule + 1]]
        for attribute in own:
            _find_equal(values, planes, starts, equal, held, rows[rule], ZERO + attribute)
        _match(equal, own, len(times_matched), matched)
        if _count_in(matched, first, end, times_matched, ZERO - 1) == 0:
            is_needed[rule] = True
            _count_in(matched, first, end, times_matched, ZERO + 1)
