"""The stored shape of every clustering model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dbmine.clusters.space import Space
from dbmine.clusters.task import NOISE, Clustering
from dbmine.features.encoding import Encoded, Encoding
from dbmine.models.shape import Shape
from dbmine.models.stored import Stored
from dbmine.runtime import Array, Work

_ONE_THREAD = Work("predict", 1, 2**62)


@dataclass(frozen=True)
class Exemplars(Shape):
    kind = "exemplars"
    space: Space
    clustering: Clustering

    def outputs(self, rows: Encoded) -> Array:
        labels, distances = self.clustering.place(self.space.points(rows.raw, _ONE_THREAD), _ONE_THREAD)
        return np.column_stack([np.where(labels == NOISE, np.nan, labels), distances])

    def fields(self) -> dict[str, Any]:
        own = {name: getattr(self.clustering, name) for name in ("clusters", "reach", "cells")}
        return {**self.space.fields(), "points": self.clustering.exemplars.stored(), **own}

    @classmethod
    def load(cls, stored: Stored, encoding: Encoding, classes: int) -> Self:
        space = Space.load(stored, encoding)
        points = space.load_points(stored, "points")
        clusters = stored.integers("clusters", len(points), least=NOISE, below=max(len(points), 1))
        reach = stored.number("reach", 0) if stored.has("reach") else None
        cells = stored.floats("cells", 2, space.width) if stored.has("cells") else None
        stored.require(cells is None or (space.distance.is_plain and (cells[1] > 0).all()), "cells")
        return cls(space, Clustering(points, clusters, None, reach, cells))
