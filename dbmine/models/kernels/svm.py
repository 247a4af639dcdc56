"""Support vector machines: LIBSVM's on a small table, and on a Nyström basis for a large one."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np

from dbmine.models.kernels.moments import all_points, first_distinct, sums
from dbmine.models.kernels.primal import Primal
from dbmine.models.kernels.shape import MAX_DEGREE, Basis, KernelName
from dbmine.models.kernels.targets import CALIBRATION_ROWS, Targets
from dbmine.models.shape import Shape, Training
from dbmine.runtime import Array, InputError, Range, Work
from dbmine.runtime.blas import one_blas_thread

EXACT_ROWS = 4000
MAX_EXACT_ROWS = 20_000
MAX_ROWS_BY_CLASSES = 20_000_000

_FOLDS = 3
_FEWEST_SCORES = 12  # to calibrate on, even if the machine saw some of those rows
_MAX_ITERATIONS = 2_000_000

Fit = tuple[Array, Array]  # a column's coefficients and intercept, and the scores to calibrate on


@one_blas_thread()
def svm(
    training: Training,
    *,
    kernel: Annotated[KernelName, "The similarity of two rows."] = "rbf",
    c: Annotated[float, Range(above=0, most=1e6), "The cost of an error. Less gives a smoother model."] = 1.0,
    gamma: Annotated[
        float | None, Range(above=0, most=1e6), "The kernel's scale; by default 1 / the features' summed variance."
    ] = None,
    degree: Annotated[int, Range(1, MAX_DEGREE), "The power of a 'poly' kernel."] = 3,
    coef0: Annotated[float, Range(0, 1e6), "The constant of a 'poly' kernel."] = 1.0,
    epsilon: Annotated[float, Range(0), "Regression ignores errors up to this many standard deviations."] = 0.1,
    solver: Annotated[Literal["auto", "exact", "nystroem"], "'auto' is 'exact' up to 4,000 rows."] = "auto",
    n_components: Annotated[int, Range(1, 5000), "How many rows span the basis of 'nystroem'."] = 500,
) -> Shape:
    """A support vector machine for each class against the rest, with probabilities calibrated on held-out rows, or
    support vector regression. 'exact' is LIBSVM's solution. 'nystroem' fits every row under a squared loss, with the
    kernels of a random sample as its basis, so its time grows only in step with the rows."""
    targets, work = Targets(training), training.work
    is_exact = solver == "exact" or (solver == "auto" and len(training) <= EXACT_ROWS)
    if is_exact and len(training) > MAX_EXACT_ROWS:
        raise InputError(f"the 'exact' solver takes up to {MAX_EXACT_ROWS:,} rows. Set params.solver to 'nystroem'")
    if len(training) * targets.columns > MAX_ROWS_BY_CLASSES and targets.columns > 1:
        raise InputError(
            f"'svm' fits a machine for each class, and takes up to {MAX_ROWS_BY_CLASSES:,} rows times classes. "
            "Use 'mlp' or 'lda'"
        )
    points = all_points(training.rows, work)
    scale = 1.0 if kernel == "linear" else gamma or 1 / (points[:CALIBRATION_ROWS].var(axis=0).sum() or 1.0)
    axes = np.eye(points.shape[1] if kernel == "linear" else 0)
    vectors = points if is_exact else axes if kernel == "linear" else first_distinct(points, n_components)
    basis = Basis(kernel, vectors, np.full(len(vectors), scale), *((degree, coef0) if kernel == "poly" else ()))
    fit = (_exact if is_exact else _on_basis)(basis, points, targets, c, epsilon, work)

    def fit_column(index: int) -> Fit:
        work.progress(index, targets.columns, "classes")
        return fit(targets.column(index))

    solutions, scores = map(np.column_stack, zip(*work.map(fit_column, range(targets.columns)), strict=True))
    coefficients = solutions[:-1]
    if kernel == "linear":
        basis, coefficients = Basis(kernel, axes, np.ones(len(axes))), vectors.T @ coefficients
    support = np.flatnonzero(coefficients.any(axis=1))
    return targets.shape(basis.take(support), coefficients[support], solutions[-1], scores)


def _exact(basis: Basis, points: Array, targets: Targets, c: float, epsilon: float, work: Work) -> Callable[..., Fit]:
    from sklearn.svm import SVC, SVR

    class Machine(SVC if targets.classes else SVR):  # type: ignore[misc]
        def _warn_from_fit_status(self) -> None:
            if self.fit_status_:
                raise InputError("'svm' did not converge. Lower params.c, or set params.solver to 'nystroem'")

    work.need(20 * len(points) ** 2, "set params.solver to 'nystroem'")
    folds = targets.folds(_FOLDS) if targets.classes else np.full(len(points), -1)
    gram = basis.values(points)
    _check_size(gram)
    settings: dict[str, Any] = {} if targets.classes else {"epsilon": epsilon}

    def fit(goals: Array) -> Fit:
        def solve(fold: int) -> Array:
            rows = np.flatnonzero(folds != fold)
            machine = Machine(kernel="precomputed", C=c, max_iter=_MAX_ITERATIONS, **settings)
            machine.random_state = 0  # or it draws from the global generator of NumPy
            own = gram if len(rows) == len(gram) else gram[rows][:, rows].copy(order="C")
            machine.fit(own, goals[rows], targets.weights[rows])
            solution = np.append(np.zeros(len(gram)), machine.intercept_)
            solution[rows[machine.support_]] = machine.dual_coef_[0]
            return solution

        solutions = np.column_stack(work.map(solve, [_FOLDS, *range(folds.max() + 1)]))
        scores = gram @ solutions[:-1] + solutions[-1]
        return solutions[:, 0], scores[np.arange(len(gram)), folds + 1]

    return fit


def _on_basis(
    basis: Basis, points: Array, targets: Targets, c: float, epsilon: float, work: Work
) -> Callable[..., Fit]:
    work.need(points.nbytes + 8 * work.threads * (24 * len(basis) ** 2 + 16 * len(points)), "lower params.n_components")
    primal = Primal(basis, np.pad(basis.values(basis.vectors), (0, 1)), points, work)
    _check_size(primal.penalty)
    costs = [2 * c * targets.weights]
    held = min(len(points) // _FOLDS, CALIBRATION_ROWS) + 1
    if targets.classes:
        costs.insert(
            0, np.where(targets.may_be_held_out() & (np.arange(len(points)) >= len(points) - held), 0, costs[0])
        )

    def fit(goals: Array) -> Fit:
        if targets.classes:
            low, high = np.where(goals > 0, 1, -np.inf), np.where(goals > 0, np.inf, -1)
        else:
            low, high = goals - epsilon, goals + epsilon
        solutions = primal.solve(low, high, costs)
        return solutions[-1], sums(basis, points[-max(held, _FEWEST_SCORES) :], solutions[0][:, None], work)[:, 0]

    return fit


def _check_size(kernel_values: Array) -> None:
    if not kernel_values.diagonal().max() < 1e30:
        raise InputError("the kernel's values are too large to solve for. Lower params.gamma, degree or coef0")
