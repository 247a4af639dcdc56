"""Passes over the training rows, a piece at a time and on all threads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dbmine.features.shuffling import rows_with_least
from dbmine.models.shape import Training
from dbmine.models.terms.basis import Basis
from dbmine.models.terms.kernels import add_scores, add_sums
from dbmine.models.terms.shape import word_amounts
from dbmine.runtime import Array

_PIECE_ROWS = 16_384
_PIECE_NUMBERS = 2**21
_PIECE_STEPS = 2**27  # so that a cancelled call ends soon
_LANES = 8
_MOST_WEIGHT = 1e8


@dataclass(frozen=True)
class Piece:
    target: Array
    weights: Array
    scores: Array  # a row for each output


Visit = Callable[[Piece], tuple[float, Array, Array]]
"""Gives a piece's loss, rows to multiply the design by, and rows of weights for Gram matrices."""


class Sweep:
    """Weights count rows. Very light or heavy ones are rescaled, so that a prior neither swamps them nor is lost."""

    def __init__(self, training: Training, basis: Basis, *, damps_words: bool = False) -> None:
        self.training, self.basis, self.work = training, basis, training.work
        self.width = basis.width + training.encoding.bag_width
        self.outputs = max(training.classes - 1, 1)
        mean = 1.0 if training.weights is None else float(training.weights.mean())
        self.weight_unit = min(mean, max(mean * len(training) / _MOST_WEIGHT, 1.0))
        self.weights = np.ones(len(training)) if training.weights is None else training.weights / self.weight_unit
        self.total_weight = float(self.weights.sum())
        self.least_ridge = 1e-12 * self.total_weight  # any less is lost in rounding
        self._columns = training.rows.columns
        self.words: Any = word_amounts(training.rows, damps_words) if training.encoding.bags else None

    def total(self, visit: Visit, sums: int, grams: int, weights: Array | None = None) -> tuple[float, Array, Array]:
        """Add up what `visit` gives: the loss, so many rows of sums, and so many Gram matrices, which omit words."""
        count, width, slots = len(self.training), self.basis.width, len(self.basis.layout.slots)
        size = sums * self.width + grams * width**2
        numbers, steps = len(self._columns) + sums + grams, slots * (1 + sums + grams * slots // 4)
        step = max(min(_PIECE_ROWS, _PIECE_NUMBERS // numbers, _PIECE_STEPS // steps), 256)
        starts = range(0, count, step)
        lanes = min(len(starts), _LANES if size < _PIECE_NUMBERS // _LANES else 2)
        self.work.need(8 * size * (lanes + 2), "use fewer features")
        weights = np.zeros((0, self.width)) if weights is None else np.ascontiguousarray(weights)

        def add_up(lane: int) -> tuple[float, Array, Array]:
            loss, own_sums, own_grams = 0.0, np.zeros((sums, self.width)), np.zeros((grams, width, width))
            values = np.empty((len(self._columns), step))
            for start in starts[lane::lanes]:
                self.work.check()
                rows = slice(start, min(start + step, count))
                values = values if rows.stop - start == step else np.empty((len(values), rows.stop - start))
                if self._columns:
                    np.concatenate([column[rows] for column in self._columns], out=values.reshape(-1))
                loss += self._add_piece(visit, rows, values, weights, own_sums, own_grams)
            return loss, own_sums, own_grams

        loss, all_sums, halves = (
            sum(own[1:], own[0]) for own in zip(*self.work.map(add_up, range(lanes)), strict=True)
        )
        whole = halves + halves.transpose(0, 2, 1)
        whole[:, np.arange(width), np.arange(width)] /= 2
        return loss, all_sums, whole

    def _add_piece(self, visit: Visit, rows: slice, values: Array, weights: Array, sums: Array, grams: Array) -> float:
        scores, words = np.zeros((len(weights), values.shape[1])), None if self.words is None else self.words[rows]
        if len(weights):
            add_scores(values, self.basis.layout, weights, scores)
            if words is not None:
                scores += weights[:, self.basis.width :] @ words.T
        loss, targets, row_weights = visit(Piece(self.training.target[rows], self.weights[rows], scores))
        add_sums(values, self.basis.layout, np.ascontiguousarray(targets), sums, np.array(row_weights), grams)
        if words is not None:
            sums[:, self.basis.width :] += targets @ words
        return loss

    def moments(self, *, gram: bool = True, origin: float = 0.0) -> tuple[Array, Array]:
        """Each column's sum in each class, or its product with the target less `origin`; and the Gram matrix."""
        classes = np.arange(self.training.classes)[:, None]

        def visit(piece: Piece) -> tuple[float, Array, Array]:
            targets = piece.target == classes if len(classes) else piece.target[None] - origin
            return 0.0, targets * piece.weights, piece.weights[None]

        _, sums, grams = self.total(visit, max(len(classes), 1), int(gram))
        return sums, grams[0] if gram else np.empty((0, 0))

    def squares(self, origin: float) -> float:
        """The target's sum of squares about `origin`, and never quite 0."""
        return max(float((self.training.target - origin) ** 2 @ self.weights), 1e-290)

    def sample(self, count: int) -> "Sweep":
        return Sweep(sample_of(self.training, count), self.basis)


def sample_of(training: Training, count: int) -> Training:
    """At most so many rows, the same whatever their order. They may lack a class."""
    return training if len(training) <= count else training.take(rows_with_least(training.keys, count))
