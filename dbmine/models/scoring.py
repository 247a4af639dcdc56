"""Scoring a stream of rows with the models of one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from dbmine.features.raw import RawTable
from dbmine.features.vectors import VectorLayout
from dbmine.models.model import Model, likeliest
from dbmine.runtime import Array, InputError


@dataclass(frozen=True)
class Scorer:
    """`labels` has, for each model, the place of each of its classes among those of all the models."""

    models: Sequence[Model]
    labels: Sequence[Array]
    label_count: int
    layout: VectorLayout
    threshold: float | None
    worth: Array | None  # of each prediction (a column) for each actual label (a row)

    def __call__(self, count: int, vectors: list[Any]) -> tuple[Array, Array, Array]:
        """Takes each row's model, or -1, and the layout's vectors. Gives the prediction, score and probabilities."""
        numbers, raw = vectors[0].to_numpy(), self.layout.read(count, vectors[1:])
        if len(self.models) == 1 and numbers.tobytes() == bytes(numbers.nbytes):  # without letting go of the GIL
            return self._score(0, raw)
        first, second, rest = np.full(count, np.nan), np.zeros(count), np.zeros((count, self.label_count))
        for start, end in pairwise([0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist(), count]):
            if numbers[start] >= 0:
                rows = slice(start, end)
                first[rows], second[rows], rest[rows] = self._score(numbers[start], raw.take(rows))
        return first, second, rest

    def _score(self, number: int, raw: RawTable) -> tuple[Array, Array, Array]:
        model, labels = self.models[number], self.labels[number]
        outputs = probabilities = model.outputs(raw)
        if not model.classes:
            return outputs[:, 0], outputs[:, -1], np.zeros((len(raw), self.label_count))
        if labels.tolist() != list(range(self.label_count)):
            probabilities = np.zeros((len(raw), self.label_count))
            probabilities[:, labels] = outputs
        if self.worth is None:
            chosen = model.choices(outputs, self.threshold)
            predictions = labels[chosen]
        else:
            predictions = likeliest(probabilities @ self.worth)
        if model.positive is not None:
            return predictions.astype(np.float64), model.scores(outputs), probabilities
        return predictions.astype(np.float64), probabilities[np.arange(len(raw)), predictions], probabilities


def check_threshold(positive: str | None, threshold: float | None) -> None:
    if threshold is not None and positive is None:
        raise InputError("threshold needs a classifier of two classes, or one trained with a positive class")


def worth_matrix(actual: Array, predicted: Array, values: Array, size: int) -> Array:
    """What each prediction is worth. A pair that is not listed is worth 0."""
    if min(actual.min(initial=0), predicted.min(initial=0)) < 0:
        raise InputError("costs names a class that the model does not have. Check its actual and predicted columns")
    if not np.isfinite(values).all() or len(np.unique(actual.astype(np.int64) * size + predicted)) < len(values):
        raise InputError("costs must have one finite value for each pair of actual and predicted that it lists")
    worth = np.zeros((size, size))
    worth[actual, predicted] = values
    right = np.diag(worth)[:, None]
    if (worth >= right).all():
        raise InputError(
            "in costs no wrong answer is worth less than the right one. Give each cost as a negative value"
        )
    return worth
