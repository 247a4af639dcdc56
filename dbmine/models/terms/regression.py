"""Linear and logistic regression."""

from typing import Annotated, Literal

import numpy as np
from scipy.sparse import diags_array

from dbmine.models.shape import Shape, Training
from dbmine.models.terms.algebra import independent, inverse, lasso_step, solve
from dbmine.models.terms.basis import MAX_FACTORS
from dbmine.models.terms.formula import basis_for
from dbmine.models.terms.levels import ridge_penalty, weigh_unseen, without_references
from dbmine.models.terms.likelihood import (
    MAX_UNKNOWNS,
    class_coupling,
    converged,
    derivatives,
    descend,
    is_narrow,
    level_weights,
    newton,
    warm_start,
)
from dbmine.models.terms.shape import Inference, Terms
from dbmine.models.terms.sweep import Sweep
from dbmine.models.terms.units import inference_of
from dbmine.runtime import Array, InputError, Range
from dbmine.runtime.blas import one_blas_thread

Degree = Annotated[int, Range(1, MAX_FACTORS), "The highest power of each number."]
Interactions = Annotated[
    bool | list[str], "Products to add, such as ['age * city', 'age * age'], or true for every pair of features."
]
Penalty = Annotated[Literal["ridge", "lasso"] | None, "A penalty on the weights of standardised numbers and of levels."]
Alpha = Annotated[
    float | None,
    Range(above=0),
    "Its strength, as in scikit-learn's Ridge and Lasso: 1 for ridge, and for lasso 0.01 of the target's standard "
    "deviation. On its own it asks for ridge.",
]

_SEPARATION_RIDGE = 10.0  # times columns over rows, since many rows earn a sharp boundary
_LEAST_DESCENT_RIDGE = 0.01  # the weaker it is, the more steps L-BFGS takes
_WORD_RIDGE = 0.03  # a text's words have a length of 1 together, so each is small


@one_blas_thread()
def linear(
    training: Training,
    *,
    degree: Degree = 1,
    interactions: Interactions = False,
    penalty: Penalty = None,
    alpha: Alpha = None,
) -> Shape:
    """Least squares, with standard errors, p-values and variance inflation factors in `coefficients`.

    A term that is a sum of earlier ones is left out. With as many terms as rows, or with words, it is ridge regression.
    """
    sweep = Sweep(training, basis_for(training.encoding.features, degree, interactions), damps_words=True)
    if not is_narrow(sweep):
        return _wide(sweep, penalty, alpha)
    weights = level_weights(sweep)
    [sums], gram = sweep.moments(origin=weights[0, 0])
    squares = sweep.squares(weights[0, 0])
    fitted, inference = independent(gram, without_references(sweep.basis), training.work), None
    if penalty == "lasso":
        spread = np.sqrt(squares / sweep.total_weight)
        costs = (alpha / spread if alpha else 0.01) * sweep.total_weight * (np.arange(sweep.width) > 0)
        weights += spread * lasso_step(gram, -sums / spread, np.zeros(sweep.width), costs, training.work)
    elif penalty or alpha or len(training) <= len(fitted) < np.count_nonzero(_usable(sweep, gram)):
        weights += solve(gram + np.diag(_ridges(sweep, alpha)), sums)
    else:
        inference = _least_squares(sweep, fitted, gram[np.ix_(fitted, fitted)], sums[fitted], squares, weights)
    return Terms(sweep.basis, weigh_unseen(sweep, weights), False, inference=inference)


def _least_squares(sweep: Sweep, fitted: Array, gram: Array, sums: Array, squares: float, weights: Array) -> Inference:
    """Adds the solution to `weights`."""
    inverted = inverse(gram)
    weights[0, fitted] += (step := inverted @ sums)
    residual = squares - step @ sums
    if residual < 1e-4 * squares or (np.diag(gram) * np.diag(inverted)).max() > 1e4:  # digits were lost: win them back
        loss, [slopes], _ = derivatives(sweep, weights)
        weights[0, fitted] -= (step := inverted @ slopes[fitted])
        residual = max(2 * loss - step @ slopes[fitted], 0.0)
    freedom = len(sweep.training) - len(fitted)
    variance = residual / freedom if freedom else np.nan
    return inference_of(sweep.basis, fitted, gram, inverted, variance * inverted, freedom)


