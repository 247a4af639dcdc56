"""Matching patterns against pages.

A field runs to the first place where the next middle or the suffix matches, and is never tried again. Fields and
wildcards have a greatest length, so the time is linear in the page.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from dbmine.runtime import Array
from dbmine.runtime.kernel import kernel
from dbmine.text.dipre.occurrences import LONGEST_MIDDLE
from dbmine.text.dipre.pages import Pages
from dbmine.text.dipre.patterns import Pattern
from dbmine.text.dipre.skeleton import Skeletons, skeletons_of
from dbmine.text.dipre.symbols import (
    CLASS,
    EDGE,
    FIELD,
    NUMBER,
    SPACE,
    TAG,
    TEXT,
    ends_line,
    is_digit,
    is_wall,
    nesting,
)
from dbmine.text.dipre.values import Tuples, Values, chain, is_word

LONGEST_FIELD = 1000
_LONGEST_ASIDE = 100
_MOST_ASIDES = 3
_PATTERNS_A_PAGE = 8  # from here on it pays to rule patterns out beforehand
_LEFT, _RIGHT = b"()"


@dataclass(frozen=True)
class Matches:
    pages: Array
    tuples: Array
    starts: Array  # of each field, in its page's skeleton

    def __len__(self) -> int:
        return len(self.pages)

    def __getitem__(self, chosen: Array) -> "Matches":
        return Matches(self.pages[chosen], self.tuples[chosen], self.starts[chosen])


def match_patterns(pages: Pages, patterns: Sequence[Pattern], tuples: Tuples, unit: str) -> list[Matches]:
    """Each pattern's matches, whatever their formats, in one pass over the pages."""
    if not patterns:
        return []
    width = len(tuples.texts)
    programs = [_Program(pattern) for pattern in patterns]
    scopes = [pages.under(pattern.url_prefix) for pattern in patterns]
    firsts, ends = np.array([(scope.start, scope.stop) for scope in scopes]).T
    # URLs stay here, so the pages that a pattern's marker allows travel as bits.
    marked = {
        index: np.packbits([pattern.covers(pages.urls[page]) for page in scope])
        for index, (pattern, scope) in enumerate(zip(patterns, scopes, strict=True))
        if pattern.url_contains and scope
    }
    match = partial(_match_pages, programs, firsts, ends, marked)
    parts = [[(np.empty(0, np.int32), np.empty(0, np.int32), np.empty((0, width), np.int32))] for _ in patterns]
    held = 0
    for found in pages.map(match, unit):
        for index, numbers, starts, values in found:
            parts[index].append((numbers, tuples.add(values), starts))
            held += 4 * starts.nbytes
        pages.work.need(held + tuples.size_in_bytes, "pass fewer pages")
    return [Matches(*map(np.concatenate, zip(*parts.pop(0), strict=True))) for _ in patterns]


def _match_pages(
    programs: list["_Program"], firsts: Array, ends: Array, marked: dict[int, Array], numbers: Array, sources: Any
) -> list[tuple[int, Array, Array, Values]]:
    covered = (firsts[:, None] <= numbers) & (numbers < ends[:, None])
    wanted = np.flatnonzero(covered.any(axis=0))
    if len(wanted) == 0:
        return []
    skeletons = skeletons_of(sources if len(wanted) == len(numbers) else sources.take(wanted))
    numbers, covered, found = numbers[wanted], covered[:, wanted], []
    sieve = _sieve(skeletons) if covered.sum() > _PATTERNS_A_PAGE * len(numbers) else None
    for index in np.flatnonzero(covered.any(axis=1)).tolist():
        own = np.flatnonzero(covered[index])
        if sieve is not None:
            own = own[sieve[programs[index].traits % len(sieve)][:, own].all(axis=0)]
        if index in marked:
            places = numbers[own] - firsts[index]
            own = own[marked[index][places >> 3] << (places & 7) & 128 > 0]
        if len(own) and len(spans := programs[index].run(skeletons.symbols, skeletons.starts, own)):
            own = np.searchsorted(skeletons.starts, spans[:, 0, 0], "right") - 1
            starts = (spans[:, :, 0] - skeletons.starts[own, None]).astype(np.int32)
            found.append(
                (index, numbers[own].astype(np.int32), starts, Values(skeletons.symbols, spans.reshape(-1, 2)))
            )
    return found


