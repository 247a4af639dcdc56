"""Minimising a penalised loss: half the squared error for a number, and the log loss for classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dbmine.models.terms.algebra import NO_CONVERGENCE, lasso_step, solve
from dbmine.models.terms.kernels import probabilities
from dbmine.models.terms.sweep import Piece, Sweep
from dbmine.runtime import Array, InputError

MAX_UNKNOWNS = 4000
"""The most weights that are solved for exactly, by a matrix with a row and a column for each."""

_MAX_OUTPUTS = 50
_MAX_STEPS = 100
_LEAST_GAIN = 1e-11
_ROUGH_GAIN = 0.05
_NEAR_GAIN = 0.02  # for each row; this near the end, a rough fit keeps its curvature while that works
_MAX_DESCENT_STEPS = 5000
_WARM_ROWS = 25_000


@dataclass(frozen=True)
class Fit:
    weights: Array  # a row for each output
    curvature: Array  # of the loss alone, by output and then by fitted column


def is_narrow(sweep: Sweep) -> bool:
    """Whether Newton's method can be afforded."""
    return sweep.words is None and sweep.width * sweep.outputs <= MAX_UNKNOWNS and sweep.outputs <= _MAX_OUTPUTS


def class_coupling(outputs: int) -> Array:
    """Makes a penalty on log odds against the first class treat all classes alike."""
    return np.eye(outputs) - (outputs > 1) / (outputs + 1)


def level_weights(sweep: Sweep) -> Array:
    """The best weights that use the intercept alone."""
    weights, training = np.zeros((sweep.outputs, sweep.width)), sweep.training
    if training.classes:
        logs = np.log(np.bincount(training.target, sweep.weights, training.classes))
        weights[:, 0] = logs[1:] - logs[0]
    else:
        weights[0, 0] = training.target @ sweep.weights / sweep.total_weight
    return weights


def derivatives(sweep: Sweep, weights: Array, fitted: Array | None = None) -> tuple[float, Array, Array]:
    """The loss and its slopes; and, for classes, the curvature over the `fitted` columns."""
    outputs = sweep.outputs
    firsts, seconds = np.triu_indices(0 if fitted is None else outputs)

    def visit(piece: Piece) -> tuple[float, Array, Array]:
        if not sweep.training.classes:
            errors = piece.scores - piece.target
            return float(np.sum(errors**2 * piece.weights)) / 2, errors * piece.weights, errors[:0]
        shares = probabilities(piece.scores)
        own, later = shares.take(piece.target * shares.shape[1] + np.arange(shares.shape[1])), shares[1:]
        errors = (later - (piece.target == np.arange(1, outputs + 1)[:, None])) * piece.weights
        variances = later[firsts] * ((firsts == seconds)[:, None] - later[seconds]) * piece.weights
        return -float(np.sum(np.log(np.maximum(own, 1e-300)) * piece.weights)), errors, variances

    loss, slopes, grams = sweep.total(visit, outputs, len(firsts), weights)
    if fitted is None:
        return loss, slopes, grams
    curvature = np.empty((outputs, len(fitted), outputs, len(fitted)))
    for first, second, gram in zip(firsts, seconds, grams, strict=True):
        curvature[first, :, second] = curvature[second, :, first] = gram[np.ix_(fitted, fitted)]
    return loss, slopes, curvature.reshape(outputs * len(fitted), -1)


def newton(
    sweep: Sweep, fitted: Array, penalty: Array, start: Array, lasso: float = 0.0, *, roughly: bool = False
) -> Fit | None:
    """Fit classes, or give None if some weight runs off to infinity. The penalty is w'Pw / 2, and `lasso` times |w|.

    If it keeps all weights finite, they may be found `roughly`: to well within their standard errors.
    """
    penalty = np.kron(class_coupling(sweep.outputs), penalty[np.ix_(fitted, fitted)])
    costs, weights = np.tile(lasso * (fitted > 0), sweep.outputs), np.zeros_like(start)
    point, least = start[:, fitted].ravel(), np.inf
    step, gain, is_stale = np.zeros_like(point), np.inf, True
    for _ in range(_MAX_STEPS):
        weights[:, fitted] = (trial := point + step).reshape(sweep.outputs, -1)
        loss, slopes, found = derivatives(sweep, weights, fitted if is_stale else None)
        loss += trial @ penalty @ trial / 2 + costs @ np.abs(trial)
        if not loss <= least * (1 + 1e-10):
            step /= 2
            continue
        point, least, slopes = trial, loss, slopes[:, fitted].ravel() + penalty @ trial
        if is_stale:
            curvature, both = found, found + penalty
        try:
            step = lasso_step(both, slopes, point, costs, sweep.work) if lasso else -solve(both, slopes)
        except np.linalg.LinAlgError:
            return None
        gain, before = step @ both @ step, gain
        is_stale = not roughly or gain > min(before / 10, _NEAR_GAIN * sweep.total_weight)
        if (is_short := np.abs(step).max() < 1e-6 or (roughly and gain < _ROUGH_GAIN)) or gain < _LEAST_GAIN:
            last = weights.copy()
            weights[:, fitted] = (point + step).reshape(sweep.outputs, -1)
            return Fit(weights, curvature) if is_short or not _moves_rows(sweep, weights - last) else None
    return None


