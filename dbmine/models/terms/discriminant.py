"""Linear and quadratic discriminant analysis: a Gaussian for each class."""

from itertools import combinations_with_replacement
from typing import Annotated

import numpy as np

from dbmine.models.shape import Shape, Training
from dbmine.models.terms.algebra import independent, inverse, solve
from dbmine.models.terms.basis import Basis, main_effects
from dbmine.models.terms.levels import weigh_unseen, without_references
from dbmine.models.terms.likelihood import MAX_UNKNOWNS
from dbmine.models.terms.shape import Terms
from dbmine.models.terms.sweep import Sweep
from dbmine.runtime import Array, InputError, Range
from dbmine.runtime.blas import one_blas_thread

_ROWS_A_COLUMN = 3  # with fewer, a covariance matrix is mostly noise
_LEAST_VARIANCE = 1e-9
_LEVEL_VARIANCE = 0.1  # a level that a class seldom has would otherwise be a needle that outweighs all else
_MAX_QUADRATIC_FEATURES = 300
_MAX_QUADRATIC_WEIGHTS = 5_000_000


@one_blas_thread()
def lda(
    training: Training,
    *,
    shrinkage: Annotated[
        float | None,
        Range(0, 1),
        "How far the covariance is drawn to its diagonal; by default only with under three rows a column.",
    ] = None,
) -> Shape:
    """Linear discriminant analysis: each class is a Gaussian, and all share one covariance matrix."""
    sweep = Sweep(training, Basis(training.encoding.features, main_effects(training.encoding.features)))
    if sweep.width > MAX_UNKNOWNS:
        raise InputError(f"'lda' takes up to {MAX_UNKNOWNS:,} numbers and levels, not {sweep.width:,}. Use 'logistic'")
    sums, gram = sweep.moments()
    if shrinkage is None:
        is_enough = len(training) - training.classes >= _ROWS_A_COLUMN * (len(without_references(sweep.basis)) - 1)
        shrinkage = 0.0 if is_enough else sweep.width / (sweep.width + len(training))
    varying = np.flatnonzero(np.diag(gram) > 0)
    columns = (varying if shrinkage else independent(gram, without_references(sweep.basis), training.work))[1:]
    counts, means = sums[:, 0], sums[:, columns] / sums[:, :1]
    scatter = gram[np.ix_(columns, columns)] - means.T @ sums[:, columns]
    covariance = scatter / max(sweep.total_weight - training.classes, 1)
    floor = _LEAST_VARIANCE + shrinkage / len(training)
    covariance = (1 - shrinkage) * covariance + np.diag(shrinkage * np.diag(covariance) + floor)
    scores = np.zeros_like(sums)
    if len(columns):
        scores[:, columns] = solve(covariance, means.T).T
    scores[:, 0] = np.log(counts) - (scores[:, columns] * means).sum(axis=1) / 2
    return Terms(sweep.basis, weigh_unseen(sweep, scores[1:] - scores[0]), True)


@one_blas_thread()
def qda(
    training: Training,
    *,
    reg_param: Annotated[
        float, Range(0, 1), "How far each covariance of the standardised features is drawn to the identity matrix."
    ] = 0.0,
) -> Shape:
    """Quadratic discriminant analysis: each class is a Gaussian with a covariance matrix of its own.

    A class with under three rows a column borrows from the variances of all classes, and so does a class that
    never varies in some direction.
    """
    features = training.encoding.features
    plain = Basis(features, singles := main_effects(features))
    if len(features) > _MAX_QUADRATIC_FEATURES or plain.width**2 / 2 * training.classes > _MAX_QUADRATIC_WEIGHTS:
        raise InputError(
            f"'qda' takes up to {_MAX_QUADRATIC_FEATURES} features and {_MAX_QUADRATIC_WEIGHTS:,} weights, one for "
            "each class and pair of numbers or levels. Use fewer features, or 'lda'"
        )
    pairs = [
        (one, other) for one, other in combinations_with_replacement(singles, 2) if one != other or one[0].is_dense
    ]
    sweep = Sweep(training, Basis(features, [*singles, *(one + other for one, other in pairs)]))
    is_level = np.repeat([each.is_category for each in features], np.diff(plain.starts)[1:])
    forms = _quadratic_forms(_class_grams(sweep, plain), is_level, reg_param)
    forms = forms[1:] - forms[0]
    weights = np.zeros((len(forms), sweep.width))
    weights[:, : plain.width] = 2 * forms[:, 0] + np.diagonal(forms, 0, 1, 2) * np.append(-1, is_level)
    spans = {term: slice(columns.flat[0], columns.flat[-1] + 1) for term, columns in plain.columns.items()}
    for one, other in pairs:
        weights[:, sweep.basis.columns[one + other]] = forms[:, spans[one], spans[other]] * (1 + (one != other))
    return Terms(sweep.basis, weigh_unseen(sweep, weights), True)


def _class_grams(sweep: Sweep, basis: Basis) -> Array:
    def gram_of(label: int) -> Array:
        own = Sweep(sweep.training.take(np.flatnonzero(sweep.training.target == label)), basis)
        [gram] = own.total(lambda piece: (0.0, piece.scores, piece.weights[None]), 0, 1)[2]
        return np.asarray(gram * own.weight_unit / sweep.weight_unit)

    sweep.work.need(8 * len(sweep.training) * len(basis.features))
    return np.array(sweep.work.map(gram_of, range(sweep.training.classes)))


def _quadratic_forms(grams: Array, is_level: Array, regularity: float) -> Array:
    """For each class the matrix A that makes its log prior and density x'Ax, where x is 1 and then the columns."""
    counts, width = grams[:, 0, 0], len(is_level)
    means = grams[:, 0, 1:] / counts[:, None]
    scatters = grams[:, 1:, 1:] - means[:, :, None] * grams[:, None, 0, 1:]
    pooled = scatters.sum(axis=0) / counts.sum()
    variances = np.diag(np.diag(pooled) + 0.01 / counts.sum())
    forms = np.empty_like(grams)
    for count, mean, scatter, form in zip(counts, means, scatters, forms, strict=True):
        borrowed = width if count <= _ROWS_A_COLUMN * width else 0
        covariance = (1 - regularity) * (scatter + borrowed * variances) / (max(count - 1, 0) + borrowed)
        covariance += np.diag(regularity + np.where(is_level, _LEVEL_VARIANCE, _LEAST_VARIANCE))
        spreads, directions = np.linalg.eigh(covariance)
        flat = directions[:, spreads < 10 * _LEAST_VARIANCE]  # here the class would be a needle too
        covariance += flat @ (flat.T @ pooled @ flat) @ flat.T
        centring = np.column_stack([-mean, np.eye(width)])
        form[:] = -centring.T @ inverse(covariance) @ centring / 2
        form[0, 0] += np.log(count) - np.linalg.slogdet(covariance)[1] / 2
    return forms
