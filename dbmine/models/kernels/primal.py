"""A support vector machine on a fixed basis, by Keerthi and DeCoste's finite Newton method.

Each row wants its sum within bounds: at least +1, at most -1, or within epsilon of its value. The loss is the squared
distance from there. Given which rows are outside, that is ridge regression, so a step only has to add and take away
the rows that have crossed a bound since the last.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import brentq

from dbmine.models.kernels.moments import moments, sums
from dbmine.models.kernels.shape import Basis
from dbmine.runtime import Array, InputError, Work

_TOLERANCE = 1e-4  # of the objective
_MAX_STEPS = 200
_FIRST_ROWS = 16_384
_GROWTH = 8


@dataclass(frozen=True)
class Primal:
    basis: Basis
    penalty: Array  # the vectors' kernel values with each other, and zeros for the intercept
    points: Array
    work: Work

    def solve(self, low: Array, high: Array, costs: list[Array]) -> list[Array]:
        """The coefficients and the intercept for each of several `costs` of the rows, each starting from the last."""
        search = _Search(self, low, high)
        count, sizes = len(self.points), []
        while count > 2 * _FIRST_ROWS:  # the first rows' answer spares most steps over all of them
            count //= _GROWTH
            sizes.append(count)
        for size in reversed(sizes):
            search.run(costs[0][:size])
        return [search.run(each) for each in costs]


class _Search:
    def __init__(self, problem: Primal, low: Array, high: Array) -> None:
        self._problem, self._low, self._high = problem, low, high
        self._solution = np.zeros(len(problem.penalty))
        self._fitted = np.zeros(0)
        self._gram, self._products = np.zeros_like(problem.penalty), np.zeros(len(problem.penalty))
        self._counted_costs, self._counted_goals = np.zeros((2, len(low)))

    def run(self, costs: Array) -> Array:
        """Uses as many of the first rows as have a cost."""
        rows = slice(len(costs))
        low, high = self._low[rows], self._high[rows]
        if len(self._fitted) != len(costs):
            self._fitted = self._sums(self._solution, rows)
        objective = self._objective(costs, low, high)
        for _ in range(_MAX_STEPS):
            goals = np.clip(self._fitted, low, high)
            self._count(np.where(goals != self._fitted, costs, 0), goals)
            try:
                gradient, direction = self._newton()
            except np.linalg.LinAlgError:  # what is left after taking rows away is mostly rounding, so count afresh
                self._gram[:], self._products[:], self._counted_costs[:] = 0, 0, 0
                continue
            if -(direction @ gradient) <= _TOLERANCE * objective + 1e-12:
                return self._solution
            self._step(direction, self._sums(direction, rows), costs, low, high)
            objective, before = self._objective(costs, low, high), objective
            if before - objective <= 1e-2 * _TOLERANCE * objective:
                return self._solution
        raise InputError("'svm' did not converge. Lower params.c, or the kernel's degree")

    def _newton(self) -> tuple[Array, Array]:
        matrix = self._gram + self._problem.penalty
        gradient = matrix @ self._solution - self._products
        matrix[np.diag_indices_from(matrix)] += 1e-11 * np.abs(matrix.diagonal()) + 1e-12 * matrix.max()
        return gradient, -cho_solve(cho_factor(matrix), gradient)

    def _sums(self, solution: Array, rows: slice) -> Array:
        problem = self._problem
        return sums(problem.basis, problem.points[rows], solution[:, None], problem.work)[:, 0]

    def _objective(self, costs: Array, low: Array, high: Array) -> float:
        errors = self._fitted - np.clip(self._fitted, low, high)
        return float(costs @ errors**2 + self._solution @ self._problem.penalty @ self._solution)

    def _count(self, costs: Array, goals: Array) -> None:
        problem = self._problem
        old_costs, old_goals = self._counted_costs[: len(costs)], self._counted_goals[: len(costs)]
        has_changed = (costs != old_costs) | (goals != old_goals)
        for sign, weights, wanted in (-1, old_costs, old_goals), (1, costs, goals):
            if len(rows := np.flatnonzero(has_changed & (weights > 0))):
                found = moments(problem.basis, problem.points, rows, weights[rows], wanted[rows, None], problem.work)
                self._gram += sign * found[0]
                self._products += sign * found[1][:, 0]
        old_costs[:], old_goals[:] = costs, goals

    def _step(self, direction: Array, change: Array, costs: Array, low: Array, high: Array) -> None:
        """Go as far along the direction as the objective falls, and at most the whole way."""
        pull, weighted = self._problem.penalty @ direction, costs * change

        def slope(length: float) -> float:
            fitted = self._fitted + length * change
            return float(pull @ (self._solution + length * direction) + weighted @ (fitted - fitted.clip(low, high)))

        length = 1.0 if slope(1) <= 0 else brentq(slope, 0, 1, xtol=1e-9, rtol=1e-2) if slope(0) < 0 else 0.0
        self._solution, self._fitted = self._solution + length * direction, self._fitted + length * change
