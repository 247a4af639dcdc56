"""What a sum of kernels is fitted to, and how it then becomes a value or a probability."""

import numpy as np
from scipy.optimize import minimize

from dbmine.features.points import Points
from dbmine.models.kernels.shape import Basis, Kernels, output_count, probabilities_of
from dbmine.models.shape import Training
from dbmine.runtime import Array

CALIBRATION_ROWS = 20_000
_LEAST_HELD_OUT_CLASS = 6  # a smaller class is scored by a model that saw it, since one that did not knows too little


class Targets:
    """Standardised values, or +1 and -1 for each class against the rest. Weights have a mean of 1."""

    def __init__(self, training: Training) -> None:
        self._training = training
        self.classes, self.columns = training.classes, output_count(training.classes)
        self.weights = training.weights_or_ones / training.weights_or_ones.mean()
        self._mean = np.average(training.target, weights=self.weights)
        self._scale = np.average((training.target - self._mean) ** 2, weights=self.weights) ** 0.5 or 1.0

    def column(self, index: int, rows: Array | slice = slice(None)) -> Array:
        target = self._training.target[rows]
        if not self.classes:
            return np.asarray((target - self._mean) / self._scale)
        return np.where(target == (index if self.classes > 2 else 1), 1.0, -1.0)

    def matrix(self, rows: Array | slice) -> Array:
        return np.column_stack([self.column(index, rows) for index in range(self.columns)])

    def folds(self, count: int) -> Array:
        """Each row's fold, with each class spread evenly; -1 for a row that is never held out."""
        target = self._training.target
        folds = np.empty(len(target), np.int64)
        folds[np.argsort(target, kind="stable")] = np.arange(len(target)) % count
        return np.where(self.may_be_held_out(), folds, -1)

    def may_be_held_out(self) -> Array:
        return np.asarray((np.bincount(self._training.target) >= _LEAST_HELD_OUT_CLASS)[self._training.target])

    def shape(self, basis: Basis, coefficients: Array, intercepts: Array, scores: Array) -> Kernels:
        """`scores` are the sums of the last rows, from models that did not see them. Only classes need them."""
        if self.classes:
            rows = slice(-len(scores), None)
            slope, shifts = _calibration(scores, self._training.target[rows], self.weights[rows], self.classes)
        else:
            slope, shifts = self._scale, self._mean
        points = Points(self._training.encoding)
        return Kernels(points, basis, coefficients * slope, intercepts * slope + shifts, self.classes)


def _calibration(scores: Array, target: Array, weights: Array, classes: int) -> tuple[float, Array]:
    """Platt's scaling, with one slope for all classes and a shift for each."""
    counts = np.bincount(target, minlength=classes)
    doubt = 1 / (counts[target] + 2)  # Platt's soft targets keep the slope finite where no score is wrong
    wanted = np.repeat((doubt / (classes - 1))[:, None], classes, axis=1)
    wanted[np.arange(len(target)), target] = 1 - doubt
    shares, spread = weights / weights.sum(), scores.std(axis=0).mean()
    spread = spread if spread > 1e-9 else np.inf  # scores that differ only by rounding get no slope
    centre = scores.mean(axis=0)
    scaled = (scores - centre) / spread

    def loss(guess: Array) -> tuple[float, Array]:
        probabilities = probabilities_of(guess[0] * scaled + guess[1:])
        errors = ((probabilities - wanted) * shares[:, None])[:, -scores.shape[1] :]
        value = -shares @ np.einsum("ij,ij->i", wanted, np.log(probabilities + 1e-15))
        return value, np.append(np.vdot(errors, scaled), errors.sum(axis=0))

    start, bounds = np.append(1.0, np.zeros(scores.shape[1])), [(0, None), *[(None, None)] * scores.shape[1]]
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return found[0] / spread, found[1:] - found[0] / spread * centre
