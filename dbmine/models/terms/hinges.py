"""The forward pass of MARS: add the pair of hinges, or the set of levels, that lowers the squared error most.

Every candidate's products with the terms so far come from histograms, which each new term adds a column to.
"""

from dataclasses import dataclass

import numpy as np

from dbmine.features.encoding import Feature
from dbmine.models.shape import Training
from dbmine.models.terms.basis import Factor, Term
from dbmine.models.terms.knots import is_known, knots_of
from dbmine.runtime import Array
from dbmine.runtime.kernel import kernel

_KNOTS = 100
_END_ROWS = 7  # the fewest on each side of a knot, so that no hinge chases a few outliers
_LEAST_GAIN = 1e-4  # of R squared
_LEAST_NEW_SHARE = 1e-8


@dataclass(frozen=True)
class _Column:
    """A feature in bins: its levels, or the values above each knot up to the next, after one bin for the least."""

    index: int
    feature: Feature
    bins: Array
    size: int
    values: Array  # standardised
    knots: Array  # as given

    @classmethod
    def of(cls, training: Training, index: int) -> "_Column":
        feature, values = training.encoding.features[index], training.rows.column(index)
        if feature.is_category:
            bins = np.fmin(values, len(feature.levels)).astype(np.uint32)
            return cls(index, feature, bins, len(feature.levels) + 1, np.zeros(len(bins)), np.empty(0))
        values = np.where(is_known(feature, values), values, feature.mean)
        knots = knots_of(feature, values, _KNOTS)
        knots = knots[: max(len(knots) - 1, 1)]
        bins = np.searchsorted(knots, values).astype(np.uint32)
        return cls(index, feature, bins, len(knots) + 1, (values - feature.mean) / feature.scale, knots)

    def amounts(self, factor: Factor) -> Array:
        if factor.kind == "lookup":
            return np.asarray(np.array(factor.points)[self.bins])
        above = self.values - (factor.points[0] - self.feature.mean) / self.feature.scale
        return np.maximum(above if factor.kind == "above" else -above, 0)

    def histograms(self, parent: Array, vectors: Array) -> Array:
        """By vector, by power 0 or 1 of the feature, and by bin: the sum of their product with `parent`."""
        sums = np.zeros((len(vectors), 2, self.size))
        _add_histograms(self.bins, self.values, parent, np.ascontiguousarray(vectors), sums)
        return sums


@kernel
def _add_histograms(bins: Array, values: Array, parent: Array, vectors: Array, sums: Array) -> None:
    for index in range(len(vectors)):
        vector, plain, sloped = vectors[index], sums[index, 0], sums[index, 1]
        for row in range(len(bins)):
            amount = parent[row] * vector[row]
            plain[bins[row]] += amount
            sloped[bins[row]] += amount * values[row]


