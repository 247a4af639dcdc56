"""What a category needs beyond a column for each level: a reference, a penalty, and a weight for unseen levels."""

import numpy as np

from dbmine.models.terms.basis import Basis, Factor
from dbmine.models.terms.sweep import Sweep
from dbmine.runtime import Array


def without_references(basis: Basis) -> Array:
    """The columns that involve no category's first level."""
    kept = [
        columns[tuple(slice(int(factor.kind == "levels"), None) for factor in term)].ravel()
        for term, columns in basis.columns.items()
    ]
    return np.concatenate(kept)


def level_shares(sweep: Sweep, feature: int) -> Array:
    """Of the training weight. The last is for the levels that were too rare to keep."""
    unseen, places = len(sweep.basis.features[feature].levels), sweep.training.rows.columns[feature]
    return np.bincount(np.fmin(places, unseen).astype(np.intp), sweep.weights, unseen + 1) / sweep.total_weight


def ridge_penalty(sweep: Sweep, sums: Array, chosen: Array | None = None) -> Array:
    """The sum of the squares of the `chosen` weights, or of all but the intercept.

    A level's weight counts from its category's average, by the columns' `sums`, so the reference level is not special.
    """
    chosen = np.arange(sweep.width) > 0 if chosen is None else chosen
    penalty = np.diag(chosen.astype(np.float64))
    for term, columns in sweep.basis.columns.items():
        if len(term) == 1 and term[0].kind == "levels":
            shares, own = sums[columns] / sweep.total_weight, chosen[columns]
            pulled = np.outer(own - own.sum() * shares / 2, shares)
            penalty[np.ix_(columns, columns)] -= pulled + pulled.T
    return penalty


def weigh_unseen(sweep: Sweep, weights: Array) -> Array:
    """Give an unseen level the average of its category's weights, unless rare levels have taught it better."""
    basis, weights = sweep.basis, np.array(weights, order="C")
    shares: dict[Factor, Array] = {}
    for term, columns in basis.columns.items():
        for axis, factor in enumerate(term):
            if factor.kind == "levels" and not basis.features[factor.feature].has_missing:
                shares[factor] = shares[factor] if factor in shares else level_shares(sweep, factor.feature)
                along = np.moveaxis(columns, axis, -1)
                weights[:, along[..., -1]] = weights[:, along] @ shares[factor]
    return weights
