"""Rows of voter, option and rank as ballots, on which each option has the stretch of places that it shares."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dbmine.runtime import Array, InputError, Work
from dbmine.runtime.kernel import kernel

PIECE_ROWS = 1 << 18
_SHORT_BALLOT = 24


class Ballots(NamedTuple):
    """Voter v ranks the `lengths[v]` options from `starts[v]` on, best first. The others share the last places."""

    option_count: int
    starts: Array
    lengths: Array
    weights: Array
    options: Array
    first_places: Array  # from 1
    last_places: Array

    def pieces(self) -> list[tuple[int, int]]:
        """Stretches of voters, whose bounds do not depend on the number of threads."""
        rows = np.arange(0, len(self.options), max(PIECE_ROWS, 4 * self.option_count))
        bounds = np.unique(np.append(np.searchsorted(self.starts, rows.astype(np.uint32)), len(self.lengths))).tolist()
        return list(pairwise(bounds))


def ballots_of(
    voters: Array,
    options: Array,
    ranks: Array,
    weights: Array | None,
    counts: tuple[int, int],
    name: Callable[[str, int], str],
    work: Work,
) -> Ballots:
    """`counts` are those of voters and options. A rank of NaN leaves its option out."""
    voter_count, option_count = counts
    work.need(16 * len(voters) + 20 * voter_count)
    starts, rows = np.zeros(voter_count + 2, np.uint32), np.empty(len(voters), np.uint32)
    _sort_by_voter(voters, starts, rows)
    voter_weights = (
        np.ones(voter_count) if weights is None else _voter_weights(voters, weights, rows[starts[:-2]], name)
    )
    # A ballot's row numbers are read before its options are written, so the two can share memory.
    places = np.empty((2, len(rows)), np.int32)
    ballots = Ballots(option_count, starts[:-1], np.empty(voter_count, np.int32), voter_weights, rows, *places)
    for row in work.map(lambda piece: _place_options(ballots, options, ranks, *piece), ballots.pieces()):
        if row >= 0:
            voter, option = name("voter", voters[row]), name("option", options[row])
            raise InputError(f"voter {voter} ranks option {option} twice. Keep one row, or set group_by")
    return ballots


def _voter_weights(voters: Array, weights: Array, first_rows: Array, name: Callable[[str, int], str]) -> Array:
    for row in np.flatnonzero(~((weights >= 0) & (weights < np.inf)))[:1]:
        shown = "NULL" if np.isnan(weights[row]) else f"{weights[row]:g}"
        raise InputError(f"voter {name('voter', voters[row])} has the weight {shown}. It must be finite and at least 0")
    own: Array = weights[first_rows]
    for row in np.flatnonzero(own[voters] != weights)[:1]:
        raise InputError(f"voter {name('voter', voters[row])} has more than one weight. Give all its rows the same one")
    if not own.any():
        raise InputError("every weight is 0. Give some voter a weight above 0")
    return own


@kernel
def _sort_by_voter(voters: Array, starts: Array, rows: Array) -> None:
    for voter in voters:
        starts[np.uint32(voter + 2)] += 1
    for voter in range(2, len(starts)):
        starts[voter] += starts[voter - 1]
    for row in range(len(voters)):
        cursor = np.uint32(voters[row] + 1)
        rows[starts[cursor]] = row
        starts[cursor] += 1


@kernel
def _sort_ballot(ranks: Array, options: Array, length: int) -> None:
    """Shell's sort, which is a plain insertion sort on a short ballot."""
    gap = 1
    while gap * _SHORT_BALLOT < length:
        gap = gap * 9 // 4 + 1
    while gap:
        for entry in range(gap, length):
            at, rank, option = entry, ranks[entry], options[entry]
            while at >= gap and ranks[at - gap] > rank:
                ranks[at], options[at] = ranks[at - gap], options[at - gap]
                at -= gap
            ranks[at], options[at] = rank, option
        gap = gap * 4 // 9 if gap > 2 else gap - 1


@kernel
def _place_options(ballots: Ballots, options: Array, ranks: Array, first_voter: int, end_voter: int) -> int:
    """Returns a row that repeats an option of its ballot, or -1."""
    option_count, starts, lengths, _, entries, first_places, last_places = ballots
    own_ranks, own_options = np.empty(option_count), np.empty(option_count, np.int32)
    latest_voter = np.full(option_count, -1, np.int32)
    for voter in range(first_voter, end_voter):
        start, length, is_rising = np.int64(starts[voter]), 0, True
        for entry in range(start, starts[voter + 1]):
            row = entries[entry]
            if ranks[row] == ranks[row]:
                if latest_voter[options[row]] == voter:
                    return np.int64(row)  # type: ignore[return-value]
                latest_voter[options[row]], own_ranks[length], own_options[length] = voter, ranks[row], options[row]
                is_rising &= length == 0 or own_ranks[length - 1] <= ranks[row]
                length += 1
        if not is_rising:
            _sort_ballot(own_ranks, own_options, length)
        lengths[voter], first, last = length, 0, 0
        for at in range(length):
            if at == last:
                first, last = at + 1, at + 1
                while last < length and own_ranks[last] == own_ranks[at]:
                    last += 1
            entries[start + at], first_places[start + at], last_places[start + at] = own_options[at], first, last
    return -1
