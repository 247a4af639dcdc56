"""DIPRE's loop: occurrences give patterns, and patterns give tuples."""

import html
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dbmine.runtime import Array
from dbmine.text.dipre import shapes
from dbmine.text.dipre.claims import Claims
from dbmine.text.dipre.confidence import Judge, Trial, likely_key
from dbmine.text.dipre.induction import Candidate, Inducer
from dbmine.text.dipre.matching import Matches, match_patterns
from dbmine.text.dipre.occurrences import Finder, Occurrences
from dbmine.text.dipre.pages import Pages
from dbmine.text.dipre.patterns import Pattern
from dbmine.text.dipre.skeleton import skeletons_of
from dbmine.text.dipre.values import Tuples, Values, combined

_OCCURRENCES_A_PAGE = 8  # of one layout
_CLASHING_SHARE = 0.1
_ENOUGH_TO_COMPARE = 20  # known tuples, before they alone say which field is the key, or greedy


@dataclass(frozen=True)
class Settings:
    fields: list[str]
    formats: dict[int, str]
    key: list[int] | None
    min_confidence: float
    min_specificity: float


@dataclass(frozen=True)
class Verdict:
    pattern: Pattern
    round: int
    tuples: int
    confidence: float | None
    refusal: str | None
    matches: Matches | None = None  # of an accepted pattern, at places that no earlier one had


class Extraction:
    def __init__(self, pages: Pages, seeds: list[str], rejects: list[str], settings: Settings) -> None:
        """`seeds` and `rejects` are values, a tuple at a time."""
        width = len(settings.fields)
        self.pages = pages
        self.tuples = Tuples(width)
        self.verdicts: list[Verdict] = []
        self._settings = settings
        self._claims = Claims()
        self._struck = combined(
            Values.of([*settings.fields, *rejects]).loose.reshape(-1, width)
        )  # a header is no tuple
        numbers = self.tuples.add(values := Values.of(seeds))
        is_usable = (np.diff(values.ends) > 0).reshape(-1, width).all(axis=1)
        self.seeds = np.unique(numbers[is_usable & ~np.isin(self.tuples.identities[numbers], self._struck[1:])])
        self.seed_sightings = np.empty((0, 2), np.int64)  # a tuple and a page
        self._known = self._one_spelling_each(self.seeds)
        self._formats = [
            settings.formats.get(field) or shapes.learned_format(self.tuples.column(field, self._known))
            for field in range(width)
        ]

    def run(self, rounds: int) -> None:
        tried: set[Pattern] = set()
        for number in range(1, rounds + 1) if len(self._known) and self.pages.urls else ():
            inducer = Inducer(self.pages, self.tuples.identities, self._settings.min_specificity)
            greedy = _GreedyFields(self.tuples, self._known)
            candidates = {}
            for candidate in inducer.candidates(self._occurrences(number)):
                pattern = candidate.pattern if candidate.refusal else greedy.added(candidate.pattern)
                if pattern not in tried and (pattern not in candidates or not candidate.refusal):
                    candidates[pattern] = replace(candidate, pattern=pattern)
            refused = {(verdict.pattern, verdict.refusal) for verdict in self.verdicts}
            self.verdicts += [
                Verdict(each.pattern, number, each.tuples, None, each.refusal)
                for each in candidates.values()
                if each.refusal and (each.pattern, each.refusal) not in refused
            ]
            hopeful = [each for each in candidates.values() if not each.refusal]
            accepted = self._try(hopeful, number)
            tried.update(replace(verdict.pattern, formats=()) for verdict in self.verdicts if not verdict.refusal)
            count, self._known = len(self._known), self._one_spelling_each(np.concatenate([self._known, *accepted]))
            if len(self._known) == count:
                break

    def _one_spelling_each(self, numbers: Array) -> Array:
        return np.asarray(numbers[np.unique(self.tuples.identities[numbers], return_index=True)[1]])

    def _occurrences(self, number: int) -> Occurrences:
        """A few of each layout on each page, first those that no pattern matches yet."""
        self.pages.work.need(self.tuples.size_in_bytes + 300 * self._known.size * len(self._formats), "lower rounds")
        finder, identities = Finder(self.tuples, self._known), self.tuples.identities
        find = partial(_find, finder, identities, self._claims, number == 1)
        parts, is_matched, sightings = zip(*self.pages.map(find, f"pages, round {number}"), strict=True)
        self.seed_sightings = np.concatenate([self.seed_sightings, *sightings])
        found = Occurrences.join(list(parts))
        # The same few tuples would head every page, so mix the page in.
        shuffled = combined(
            np.column_stack([identities[found.tuples], self.pages.first_with_url[found.pages].astype(np.uint64)])
        )
        return found[np.lexsort([found.spans[:, 0, 0], shuffled, np.concatenate(is_matched)])]

    def _try(self, candidates: list[Candidate], number: int) -> list[Array]:
        """Match and judge the candidates. Returns the tuples of the accepted ones."""
        patterns = [candidate.pattern for candidate in candidates]
        found = match_patterns(self.pages, patterns, self.tuples, f"pages, round {number}")
        longest = [max(map(len, self.tuples.column(field, self._known))) for field in range(len(self._formats))]
        formed = [self._well_formed(pattern, found.pop(0), longest) for pattern in patterns]
        sample = self._known
        if len(sample) < _ENOUGH_TO_COMPARE and formed:
            best = max(
                formed,
                key=lambda each: (
                    np.isin(self.tuples.identities[sample], self.tuples.identities[each[1].tuples]).sum(),
                    each[0],
                ),
            )
            sample = np.unique(best[1].tuples)
        key = self._settings.key or [likely_key(self.tuples, sample)]
        judge = Judge(self.pages, self.tuples, self._known, key, self._settings.min_confidence)
        trials = [
            trial
            for candidate, (pattern, matches) in zip(candidates, formed, strict=True)
            for trial in judge.trials(pattern, matches, 1 if candidate.borrowed else 2)
        ]
        # A pattern that is off by one row never has more support than the true one, and has one match fewer.
        trials.sort(
            key=lambda t: (t.disagreeing - t.agreeing, -len(t.matches), sum(map(len, t.pattern.middles)), t.pattern)
        )
        verdicts = [verdict for trial in trials if (verdict := self._decide(trial, number))]
        self.verdicts += verdicts
        return [np.unique(verdict.matches.tuples) for verdict in verdicts if verdict.matches]

    def _well_formed(self, pattern: Pattern, matches: Matches, longest: list[int]) -> tuple[Pattern, Matches]:
        self.pages.work.check()
        distinct = np.unique(matches.tuples)
        formats = tuple(
            self._settings.formats.get(field)
            or shapes.fitted_format(self.tuples.column(field, distinct), self._formats[field], longest[field])
            for field in pattern.order
        )
        is_good = shapes.well_formed(self.tuples, matches.tuples, pattern.order, formats)
        return replace(pattern, formats=formats), matches[
            is_good & ~np.isin(self.tuples.identities[matches.tuples], self._struck)
        ]

    def _decide(self, trial: Trial, number: int) -> Verdict | None:
        """None for a pattern that adds nothing to the accepted ones."""
        verdict, matches = (
            Verdict(trial.pattern, number, trial.agreeing, trial.confidence, trial.refusal),
            trial.matches,
        )
        if trial.refusal:
            return verdict
        is_matched, clashes = self._claims.compare(
            matches.pages, matches.starts, matches.tuples, self.tuples.identities
        )
        if clashes.mean() > _CLASHING_SHARE:
            return replace(verdict, refusal="a better pattern pairs the same text differently")
        if not len(matches := matches[~is_matched & ~clashes]):
            return None
        self.pages.work.hold(4 * matches.starts.nbytes)
        self._claims.add(matches.pages, matches.starts, matches.tuples)
        return replace(verdict, matches=matches)


