"""What an algorithm gets, and the plain parameters that it gives back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from dbmine.features.encoding import Encoded, Encoding
from dbmine.features.shuffling import generator
from dbmine.models.stored import Stored
from dbmine.runtime import Array, Work

SHAPES = {
    "constant": "dbmine.models.constant:Constant",
    # Trees
    "trees": "dbmine.models.trees.shape:Trees",
    # Linear terms
    "terms": "dbmine.models.terms.shape:Terms",
    # Cases, kernels, layers and rules
    "cases": "dbmine.models.cases:Cases",
    "kernels": "dbmine.models.kernels.shape:Kernels",
    "layers": "dbmine.models.layers:Layers",
    "rules": "dbmine.models.rules.shape:RuleList",
    # Clusters
    "exemplars": "dbmine.clusters.exemplars:Exemplars",
}
"""Each shape's `kind`, and its class. A stored model can name nothing else."""


@dataclass(frozen=True)
class Training:
    """At least one row and one feature. Each class has a row, and a regression target is finite and varies."""

    rows: Encoded
    target: Array  # int32 classes from 0, or float64
    classes: int  # at least 2, or 0 for regression
    weights: Array | None  # all above 0
    keys: Array  # a random uint64 for each row, the same whatever order the rows arrived in
    seed: int
    work: Work

    def __len__(self) -> int:
        return len(self.target)

    @property
    def encoding(self) -> Encoding:
        return self.rows.encoding

    @property
    def weights_or_ones(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    def random(self, *path: int) -> np.random.Generator:
        return generator(self.seed, *path)

    def take(self, rows: Array) -> "Training":
        """Some of the rows, which may lack a class."""
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, rows=self.rows.take(rows), target=self.target[rows], weights=weights, keys=self.keys[rows])


@dataclass(frozen=True)
class Rule:
    """A row of `model_rules`. The prediction is a class's place among the shape's outputs, or a value."""

    condition: str
    prediction: float
    rows: float
    confidence: float  # NaN for regression


class Shape(ABC):
    """Parameters that map encoded rows to `outputs`: a probability for each class, or one value for regression."""

    kind: ClassVar[str]
    monitored_rows: ClassVar[int | None] = None  # the most training rows to score for `drift`, if scoring is slow

    @abstractmethod
    def outputs(self, rows: Encoded) -> Array:
        """A float64 row for each row. Gets a few thousand at a time, from several threads at once."""

    @abstractmethod
    def fields(self) -> dict[str, Any]:
        """What is stored: JSON values and C-ordered NumPy arrays."""

    @classmethod
    @abstractmethod
    def load(cls, stored: Stored, encoding: Encoding, classes: int) -> Self:
        """Check every size and index, so that no kernel can read out of bounds or loop for ever."""

    def sql(self, encoding: Encoding) -> str | None:
        """An expression for one row's outputs as a DOUBLE[], if there is one. See features/sql.py."""
        return None

    def rules(self, encoding: Encoding) -> list[Rule] | None:
        """The model as SQL predicates, if it is one tree or a list of rules."""
        return None
