"""A trained model, and scoring rows with it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from dbmine.features.encoding import Encoded, Encoding
from dbmine.features.raw import RawTable
from dbmine.models.distributions import Distribution
from dbmine.models.shape import Shape
from dbmine.runtime import Array, Work

TIE = 1e-9
"""Probabilities this close are equal, so that the order of a sum never decides a class."""

_PIECE_ROWS = 4096


@dataclass(frozen=True)
class Part:
    """A model has one part unless it was combined. Its outputs are for those of the model's `classes` that it saw."""

    encoding: Encoding
    shape: Shape
    classes: tuple[int, ...] = ()
    weight: float = 1.0
    distributions: tuple[Distribution, ...] = ()  # of each feature in training


@dataclass(frozen=True)
class Model:
    """A clustering model's outputs are each row's cluster, or NaN for noise, and its distance."""

    algorithm: str
    task: Literal["classification", "regression", "clustering"]
    parts: tuple[Part, ...]
    rows: int
    target: str | None = None
    target_type: str = "DOUBLE"
    classes: tuple[str, ...] = ()  # as text, in their SQL order
    positive: str | None = None  # a group's model may never have seen it
    votes: bool = False
    params: dict[str, Any] = field(default_factory=dict)
    predictions: Distribution | None = None  # in training
    stream: dict[str, Any] | None = None  # what update_model goes on from; see streams/stream.py

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for part in self.parts for column in part.encoding.columns))

    def outputs(self, raw: RawTable) -> Array:
        """A probability for each class, or one value, for a few thousand rows."""
        first = self.parts[0]
        if len(self.parts) == 1 and len(first.classes) == len(self.classes) and not self.votes:
            return first.shape.outputs(Encoded(first.encoding, raw))
        sums = np.zeros((len(raw), len(self.classes) or 1))
        for part in self.parts:
            own = part.shape.outputs(Encoded(part.encoding, raw))
            sums[:, part.classes or [0]] += part.weight * (np.eye(own.shape[1])[likeliest(own)] if self.votes else own)
        return sums / sum(part.weight for part in self.parts)

    def all_outputs(self, raw: RawTable, work: Work) -> Array:
        """The same for any number of rows."""
        work.need(16 * len(raw) * max(len(self.classes), 1))
        starts = range(0, max(len(raw), 1), _PIECE_ROWS)
        return np.concatenate(work.map(lambda start: self.outputs(raw.take(slice(start, start + _PIECE_ROWS))), starts))

    def scores(self, probabilities: Array) -> Array:
        """The probability of the positive class if there is one, else of the likeliest."""
        if self.positive is None:
            return np.asarray(probabilities.max(axis=1))
        if self.positive not in self.classes:
            return np.zeros(len(probabilities))
        return probabilities[:, self.classes.index(self.positive)]

    @property
    def monitors_score(self) -> bool:
        """Whether `drift` follows the score, not the class. Some algorithms score their own rows like no others."""
        return self.positive is not None and self.algorithm not in ("forest", "bagging", "knn")

    def monitored(self, outputs: Array) -> Array:
        if self.monitors_score:
            return self.scores(outputs).round(9)
        return self.choices(outputs) if self.classes else outputs[:, 0]

    def choices(self, probabilities: Array, threshold: float | None = None) -> Array:
        """Each row's class. With a threshold, the positive one if its score reaches that, else the likeliest other."""
        if threshold is None or self.positive not in self.classes or len(self.classes) == 1:
            return likeliest(probabilities)
        positive = self.classes.index(self.positive)
        others = probabilities - 2.0 * (np.arange(len(self.classes)) == positive)
        return np.where(probabilities[:, positive] >= threshold, positive, likeliest(others))


def likeliest(values: Array) -> Array:
    """The first column of each row that ties with its greatest."""
    if values.shape[1] == 2:
        return (values[:, 0] < values[:, 1] - TIE).view(np.int8)
    return np.asarray(np.argmax(values >= values.max(axis=1, keepdims=True) - TIE, axis=1))