def _find(
    finder: Finder, identities: Array, claims: Claims, is_first: bool, pages: Array, sources: Any
) -> tuple[Occurrences, Array, Array]:
    found = finder.find(pages, skeletons_of(sources))
    sightings = np.column_stack([found.tuples, found.pages])[: None if is_first else 0]
    is_matched, clashes = claims.compare(found.pages, found.spans[:, :, 0], found.tuples, identities)
    order = np.lexsort([identities[found.tuples], is_matched, found.layouts, found.pages])
    order = order[~(clashes | found.outnumbered())[order]]
    groups = combined(np.column_stack([found.pages, found.layouts])[order].astype(np.uint64))
    is_new = np.diff(groups, prepend=~groups[:1]) != 0
    is_other = is_new | (np.diff(identities[found.tuples[order]], prepend=np.uint64(0)) != 0)
    order, is_new = order[is_other], is_new[is_other]
    ranks = np.arange(len(order)) - np.flatnonzero(is_new)[np.cumsum(is_new) - 1]
    kept = order[ranks < _OCCURRENCES_A_PAGE]
    return found[kept], is_matched[kept], sightings


class _GreedyFields:
    """In 'Stand by Me by Stephen King', which ' by ' is the middle? The known values may tell."""

    def __init__(self, tuples: Tuples, known: Array) -> None:
        known = known[:5000]
        self._columns = [[text.lower() for text in tuples.column(field, known)] for field in range(len(tuples.texts))]

    def added(self, pattern: Pattern) -> Pattern:
        place = next(
            (place for place, middle in enumerate(pattern.middles) if "<" not in middle.replace("<br>", "")), None
        )
        if place is None:
            return pattern
        middle, sides = html.unescape(pattern.middles[place]).lower(), pattern.order[place : place + 2]
        counts = [sum(middle in text for text in self._columns[field]) for field in sides]
        if not any(counts) and len(self._columns[0]) >= _ENOUGH_TO_COMPARE and middle.strip() != ",":
            spreads = [np.std([len(text) for text in self._columns[field]]) for field in sides]
            return (
                replace(pattern, greedy=sides[int(np.argmax(spreads))])
                if max(spreads) > 1.5 * min(spreads)
                else pattern
            )
        return replace(pattern, greedy=sides[int(np.argmax(counts))]) if max(counts) > 20 * min(counts) else pattern
