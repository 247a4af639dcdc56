"""Solving normal equations."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from dbmine.runtime import Array, InputError, Work
from dbmine.runtime.kernel import kernel

NO_CONVERGENCE = "the fit does not converge. Pass a stronger penalty in params, or fewer features"

_LEAST_NEW_SHARE = 1e-11  # of a column's sum of squares; any less may be rounding
_PANEL = 64
_LASSO_ROUNDS = 10_000
_LASSO_SWEEPS = 50


def independent(gram: Array, columns: Array, work: Work) -> Array:
    """Those of `columns` that are no combination of earlier ones: Cholesky's method, skipping empty pivots."""
    columns = columns[gram[columns, columns] > 0]
    lengths = np.sqrt(gram[columns, columns])
    factor = gram[np.ix_(columns, columns)] / lengths / lengths[:, None]
    for start in range(0, len(columns), _PANEL):
        work.check()
        end = min(start + _PANEL, len(columns))
        factor[start:end, start:] -= factor[:start, start:end].T @ factor[:start, start:]
        for at in range(start, end):
            row = factor[at, at:] - factor[start:at, at] @ factor[start:at, at:]
            factor[at, at:] = row / np.sqrt(row[0]) if row[0] > _LEAST_NEW_SHARE else 0.0
    return np.asarray(columns[np.diag(factor) > 0])


def solve(matrix: Array, sides: Array) -> Array:
    """For a positive definite matrix. Raises LinAlgError for any other."""
    return np.asarray(cho_solve(cho_factor(matrix, check_finite=False), sides, check_finite=False))


def inverse(matrix: Array) -> Array:
    return solve(matrix, np.eye(len(matrix)))


def lasso_step(curvature: Array, slopes: Array, start: Array, costs: Array, work: Work) -> Array:
    """The step s with the least s'Cs / 2 + slopes's + costs'|start + s|, by coordinate descent."""
    weights, slopes = start.copy(), slopes.copy()
    for _ in range(_LASSO_ROUNDS):
        work.check()
        if _descend(np.ascontiguousarray(curvature), slopes, weights, costs):
            return np.asarray(weights - start)
    raise InputError(NO_CONVERGENCE)


@kernel
def _descend(curvature: Array, slopes: Array, weights: Array, costs: Array) -> bool:
    for _ in range(_LASSO_SWEEPS):
        longest = 0.0
        for at in range(len(weights)):
            own = curvature[at]
            if own[at] > 0:
                pull = weights[at] * own[at] - slopes[at]
                change = np.sign(pull) * max(abs(pull) - costs[at], 0.0) / own[at] - weights[at]
                if change != 0:
                    weights[at] += change
                    longest = max(longest, change * change * own[at])
                    for other in range(len(weights)):
                        slopes[other] += change * own[other]
        if longest < 1e-16 * curvature[0, 0]:
            return True
    return False