@dataclass
class _Candidates:
    """The products of one term with factors of one feature. The arrays are histograms."""

    parent: Term
    amounts: Array
    column: _Column
    counts: Array
    own: Array  # with the parent, and with the parent times the feature
    residuals: Array
    crosses: Array  # with each orthonormal direction of the model

    def follow(self, directions: Array, removed: Array) -> None:
        """Take in new directions, of which `removed` has been taken from each residual."""
        new = self.column.histograms(self.amounts, directions)
        self.crosses = np.concatenate([self.crosses, new])
        self.residuals -= np.tensordot(removed, new, 1)

    def best(self, noise: float) -> tuple[float, list[Factor]]:
        return self._best_levels(noise) if self.column.feature.is_category else self._best_hinges()

    def _best_hinges(self) -> tuple[float, list[Factor]]:
        """Beside its parent, a pair of hinges spans what the upper hinge and a line do. The first knot's is a line."""
        column, feature = self.column, self.column.feature
        knots = (column.knots - feature.mean) / feature.scale

        def with_hinges(histograms: Array) -> Array:
            above = _sums_above(histograms)
            return np.asarray(above[:, 1] - knots * above[:, 0])

        crosses, pulls, (plain, sloped) = map(with_hinges, (self.crosses, self.residuals, self.own))
        whole = sloped - knots * plain
        lengths, overlaps = whole - (crosses**2).sum(axis=0), sloped - knots[0] * plain - crosses[:, 0] @ crosses
        line_gain = 0.0
        if lengths[0] > _LEAST_NEW_SHARE * whole[0] > 0:
            line_gain, shares = np.sum(pulls[:, 0] ** 2) / lengths[0], overlaps / lengths[0]
            pulls, lengths = pulls - pulls[:, :1] * shares, lengths - overlaps * shares
        above = _sums_above(self.counts)
        is_inside = np.minimum(above, self.counts.sum() - above) >= min(_END_ROWS, len(column.bins) // 10 + 1)
        gains = _gains(pulls, lengths, is_inside & (lengths > _LEAST_NEW_SHARE * np.abs(whole)))
        at = _first_best(gains) if gains.max() > 1e-9 else 0
        knot = (float(column.knots[at]),)
        return line_gain + gains[at], [Factor("above", column.index, knot), Factor("below", column.index, knot)]

    def _best_levels(self, noise: float) -> tuple[float, list[Factor]]:
        """The best leading run of levels in order of their mean residual, less what such a search finds in noise."""
        masses, pulls = self.own[0, 0], self.residuals[:, 0]
        seen = np.flatnonzero(masses > 0)
        means = pulls[:, seen] / masses[seen]
        order = seen[np.argsort(np.round(means[_first_best((means * pulls[:, seen]).sum(axis=1))], 12), kind="stable")]
        whole, crosses = np.cumsum(masses[order]), np.cumsum(self.crosses[:, 0, order], axis=1)
        lengths = whole - (crosses**2).sum(axis=0)
        gains = _gains(np.cumsum(pulls[:, order], axis=1), lengths, lengths > _LEAST_NEW_SHARE * whole)
        at = _first_best(gains)
        points = np.zeros(len(masses))
        points[min(order[: at + 1], order[at + 1 :], key=lambda run: (len(run), -run.min(initial=len(masses))))] = 1
        if masses[-1] == 0:
            points[-1] = points @ masses / masses.sum()
        gain = gains[at] - noise * max(len(seen) - 2, 0)
        return gain, [Factor("lookup", self.column.index, tuple(points.tolist()))]


def _sums_above(histograms: Array) -> Array:
    return np.cumsum(histograms[..., :0:-1], axis=-1)[..., ::-1]


def _gains(pulls: Array, lengths: Array, is_allowed: Array) -> Array:
    return np.where(is_allowed, (pulls**2).sum(axis=0) / np.where(is_allowed, lengths, 1), 0.0)


def _first_best(gains: Array) -> int:
    """So that rounding settles no tie."""
    return int(np.argmax(gains >= gains.max() - 1e-9 * abs(gains.max())))


class ForwardPass:
    """Rows are scaled by the roots of their weights, and the targets to a total sum of squares of 1."""

    def __init__(self, training: Training, max_degree: int) -> None:
        self._work, self._max_degree = training.work, max_degree
        self._columns = self._work.map(lambda at: _Column.of(training, at), range(len(training.encoding.features)))
        roots = np.sqrt(training.weights_or_ones / training.weights_or_ones.sum())
        labels = np.arange(training.classes == 2, training.classes)[:, None]
        targets = (training.target == labels if training.classes else training.target[None]) * roots
        targets -= np.outer(targets @ roots, roots)
        self._residuals = targets / (np.linalg.norm(targets) or 1.0)
        self._directions = roots[None]
        self._candidates: list[_Candidates] = []
        self._offer((), roots)

    def terms(self, most: int) -> list[Term]:
        """Up to so many, without the intercept."""
        terms: list[Term] = []
        while len(terms) < most and self._candidates:
            self._work.progress(len(terms), most, "terms")
            noise = float(np.mean(self._residuals**2))
            offers = [each.best(noise) for each in self._candidates]
            gain, factors = offers[at := _first_best(np.array([gain for gain, _ in offers]))]
            if gain < _LEAST_GAIN or not (added := self._add(self._candidates[at], factors[: most - len(terms)])):
                break
            terms += added
        return terms

    def _add(self, chosen: _Candidates, factors: list[Factor]) -> list[Term]:
        known, added = len(self._directions), {}
        for factor in factors:
            direction = amounts = chosen.amounts * chosen.column.amounts(factor)
            for _ in range(2):  # once leaves too much rounding
                direction = direction - (self._directions @ direction) @ self._directions
            if direction @ direction > _LEAST_NEW_SHARE * (amounts @ amounts) / 2:
                self._directions = np.vstack([self._directions, direction / np.linalg.norm(direction)])
                added[(*chosen.parent, factor)] = amounts
        new = self._directions[known:]
        removed = self._residuals @ new.T
        self._residuals -= removed @ new
        self._work.map(lambda each: each.follow(new, removed), self._candidates)
        for term, amounts in added.items():
            if len(term) < self._max_degree:
                self._offer(term, amounts)
        return list(added)

    def _offer(self, parent: Term, amounts: Array) -> None:
        def candidates(column: _Column) -> _Candidates:
            counts = np.bincount(column.bins[amounts != 0], minlength=column.size)
            vectors = np.stack([amounts, amounts * column.values]), self._residuals, self._directions
            return _Candidates(parent, amounts, column, counts, *(column.histograms(amounts, own) for own in vectors))

        used = {factor.feature for factor in parent}
        self._candidates += self._work.map(candidates, [each for each in self._columns if each.index not in used])
