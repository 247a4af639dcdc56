"""The model that ignores every feature."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dbmine.features import sql
from dbmine.features.encoding import Encoded, Encoding
from dbmine.models.shape import Shape, Training
from dbmine.models.stored import Stored
from dbmine.runtime import Array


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
    weights = training.weights_or_ones
    if training.classes:
        return Constant(np.bincount(training.target, weights, training.classes) / weights.sum())
    return Constant(np.array([np.average(training.target, weights=weights)]))