def _moves_rows(sweep: Sweep, step: Array) -> bool:
    """Where classes can be separated, each of Newton's steps adds about 1 to some row's log odds, for ever."""

    def visit(piece: Piece) -> tuple[float, Array, Array]:
        return float(np.abs(piece.scores).max() > 0.3), piece.scores[:0], piece.scores[:0]

    return sweep.total(visit, 0, 0, step)[0] > 0


def warm_start(sweep: Sweep, fitted: Array, penalty: Array) -> Array:
    """A fit to a sample, which saves passes over all rows. `penalty` must keep every weight finite."""
    start = level_weights(sweep)
    if len(sweep.training) < 4 * _WARM_ROWS or len(fitted) * sweep.outputs > _WARM_ROWS // 100:
        return start
    sample = sweep.sample(_WARM_ROWS)
    if np.bincount(sample.training.target, minlength=sweep.training.classes).min() < len(fitted):
        return start
    fit = newton(sample, fitted, penalty, start, roughly=True)
    return start if fit is None else fit.weights


def converged(fit: Fit | None) -> Fit:
    if fit is None:
        raise InputError(NO_CONVERGENCE)
    return fit


def descend(sweep: Sweep, penalty: Any, *, roughly: bool = False) -> Array:
    """Weights by L-BFGS, under a sparse penalty matrix. It needs no Gram matrix, so any width will do."""
    from scipy.optimize import minimize

    sweep.work.need(8 * 40 * sweep.outputs * sweep.width, "use fewer features")
    start, coupling = level_weights(sweep), class_coupling(sweep.outputs)
    spread = 1.0 if sweep.training.classes else np.sqrt(sweep.squares(start[0, 0]) / sweep.total_weight)
    sums = sweep.total(lambda piece: (0.0, piece.weights[None], piece.scores), 1, 0)[1][0]
    means, masses = np.append(0, sums[1:] / sweep.total_weight), np.abs(sums)
    masses[sweep.basis.layout.slots[: sweep.basis.layout.dense, 0]] = sweep.total_weight

    # The search is far shorter over centred columns of even curvature, with a row for the first class too.
    is_symmetric, variances = sweep.outputs > 1, np.ones((1, 1))
    if sweep.training.classes:
        shares = probabilities(start[:, :1].copy())[int(not is_symmetric) :]
        variances = shares * (1 - shares) / 2
    units = spread / np.sqrt(variances * masses + penalty.diagonal())

    def weights_at(point: Array) -> Array:
        moves = point.reshape(units.shape) * units
        moves[:, 0] -= moves @ means
        return np.asarray(start + (moves[1:] - moves[0] if is_symmetric else moves))

    def objective(point: Array) -> tuple[float, Array]:
        loss, slopes, _ = derivatives(sweep, weights := weights_at(point))
        pull = coupling @ weights @ penalty
        slopes += pull
        slopes -= slopes[:, :1] * means
        slopes = np.vstack([-slopes.sum(axis=0), slopes]) if is_symmetric else slopes
        return (loss + np.sum(pull * weights) / 2) / spread**2, (slopes * units).ravel() / spread**2

    options = {"maxiter": _MAX_DESCENT_STEPS, "ftol": 3e-6 if roughly else 1e-8, "gtol": 1e-4}
    found = minimize(objective, np.zeros(units.size), jac=True, method="L-BFGS-B", options=options)
    if found.nit >= _MAX_DESCENT_STEPS:
        raise InputError(NO_CONVERGENCE)
    return weights_at(found.x)