@one_blas_thread()
def logistic(
    training: Training,
    *,
    degree: Degree = 1,
    interactions: Interactions = False,
    penalty: Penalty = None,
    alpha: Alpha = None,
) -> Shape:
    """Logistic regression by maximum likelihood, multinomial for more than two classes.

    Where that has no finite answer, as when a level holds one class only, a mild ridge penalty keeps the weights at
    fault finite. Words are always penalised.
    """
    sweep = Sweep(training, basis_for(training.encoding.features, degree, interactions), damps_words=True)
    if not is_narrow(sweep):
        if not (penalty or alpha) and sweep.words is None:
            alpha = max(_separation_ridge(sweep.width, len(training)), _LEAST_DESCENT_RIDGE)
        return _wide(sweep, penalty, alpha)
    sums, gram = sweep.moments()
    fitted = independent(gram, without_references(sweep.basis), training.work)
    if penalty or alpha or len(training) <= len(fitted):
        fitted, is_lasso = np.flatnonzero(np.diag(gram) > 0), penalty == "lasso"
        ridges = _ridges(sweep, 1e-8 if is_lasso else alpha)
        lasso = (alpha or 0.005) * sweep.total_weight * is_lasso
        fit = converged(newton(sweep, fitted, np.diag(ridges), level_weights(sweep), lasso))
        return Terms(sweep.basis, weigh_unseen(sweep, fit.weights), True)
    ridge = ridge_penalty(sweep, gram[0])
    start = warm_start(sweep, fitted, ridge)
    prior = ridge_penalty(sweep, gram[0], _lack_a_class(sweep, sums))
    if (found := newton(sweep, fitted, prior, start)) is None:
        prior += _separation_ridge(len(fitted), len(training)) * ridge
        found = newton(sweep, fitted, prior, start)
    fit, own = converged(found), np.ix_(fitted, fitted)
    covariance = inverse(fit.curvature + np.kron(class_coupling(sweep.outputs), prior[own])) / sweep.weight_unit
    inference = inference_of(sweep.basis, fitted, gram[own], inverse(gram[own]), covariance, None)
    return Terms(sweep.basis, weigh_unseen(sweep, fit.weights), True, inference=inference)


def _separation_ridge(columns: int, rows: int) -> float:
    return min(_SEPARATION_RIDGE * columns / rows, 1.0)


def _lack_a_class(sweep: Sweep, sums: Array) -> Array:
    """Which columns are levels that some class never has, and so would get an infinite weight."""
    is_level = np.zeros(sweep.width, bool)
    for term, columns in sweep.basis.columns.items():
        is_level[columns] = len(term) == 1 and term[0].kind == "levels"
    return np.asarray(is_level & (sums.min(axis=0) == 0) & (sums.max(axis=0) > 0))


def _usable(sweep: Sweep, gram: Array) -> Array:
    return np.asarray(np.diag(gram)[without_references(sweep.basis)] > 0)


def _ridges(sweep: Sweep, alpha: float | None) -> Array:
    ridges = np.full(sweep.width, max(alpha or 1.0, sweep.least_ridge))
    ridges[sweep.basis.width :] = alpha or (_WORD_RIDGE if sweep.training.classes else 1.0)
    ridges[0] = 0.0
    return ridges


def _wide(sweep: Sweep, penalty: str | None, alpha: float | None) -> Terms:
    if penalty == "lasso":
        raise InputError(f"lasso takes up to {MAX_UNKNOWNS:,} weights, and no text_features. Use ridge")
    weights = weigh_unseen(sweep, descend(sweep, diags_array(_ridges(sweep, alpha))))
    return Terms(sweep.basis, weights, sweep.training.classes > 0, damps_words=True)
