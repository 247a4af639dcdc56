"""The one shape of all these models: weighted terms, summed to a value or to log odds."""

from dataclasses import dataclass
from typing import Any, Self, cast, get_args

import numpy as np

from dbmine.features.encoding import Encoded, Encoding, Feature
from dbmine.models.shape import Shape
from dbmine.models.stored import Stored
from dbmine.models.terms.basis import MAX_FACTORS, Basis, Factor, FactorKind
from dbmine.models.terms.kernels import add_scores, probabilities
from dbmine.runtime import Array

_HEAVIEST = 1e300


@dataclass(frozen=True)
class Inference:
    """What `coefficients` cannot work out from the weights. NaN stands for a figure that does not exist."""

    fitted: Array  # the columns that are no reference level, and no sum of others
    errors: Array  # for each output and fitted column, in original units
    vifs: Array
    freedom: float | None  # of the t distribution, or None for the normal one


@dataclass(frozen=True)
class Terms(Shape):
    """`weights` has a row for the value, or for the log odds of each later class against the first.

    Its columns are those of the basis, and then the words of the bags.
    """

    kind = "terms"
    basis: Basis
    weights: Array
    is_classifier: bool
    damps_words: bool = False
    inference: Inference | None = None

    def outputs(self, rows: Encoded) -> Array:
        scores = np.zeros((len(self.weights), len(rows)))
        add_scores(np.ascontiguousarray(rows.matrix.T), self.basis.layout, self.weights, scores)
        if rows.encoding.bags:
            scores += self.weights[:, self.basis.width :] @ word_amounts(rows, self.damps_words).T
        return (probabilities(scores) if self.is_classifier else scores).T

    def fields(self) -> dict[str, Any]:
        return {
            "factors": list(self.basis.factors),
            "terms": [{"factors": [self.basis.factors[factor] for factor in term]} for term in self.basis.terms],
            "weights": self.weights,
            "damps_words": self.damps_words,
            "inference": self.inference,
        }

    @classmethod
    def load(cls, stored: Stored, encoding: Encoding, classes: int) -> Self:
        factors = [_factor(each, encoding.features) for each in stored.children("factors")]
        places = [each.integers("factors", None, below=len(factors)).tolist() for each in stored.children("terms")]
        terms = [tuple(factors[place] for place in own) for own in places]
        stored.require(all(len(term) <= MAX_FACTORS for term in terms), "terms")
        stored.require(all(len(term) == 1 for term in terms if any(each.kind == "spline" for each in term)), "terms")
        basis = Basis(encoding.features, terms)
        stored.require(basis.terms == terms and classes != 1, "terms")
        weights = stored.floats("weights", max(classes - 1, 1), basis.width + encoding.bag_width)
        stored.require(np.abs(weights).max() < _HEAVIEST, "weights")
        inference = _inference(stored.child("inference"), len(weights), basis) if stored.has("inference") else None
        return cls(basis, weights, classes > 0, stored.flag("damps_words"), inference)

    def sql(self, encoding: Encoding) -> str:
        from dbmine.models.terms.exporting import outputs_sql

        return outputs_sql(self.basis, self.weights, self.is_classifier)


def word_amounts(rows: Encoded, damped: bool) -> Any:
    """Word counts, or if `damped` ln(1 + count) scaled to a length of 1, so that long texts weigh no more."""
    amounts = rows.bags.astype(np.float64)
    if damped:
        amounts.data = np.log1p(amounts.data)
        amounts.data /= np.repeat(np.sqrt(amounts.power(2).sum(axis=1)), np.diff(amounts.indptr))
    return amounts


def _factor(stored: Stored, features: tuple[Feature, ...]) -> Factor:
    kind = cast(FactorKind, stored.text("kind", get_args(FactorKind)))
    feature, points = int(stored.number("feature", 0, len(features))), stored.floats("points", None)
    stored.require(features[feature].is_category == (kind in ("lookup", "levels")), "kind")
    if kind in ("steps", "spline"):
        stored.require((points[1:] > points[:-1]).all() and (kind == "steps" or len(points) > 1), "points")
    else:
        counts = {"above": 1, "below": 1, "lookup": len(features[feature].levels) + 1}
        stored.require(len(points) == counts.get(kind, 0), "points")
    return Factor(kind, feature, tuple(points.tolist()))


def _inference(stored: Stored, outputs: int, basis: Basis) -> Inference:
    fitted = stored.integers("fitted", None, below=basis.width)
    errors = stored.floats("errors", outputs, len(fitted), least=0, gaps=True)
    freedom = stored.number("freedom", 0) if stored.has("freedom") else None
    return Inference(fitted, errors, stored.floats("vifs", len(fitted), gaps=True), freedom)
