"""The stored form of every tree and ensemble of trees."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self, cast

import numpy as np

from dbmine.features.encoding import Encoded, Encoding
from dbmine.models.shape import Rule, Shape
from dbmine.models.stored import Stored
from dbmine.models.trees.nodes import Nodes
from dbmine.models.trees.walking import Map, add_leaves, map_of
from dbmine.runtime import Array

Link = Literal["identity", "exp", "logistic", "softmax"]

_LARGEST = 1e290  # sums of values below this stay finite
_LARGEST_EXPONENT = 700.0


@dataclass(frozen=True)
class Trees(Shape):
    """The outputs are `link` of the weighted sum of the values of the leaves that a row reaches.

    Under 'logistic' the one sum is the log odds of the second class. Under 'softmax' a leaf has a value for each class,
    or else only one, and the trees take turns at the classes.
    """

    kind = "trees"
    nodes: Nodes
    values: Array  # a row for each leaf
    weights: Array  # for each tree
    classes: int
    link: Link = "identity"
    rows: Array | None = None  # the training weight in each leaf, which only a lone tree and spreading ones need
    _walk: list[tuple[Map, Array, Array]] = field(default_factory=list, repr=False, compare=False, init=False)

    @property
    def weighted_values(self) -> Array:
        return np.asarray(self.values * np.repeat(self.weights, self.nodes.sizes)[self.nodes.leaves, None])

    @property
    def turns(self) -> int:
        return self.classes if self.link == "softmax" and self.values.shape[1] == 1 else 1

    def outputs(self, rows: Encoded) -> Array:
        if not self._walk:
            columns = np.arange(len(self.weights)) % self.turns
            self._walk.append((map_of(self.nodes, rows.encoding, self.rows), self.weighted_values, columns))
        trees, values, columns = self._walk[0]
        sums = np.zeros((len(rows), self.turns * self.values.shape[1]))
        add_leaves(trees, self.nodes.roots, rows.matrix, values, columns, sums)
        if self.link == "identity":  # a mean of ones may round to more than one
            return np.minimum(sums, 1.0) if self.classes and (len(columns) > 1 or self.nodes.spreads) else sums
        if self.link == "exp":
            return np.exp(np.minimum(sums, _LARGEST_EXPONENT))
        if self.link == "logistic":
            return np.asarray(1 / (1 + np.exp(np.minimum(sums * [1.0, -1.0], _LARGEST_EXPONENT))))
        odds = np.exp(sums - sums.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    @property
    def is_one_tree(self) -> bool:
        return len(self.weights) == 1 and self.link == "identity" and self.rows is not None

    def fields(self) -> dict[str, Any]:
        own = {"values": np.ascontiguousarray(self.values), "weights": self.weights, "rows": self.rows}
        return {"link": self.link, **self.nodes.fields(), **own}

    @classmethod
    def load(cls, stored: Stored, encoding: Encoding, classes: int) -> Self:
        nodes = Nodes.load(stored, encoding)
        links = ("identity", "softmax", *["logistic"] * (classes == 2)) if classes else ("identity", "exp")
        link = cast(Link, stored.text("link", links))
        are_shares = classes > 0 and link == "identity"
        values = stored.floats("values", len(nodes.leaves), None)
        widths = (classes,) if are_shares else (1, classes) if link == "softmax" else (1,)
        stored.require(values.shape[1] in widths, "values")
        weights = stored.floats("weights", len(nodes.sizes), least=0)
        stored.require((np.abs(values) < _LARGEST).all(), "values")
        stored.require((weights <= 1).all() and (not are_shares or np.isclose(weights.sum(), 1)), "weights")
        stored.require(not are_shares or ((values >= 0).all() and np.allclose(values.sum(axis=1), 1)), "values")
        rows = stored.floats("rows", len(values), least=5e-324) if stored.has("rows") or nodes.spreads else None
        stored.require(rows is None or (rows < _LARGEST).all(), "rows")
        return cls(nodes, values, weights, classes, link, rows)

    def sql(self, encoding: Encoding) -> str:
        from dbmine.models.trees.exporting import outputs_sql

        return outputs_sql(self, encoding)

    def rules(self, encoding: Encoding) -> list[Rule] | None:
        from dbmine.models.trees.describing import leaf_rules

        return leaf_rules(self, encoding) if self.is_one_tree else None
