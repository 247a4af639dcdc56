"""From occurrences to candidate patterns: grouping, specificity, and splitting by URL."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np

from dbmine.runtime import Array
from dbmine.text.dipre import contexts
from dbmine.text.dipre.claims import runs_of
from dbmine.text.dipre.occurrences import Occurrences
from dbmine.text.dipre.pages import Pages
from dbmine.text.dipre.patterns import Pattern, written
from dbmine.text.dipre.symbols import SPACE

_SAMPLES = 8  # from each end of a group
_GROUPS_AT_ONCE = 2000
_ALONE = "only one known tuple has this layout, and a pattern needs two"
_UNPARTED = "nothing but a space parts the fields"


@dataclass(frozen=True)
class Candidate:
    pattern: Pattern
    tuples: int
    refusal: str | None = None
    borrowed: bool = False  # its second tuple is on another host


class Inducer:
    def __init__(self, pages: Pages, identities: Array, min_specificity: float) -> None:
        self._pages = pages
        self._identities = identities
        self._min_specificity = min_specificity

    def candidates(self, occurrences: Occurrences) -> Iterator[Candidate]:
        """The order of `occurrences` decides which ones stand for a large group."""
        groups, pools = [], []
        for rows in runs_of(occurrences.layouts):
            hosts = self._parts(occurrences[rows], -1)
            lone = [part for part in hosts if self._tuple_count(part) == 1]
            # Hosts with one tuple each vouch for a layout together, but each keeps its own URLs.
            if len(lone) > 1 and self._tuple_count(Occurrences.join(lone)) > 1:
                pools.append(lone)
                hosts = [part for part in hosts if self._tuple_count(part) > 1]
            groups += hosts
        for lone, shared in zip(pools, self._patterns([Occurrences.join(lone) for lone in pools]), strict=True):
            yield from (replace(self._judged(self._placed(shared, part), 2), borrowed=True) for part in lone)
        while groups:
            level, groups = groups, []
            for group, pattern in zip(level, self._patterns(level), strict=True):
                yield (candidate := self._judged(self._placed(pattern, group), self._tuple_count(group)))
                if candidate.refusal not in (None, _ALONE, _UNPARTED):
                    parts = self._parts(group, len(contexts.common_start(self._urls(group))) + 1)
                    groups += parts if len(parts) > 1 else []

    def _judged(self, pattern: Pattern, tuples: int) -> Candidate:
        if tuples < 2:
            return Candidate(pattern, tuples, _ALONE)
        if not pattern.prefix or not pattern.suffix:
            return Candidate(
                pattern, tuples, f"the occurrences have no {'suffix' if pattern.prefix else 'prefix'} in common"
            )
        if any(middle in ("", chr(SPACE)) for middle in pattern.middles):
            return Candidate(pattern, tuples, _UNPARTED)
        if pattern.specificity * tuples < self._min_specificity:
            return Candidate(pattern, tuples, "specificity times tuples is below min_specificity")
        return Candidate(pattern, tuples)

    def _tuple_count(self, group: Occurrences) -> int:
        return len(np.unique(self._identities[group.tuples]))

    def _urls(self, group: Occurrences) -> list[str]:
        return [self._pages.urls[page] for page in np.unique(group.pages).tolist()]

    def _parts(self, group: Occurrences, length: int) -> list[Occurrences]:
        """Split by the first `length` characters of the URL, or by host for -1."""
        pages, which = np.unique(group.pages, return_inverse=True)
        keys = [self._pages.host(page) if length < 0 else self._pages.urls[page][:length] for page in pages.tolist()]
        sizes = [len(list(run)) for _, run in groupby(keys)]
        parts = np.repeat(np.arange(len(sizes)), sizes)[which]
        return [group[rows] for rows in runs_of(parts)]

    def _placed(self, pattern: Pattern, group: Occurrences) -> Pattern:
        prefix, contains = contexts.common_url(self._urls(group), self._pages.host(int(group.pages[0])))
        return replace(pattern, url_prefix=prefix, url_contains=contains)

    def _patterns(self, groups: list[Occurrences]) -> Iterator[Pattern]:
        """Each group's pattern, without its URLs. Each page is read once for many groups."""
        for start in range(0, len(groups), _GROUPS_AT_ONCE):
            samples = [_sample(group) for group in groups[start : start + _GROUPS_AT_ONCE]]
            surroundings = iter(self._surroundings(Occurrences.join(samples)))
            for sample in samples:
                self._pages.work.check()
                yield self._pattern(
                    sample, [[part.tolist() for part in next(surroundings)] for _ in range(len(sample))]
                )

    def _surroundings(self, found: Occurrences) -> list[list[Array]]:
        """For each occurrence, what stands before it, its middles, and what stands after it."""
        surroundings: list[list[Array]] = [[]] * len(found)
        for rows in runs_of(found.pages):
            self._pages.work.check()
            symbols = self._pages.skeleton(int(found.pages[rows[0]]))
            for row in rows.tolist():
                cuts = sorted(found.spans[row].ravel().tolist())
                cuts = [max(cuts[0] - contexts.REACH_BEFORE, 0), *cuts, cuts[-1] + contexts.REACH_AFTER]
                surroundings[row] = [
                    symbols[start:end].copy() for start, end in zip(cuts[::2], cuts[1::2], strict=True)
                ]
        return surroundings

    def _pattern(self, sample: Occurrences, surroundings: list[list[contexts.Symbols]]) -> Pattern:
        befores, *middles, afters = map(list, zip(*surroundings, strict=True))
        common = [contexts.common_prefix(befores, surroundings[0][1:-1]), *map(contexts.common_middle, middles)]
        class_name = partial(self._pages.class_name, page=int(sample.pages[0]))
        prefix, *between, suffix = (written(part, class_name) for part in [*common, contexts.common_suffix(afters)])
        return Pattern("", "", tuple(np.argsort(sample.spans[0, :, 0]).tolist()), prefix, tuple(between), suffix)


def _sample(group: Occurrences) -> Occurrences:
    return group if len(group) <= 2 * _SAMPLES else group[np.arange(-_SAMPLES, _SAMPLES)]
