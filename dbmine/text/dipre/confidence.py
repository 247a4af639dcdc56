"""Judging a pattern by its matches on known keys (Agichtein and Gravano, "Snowball")."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from dbmine.runtime import Array
from dbmine.text.dipre.contexts import common_start, common_url
from dbmine.text.dipre.matching import Matches
from dbmine.text.dipre.pages import Pages
from dbmine.text.dipre.patterns import Pattern
from dbmine.text.dipre.values import Tuples, combined

_LIST_ROWS = 5
_SECTION = re.compile(r"[^/?]*/[^/?]*[^/?\d][^/?]*/")  # two folders, of which the second is no number
_Split = tuple[str | None, list[Pattern]]  # the reason, and the parts


@dataclass(frozen=True)
class Trial:
    pattern: Pattern
    matches: Matches
    agreeing: int  # distinct tuples
    disagreeing: int
    refusal: str | None

    @property
    def confidence(self) -> float:
        return self.agreeing / max(1, self.agreeing + self.disagreeing)


def likely_key(tuples: Tuples, numbers: Array) -> int:
    """The field with the most distinct values, or an earlier one with nearly as many."""
    counts = np.array([len(np.unique(column)) for column in tuples.hashes[numbers].T])
    return int(np.argmax(counts >= 0.9 * counts.max() - 1))


class Judge:
    def __init__(self, pages: Pages, tuples: Tuples, known: Array, key: Sequence[int], min_confidence: float) -> None:
        keys = combined(tuples.hashes[:, list(key)])
        self._pages = pages
        self._identities = tuples.identities
        self._agrees = np.isin(tuples.identities, tuples.identities[known])
        self._disagrees = np.isin(keys, keys[known]) & ~self._agrees
        self._min_confidence = min_confidence

    def trials(self, pattern: Pattern, matches: Matches, needed: int) -> Iterator[Trial]:
        """The pattern's trial and, if its URL prefix proves too wide, those of its parts."""
        waiting = [(pattern, matches, needed)]
        while waiting:
            self._pages.work.check()
            pattern, matches, needed = waiting.pop()
            agrees, disagrees = self._agrees[matches.tuples], self._disagrees[matches.tuples]
            counts = (len(np.unique(self._identities[matches.tuples[which]])) for which in (agrees, disagrees))
            trial = Trial(pattern, matches, next(counts), next(counts), None)
            if trial.agreeing < needed:
                yield replace(trial, refusal="it matches fewer than two known tuples, within the formats")
                continue
            pages, which, sizes = np.unique(matches.pages, return_inverse=True, return_counts=True)
            good, bad = (np.bincount(which[each], minlength=len(pages)) for each in (agrees, disagrees))
            urls = [self._pages.urls[page] for page in pages.tolist()]
            refusal, parts, needed = *self._split_from_contradictions(pattern, urls, good, bad), 2
            if not parts and np.median(sizes[good > 0]) >= _LIST_ROWS:
                refusal, parts, needed = *_split_into_sections(pattern, urls, good), 1
            is_doubtful = trial.confidence < self._min_confidence
            yield replace(trial, refusal="its confidence is below min_confidence" if is_doubtful else refusal)
            waiting += [(part, matches[np.array([part.covers(url) for url in urls])[which]], needed) for part in parts]

    def _split_from_contradictions(self, pattern: Pattern, urls: list[str], good: Array, bad: Array) -> _Split:
        """By the URLs' next character, if known tuples speak for the pattern on some pages and against it on others."""
        contradicted = np.flatnonzero((bad >= 2) & (good < bad) & (good < self._min_confidence * (good + bad)))
        if len(contradicted) == 0 or good[good > bad].sum() < 2:
            return None, []
        length = len(common_start(urls)) + 1
        starts = {urls[page][:length] for page in np.flatnonzero(good > bad) if len(urls[page]) >= length}
        parts = [replace(pattern, url_prefix=start) for start in sorted(starts)]
        return f"known tuples contradict it on {urls[contradicted[0]]}" if parts else None, parts


def _split_into_sections(pattern: Pattern, urls: list[str], good: Array) -> _Split:
    """Lists of one thing in /a/books/ and /b/shelf/ say nothing about a like list in /a/films/."""
    start = len(pattern.url_prefix)
    if pattern.url_contains or all(good > 0) or not any(_SECTION.match(url, start) for url in urls):
        return None, []
    supported = [urls[page] for page in np.flatnonzero(good)]
    sections = [list(run) for _, run in groupby(supported, lambda url: url[start:].partition("/")[0])]
    places = [common_url(section, pattern.url_prefix) for section in sections]
    if any(len(prefix) <= start for prefix, _ in places):
        return None, []
    parts = [replace(pattern, url_prefix=prefix, url_contains=contains) for prefix, contains in places]
    return "it spans sections of the site, and was tried on each", parts
