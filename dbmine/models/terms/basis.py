"""Terms, each a product of factors, and the columns of the design matrix that they stand for."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from dbmine.features.encoding import Feature
from dbmine.models.terms.kernels import SPLINE_SPAN, Layout
from dbmine.runtime import Array
from dbmine.runtime.arrays import offsets_of

FactorKind = Literal["number", "above", "below", "lookup", "levels", "steps", "spline"]

MAX_FACTORS = 8


@dataclass(frozen=True)
class Factor:
    """A function of one feature, whose mean stands in for a missing number. By `kind`:

    - number: the value, less its mean, over its scale.
    - above, below: how far it is above or below `points[0]`, over its scale, or else 0.
    - lookup: a category's entry in `points`. The last is for an unseen level.
    - levels: a column for each level, and one for an unseen level.
    - steps: a column for values up to each of `points`, one for those above, and one for a missing value.
    - spline: a column for each cubic B-spline on the knots `points`. They stay level beyond the ends.
    """

    kind: FactorKind
    feature: int
    points: tuple[float, ...] = ()

    @property
    def is_dense(self) -> bool:
        return self.kind not in ("levels", "steps", "spline")


Term = tuple[Factor, ...]


class Basis:
    """The first term is the intercept, which has no factors. In a term's columns, its last factor varies fastest."""

    def __init__(self, features: tuple[Feature, ...], terms: Iterable[Term]) -> None:
        self.features = features
        self.terms: list[Term] = list(dict.fromkeys([(), *terms]))
        self.factors = {factor: at for at, factor in enumerate(dict.fromkeys(f for term in self.terms for f in term))}
        self.starts = offsets_of(np.array([min(math.prod(self.sizes(term)), 2**40) for term in self.terms]))
        self.width = int(self.starts[-1])

    def sizes(self, term: Term) -> tuple[int, ...]:
        """How many columns each factor has."""
        return tuple(
            len(self.features[each.feature].levels) + 1
            if each.kind == "levels"
            else (1 if each.is_dense else len(each.points) + 2)
            for each in term
        )

    @cached_property
    def columns(self) -> dict[Term, Array]:
        """Each term's columns, with an axis for each factor."""
        return {
            term: np.arange(start, end).reshape(self.sizes(term))
            for term, start, end in zip(self.terms, self.starts, self.starts[1:], strict=False)
        }

    @cached_property
    def layout(self) -> Layout:
        numbers = [self._numbers(factor) for factor in self.factors]
        bounds = offsets_of(np.array([len(own) for own in numbers], int)).tolist()
        lines = offsets_of(np.array([_span((factor,)) for factor in self.factors], int)).tolist()
        kinds = get_args(FactorKind)
        factors = [
            (kinds.index(factor.kind), factor.feature, lines[at], bounds[at], bounds[at + 1])
            for factor, at in self.factors.items()
        ]
        moments = [(self.features[each.feature].mean, self.features[each.feature].scale) for each in self.factors]
        dense: list[tuple[int, int, int]] = []
        sparse: list[tuple[int, int, int]] = []
        parts: list[tuple[int, int]] = []
        for term, start in zip(self.terms, self.starts.tolist(), strict=False):
            sizes, slots = self.sizes(term), dense if all(factor.is_dense for factor in term) else sparse
            for line in range(_span(term)):
                slots.append((start, len(parts), len(parts) + max(len(term), 2)))
                parts += [(lines[self.factors[f]] + line, math.prod(sizes[at + 1 :])) for at, f in enumerate(term)]
                parts += [(lines[-1], 0)] * (2 - len(term))
        return Layout(
            np.array(factors, np.int64).reshape(-1, 5),
            np.array(moments, np.float64).reshape(-1, 2),
            np.concatenate([np.empty(0), *numbers]),
            np.array(dense + sparse, np.int64),
            np.array(parts, np.int64).reshape(-1, 2),
            len(dense),
            lines[-1] + 1,
        )

    def _numbers(self, factor: Factor) -> Array:
        if factor.kind == "levels":
            return np.ones(self.sizes((factor,)))
        return np.append(factor.points, cubics(factor.points)) if factor.kind == "spline" else np.array(factor.points)


def _span(term: Term) -> int:
    return SPLINE_SPAN if term and term[0].kind == "spline" else 1


def main_effects(features: tuple[Feature, ...]) -> list[Term]:
    return [(Factor("levels" if feature.is_category else "number", at),) for at, feature in enumerate(features)]


def cubics(knots: tuple[float, ...]) -> Array:
    """By piece, B-spline and power: the four B-splines over each piece, as cubics in the share of it that is passed."""
    padded = np.pad(knots, 3, "edge")
    pieces = np.arange(len(knots) - 1) + 3
    starts, lengths = padded[pieces, None], np.diff(knots)[:, None]
    splines = [np.tile(np.eye(4)[0], (len(pieces), 1))]
    for degree in (1, 2, 3):  # the recurrence of Cox and de Boor, on coefficients
        higher = [np.zeros((len(pieces), 4)) for _ in range(degree + 1)]
        for at, spline in enumerate(splines):
            low, high = padded[pieces + at + 1 - degree, None], padded[pieces + at + 1, None]
            rising = ((starts - low) * spline + lengths * np.roll(spline, 1, axis=1)) / (high - low)
            higher[at] += spline - rising
            higher[at + 1] += rising
        splines = higher
    return np.stack(splines, axis=1)
