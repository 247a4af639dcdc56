"""Multivariate adaptive regression splines (Friedman, 1991)."""

from typing import Annotated

import numpy as np
from scipy.sparse import diags_array

from dbmine.models.shape import Shape, Training
from dbmine.models.terms.algebra import independent, inverse, solve
from dbmine.models.terms.basis import MAX_FACTORS, Basis
from dbmine.models.terms.hinges import ForwardPass
from dbmine.models.terms.knots import SAMPLE_ROWS
from dbmine.models.terms.likelihood import converged, descend, is_narrow, level_weights, newton, warm_start
from dbmine.models.terms.shape import Terms
from dbmine.models.terms.sweep import Sweep, sample_of
from dbmine.runtime import Array, Range
from dbmine.runtime.blas import one_blas_thread

_SEARCHED_NUMBERS = 10_000_000
_RIDGE = 0.02  # keeps log odds finite where hinges separate the classes


@one_blas_thread()
def mars(
    training: Training,
    *,
    max_degree: Annotated[int, Range(1, MAX_FACTORS), "The most hinges in a term. Above 1, features interact."] = 1,
    max_terms: Annotated[int, Range(2, 500), "The most terms before pruning, with the intercept."] = 61,
    penalty: Annotated[
        float | None, Range(0), "What a knot costs in pruning, in degrees of freedom: 2, or 3 if features interact."
    ] = None,
) -> Shape:
    """Multivariate adaptive regression splines. It adds the hinges max(0, x - t) and max(0, t - x), or the set of
    levels, that help most, then prunes terms by generalised cross-validation. For classes, logistic regression weighs
    the terms that are left.
    """
    features = training.encoding.features
    sample = sample_of(training, min(SAMPLE_ROWS, _SEARCHED_NUMBERS // (len(features) + training.classes)))
    training.work.need(16 * len(sample) * (len(features) + training.classes + 2 * max_terms))
    grown = Sweep(training, Basis(features, ForwardPass(sample, max_degree).terms(min(max_terms, len(sample)) - 1)))
    origin = 0.0 if training.classes else level_weights(grown)[0, 0]
    sums, gram = grown.moments(origin=origin)
    squares = grown.total_weight if training.classes else grown.squares(origin)
    knot_cost = (2.0 if max_degree == 1 else 3.0) if penalty is None else penalty
    kept = _prune(grown, gram, sums, squares, knot_cost)
    basis = Basis(features, [grown.basis.terms[column] for column in kept])
    if training.classes:
        return Terms(basis, _log_odds(Sweep(training, basis)), True)
    weights = solve(gram[np.ix_(kept, kept)], sums[0, kept]) + origin * (kept == 0)
    return Terms(basis, weights[None], False)


def _prune(sweep: Sweep, gram: Array, sums: Array, squares: float, knot_cost: float) -> Array:
    """Drop the least useful term again and again, and keep the set with the best GCV."""
    columns, rows = independent(gram, np.arange(sweep.width), sweep.work), len(sweep.training)
    best, least = columns[:1], np.inf
    while len(columns):
        sweep.work.check()
        inverted = inverse(gram[np.ix_(columns, columns)])
        weights = sums[:, columns] @ inverted
        residual = max(squares - np.sum(weights * sums[:, columns]), 1e-12 * squares)
        spare = rows - len(columns) - knot_cost * (len(columns) - 1) / 2
        if spare > 0 and residual / spare**2 <= least:
            best, least = columns, residual / spare**2
        losses = np.round((weights**2).sum(axis=0) / np.diag(inverted) / squares, 13)
        columns = np.delete(columns, 1 + losses[1:].argmin()) if len(columns) > 1 else columns[:0]
    return best


def _log_odds(sweep: Sweep) -> Array:
    columns = np.arange(sweep.width)
    penalty = diags_array(_RIDGE * (columns > 0))
    if not is_narrow(sweep):
        return descend(sweep, penalty, roughly=True)
    start = warm_start(sweep, columns, penalty.toarray())
    return converged(newton(sweep, columns, penalty.toarray(), start, roughly=True)).weights
