"""Naive Bayes, whose log odds are a sum of one term for each feature."""

from typing import Annotated, Literal

import numpy as np

from dbmine.models.shape import Shape, Training
from dbmine.models.terms.basis import Basis, Factor, Term
from dbmine.models.terms.knots import SAMPLE_ROWS, cuts_of
from dbmine.models.terms.shape import Terms
from dbmine.models.terms.sweep import Sweep, sample_of
from dbmine.runtime import Array, Range
from dbmine.runtime.blas import one_blas_thread

_LEAST_VARIANCE = 1e-9


@one_blas_thread()
def naive_bayes(
    training: Training,
    *,
    alpha: Annotated[float, Range(above=0), "What is added to the count of each level, bin and word."] = 1.0,
    numbers: Annotated[
        Literal["bins", "gaussian"], "Count a number in bins of about equal size, or fit a bell curve to each class."
    ] = "bins",
    max_bins: Annotated[
        int | None, Range(2, 1000), "The most bins for a number; by default the cube root of the rows, up to 64."
    ] = None,
) -> Shape:
    """Bayes' rule, as if the features were independent within each class. Words are multinomial counts.

    A missing number, an unseen level and an unseen word are no evidence.
    """
    features, sample = training.encoding.features, sample_of(training, SAMPLE_ROWS)
    bins = max_bins or int(np.clip(round(len(training) ** (1 / 3)), 3, 64))

    def terms_of(at: int) -> list[Term]:
        if features[at].is_category:
            return [(Factor("levels", at),)]
        if numbers == "gaussian":
            return [(Factor("steps", at),), (Factor("number", at),), (Factor("number", at),) * 2]
        return [(Factor("steps", at, tuple(cuts_of(features[at], sample.rows.column(at), bins).tolist())),)]

    groups = training.work.map(terms_of, range(len(features)))
    basis = Basis(features, [term for group in groups for term in group])
    sums, _ = Sweep(training, basis).moments(gram=False)
    logs = np.zeros_like(sums)
    logs[:, 0] = np.log(sums[:, 0])
    for group in groups:
        if len(group) == 1:
            known = basis.columns[group[0]][:-1]
            logs[:, known] = _log_shares(sums[:, known] + alpha)
        else:
            columns = [basis.columns[term].flat[0] for term in group]
            logs[:, columns] = _log_bell(*sums[:, columns].T)
    if training.encoding.bags:
        logs[:, basis.width :] = _log_shares(sums[:, basis.width :] + alpha)
    return Terms(basis, logs[1:] - logs[0], True)


def _log_shares(counts: Array) -> Array:
    return np.asarray(np.log(counts) - np.log(np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)))


def _log_bell(counts: Array, sums: Array, squares: Array) -> Array:
    """Each class's log density as the weights of 1, x and x squared. A constant one takes the pooled variance."""
    means = sums / np.maximum(counts, 1e-300)
    scatters = np.maximum(squares - means * sums, 0)
    pooled = scatters.sum() / max(counts.sum(), 1) + _LEAST_VARIANCE
    variances = np.where(scatters > _LEAST_VARIANCE * counts, scatters / np.maximum(counts, 1e-300), pooled)
    return np.column_stack([-(np.log(variances) + means**2 / variances) / 2, means / variances, -0.5 / variances])
