"""The model that ignores every feature."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dbmine.features import sql
from dbmine.features.encoding import Encoded, Encoding
from dbmine.models.shape import Shape, Training
from dbmine.models.stored import Stored
from dbmine.runtime import Array
from dbmine.runtime.disk import blocks


@dataclass(frozen=True)
class Constant(Shape):
    kind = "constant"
    values: Array

    def outputs(self, rows: Encoded) -> Array:
        return np.tile(self.values, (len(rows), 1))

    def fields(self) -> dict[str, Any]:
        return {"values": self.values}

    @classmethod
    def load(cls, stored: Stored, encoding: Encoding, classes: int) -> Self:
        return cls(stored.floats("values", classes or 1))

    def sql(self, encoding: Encoding) -> str:
        return f"[{', '.join(map(sql.double, self.values))}]"


def baseline(training: Training) -> Shape:
    """The share of each class, or the mean: what any model has to beat."""
    sums, total = np.zeros(training.classes or 1), 0.0
    for block in blocks(len(training)):
        target = training.target[block]
        weights = np.ones(len(target)) if training.weights is None else training.weights[block]
        sums += np.bincount(target, weights, training.classes) if training.classes else np.sum(target * weights)
        total += weights.sum()
    return Constant(sums / total)