def _sieve(skeletons: Skeletons) -> Array:
    """For each trait, folded into a table, the pages that may have it."""
    page_count = len(skeletons.starts) - 1
    sieve = np.zeros((min(1 << 15, 4 << (len(skeletons.symbols) // page_count).bit_length()), page_count), bool)
    _mark_traits(skeletons.symbols, skeletons.starts, sieve)
    return sieve


@kernel
def _mark_traits(symbols: Array, starts: Array, sieve: Array) -> None:
    """A trait is a tag, with its class or without, or three characters in a row."""
    for page in range(len(starts) - 1):
        for place in range(starts[page] + 1, starts[page + 1] - 1):
            symbol = symbols[place]
            if symbol >= TAG:
                sieve[_trait(symbol, symbol, symbol) & (len(sieve) - 1), page] = True
                bare = np.uint32(symbol & ~CLASS)
                sieve[_trait(bare, bare, bare) & (len(sieve) - 1), page] = True
            else:
                sieve[_trait(symbols[place - 1], symbol, symbols[place + 1]) & (len(sieve) - 1), page] = True


@kernel
def _trait(first: Any, second: Any, third: Any) -> int:
    return int(np.int64(chain(chain(chain(np.uint64(0), first), second), third) >> np.uint64(40)))


class _Program:
    def __init__(self, pattern: Pattern) -> None:
        self._symbols = pattern.symbols()
        self._bounds = np.concatenate([[-1], np.flatnonzero(self._symbols == FIELD), [len(self._symbols)]])
        self._greedy = pattern.order.index(pattern.greedy) if pattern.greedy >= 0 else -2
        self._places = np.argsort(pattern.order)

    @cached_property
    def traits(self) -> Array:
        """Those of every page that it matches."""
        symbols = list(self._symbols)
        tags = [(symbol,) * 3 for symbol in symbols if symbol > EDGE]
        triples = [each for each in zip(symbols, symbols[1:], symbols[2:], strict=False) if max(each) < FIELD]
        return np.array([_trait(*each) for each in tags + triples], np.int64)

    def run(self, symbols: Array, starts: Array, pages: Array) -> Array:
        """For each match, each field's start and end."""
        width = len(self._places)
        spans = np.empty((len(symbols) // (2 * width - 1) + 1, width, 2), np.int64)
        count = _scan(symbols, starts, pages, self._symbols, self._bounds, self._greedy, spans)
        return spans[:count, self._places]


@kernel
def _scan(symbols: Array, starts: Array, pages: Array, program: Array, bounds: Array, greedy: int, spans: Array) -> int:
    count, width = 0, len(bounds) - 2
    for page in pages:
        place, end = starts[page], starts[page + 1]
        while place < end - 1:
            if not _may_start(symbols[np.uint64(place)], program[0]) or (
                is_word(program[0]) and is_word(symbols[place - 1])
            ):
                place += 1
                continue
            after = _match(symbols, place, end, program, 0, bounds[1])
            for field in range(width):
                if after >= 0:
                    spans[count, field, 0] = after
                    spans[count, field, 1], after = _field(
                        symbols, after, end, program, bounds[field + 1] + 1, bounds[field + 2]
                    )
            if after >= 0 and _settle(symbols, end, program, bounds, greedy, spans, count):
                place, count = spans[count, width - 1, 1], count + 1
            else:
                place += 1
    return count


@kernel
def _may_start(symbol: Any, wanted: Any) -> Any:
    if wanted == EDGE:
        return ends_line(symbol)
    if wanted >= TAG:
        return symbol == wanted or symbol & ~CLASS == wanted
    return symbol == wanted or wanted == TEXT or (wanted == NUMBER and is_digit(symbol))


@kernel
def _match(symbols: Array, place: int, end: int, program: Array, first: int, last: int) -> int:
    """The place after a prefix, middle or suffix that matches here, or -1."""
    for step in range(first, last):
        wanted, limit = program[step], min(end, place + LONGEST_MIDDLE)
        if wanted == TEXT:
            to_block = step + 1 < last and ends_line(program[step + 1])
            while place < limit and not (ends_line(symbols[place]) if to_block else symbols[place] >= TAG):
                place += 1
            continue
        for _ in range(_MOST_ASIDES if wanted >= TAG and step > first else 0):
            if place < end and not _may_start(symbols[place], wanted):
                place = _past_aside(symbols, place)
        if place >= end or not _may_start(symbols[place], wanted):
            return -1
        place += 1
        while wanted == NUMBER and place < limit and is_digit(symbols[place]):
            place += 1
    return place


@kernel
def _past_aside(symbols: Array, start: int) -> int:
    """Skip an inline element that only some rows have, such as a badge, with the spaces beside it."""
    place = start + (symbols[start] == SPACE)
    depth = nesting(symbols[place])
    while depth > 0 and place - start < _LONGEST_ASIDE and not is_wall(symbols[place]):
        place += 1
        depth += nesting(symbols[place])
        if depth == 0:
            return int(place + 1 + (symbols[place + 1] == SPACE))
    return start


@kernel
def _field(symbols: Array, start: int, end: int, program: Array, first: int, last: int) -> tuple[int, int]:
    """Where a field ends and what follows it ends, or -1 twice. It never ends inside brackets or inline tags."""
    depth = brackets = 0
    for place in range(start, min(end, start + LONGEST_FIELD)):
        symbol = symbols[np.uint64(place)]
        if place > start and _may_start(symbol, program[first]):
            is_outside = is_wall(symbol) or (depth == 0 and (brackets <= 0 or symbol >= TAG))
            after = _match(symbols, place, end, program, first, last) if is_outside else -1
            if after >= 0:
                return place, after
        depth += nesting(symbol)
        brackets += int(symbol == _LEFT) - int(symbol == _RIGHT)
        if depth < 0 or is_wall(symbol):
            break
    return -1, -1


@kernel
def _settle(symbols: Array, end: int, program: Array, bounds: Array, greedy: int, spans: Array, row: int) -> bool:
    """Whether a match is the only reading of its text, or is made so by a greedy field."""
    if (
        program[bounds[1] - 1] < TAG
        and _field(symbols, spans[row, 0, 0], spans[row, 0, 1], program, 0, bounds[1])[0] >= 0
    ):
        return False  # the prefix comes again, nearer to the middle
    for field in range(len(bounds) - 3):
        first, last = bounds[field + 1] + 1, bounds[field + 2]
        while greedy != field + 1:
            place, after = _field(symbols, spans[row, field + 1, 0], spans[row, field + 1, 1], program, first, last)
            if after < 0 or after >= spans[row, field + 1, 1]:
                break
            if greedy != field:
                return False
            spans[row, field, 1], spans[row, field + 1, 0] = place, after
    return True
