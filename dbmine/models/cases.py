"""k nearest neighbours: the model is its training rows."""

import sys
import threading
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self, cast, get_args

import numpy as np

from dbmine.features.encoding import Encoded, Encoding
from dbmine.features.neighbours import Nearest, Neighbours
from dbmine.features.points import Points
from dbmine.models.shape import Shape, Training
from dbmine.models.stored import Stored
from dbmine.runtime import Array, InputError, Range, Work

Metric = Literal["euclidean", "gower"]
Voting = Literal["uniform", "distance"]

MAX_VALUES = 30_000_000
MAX_NEIGHBOURS = 10_000

_GOWER_RANGE = 4  # in standard deviations, which one outlier does not stretch as it would the true range
_MOST_EUCLIDEAN_LEVELS = 200  # each is a column there
_TRIED_ROWS = 2000
_TRIED_COUNTS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 45, 70, 100)


@dataclass(frozen=True)
class Cases(Shape):
    kind = "cases"
    monitored_rows = 2000
    encoding: Encoding
    cases: Array  # encoded rows
    targets: Array
    weights: Array | None
    classes: int
    k: int
    metric: Metric
    voting: Voting
    _index: list[Neighbours] = field(default_factory=list)  # made on first use
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def outputs(self, rows: Encoded) -> Array:
        return self.answers(self.nearest(rows.matrix, self.k, Work("predict", 1, sys.maxsize)))

    def nearest(self, matrix: Array, k: int, work: Work) -> Nearest:
        is_gower = self.metric == "gower"
        with self._lock:
            if not self._index:
                shares = np.ones(self.cases.shape[1]) if is_gower else None
                self._index.append(Neighbours(self._placed(self.cases), work, shares))
        return self._index[0].nearest(self._placed(matrix), k, work)

    def answers(self, nearest: Nearest) -> Array:
        votes = np.ones(nearest.cases.shape) if self.weights is None else self.weights[nearest.cases]
        if self.voting == "distance":
            distances = nearest.distances  # over the least, so that cases at no distance share the whole vote
            votes *= np.divide(distances[:, :1], distances, out=np.ones_like(distances), where=distances > 0)
        votes /= votes.sum(axis=1, keepdims=True)
        targets = self.targets[nearest.cases]
        if not self.classes:
            return np.asarray((votes * targets).sum(axis=1, keepdims=True))
        cells = targets + self.classes * np.arange(len(votes))[:, None]
        return np.bincount(cells.ravel(), votes.ravel(), len(votes) * self.classes).reshape(-1, self.classes)

    def _placed(self, matrix: Array) -> Array:
        points = Points(self.encoding)
        if self.metric == "euclidean":
            return points.of_matrix(matrix)
        features = self.encoding.features
        origins = np.array([0 if each.is_category else each.mean for each in features])
        ranges = np.array([1 if each.is_category else _GOWER_RANGE * each.scale for each in features])
        with np.errstate(over="ignore"):
            return np.where(np.isfinite(matrix), np.clip((matrix - origins) / ranges, -1e9, 1e9), np.nan)

    def fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("k", "metric", "voting", "targets", "weights", "cases")}

    @classmethod
    def load(cls, stored: Stored, encoding: Encoding, classes: int) -> Self:
        cases = stored.floats("cases", None, len(encoding.features), gaps=True)
        stored.require(cases.size, "cases")
        for column, feature in zip(cases.T, encoding.features, strict=True):
            if feature.is_category:
                stored.require(np.isin(column[~np.isnan(column)], np.arange(len(feature.levels))).all(), "cases")
        count = len(cases)
        targets = stored.integers("targets", count, below=classes) if classes else stored.floats("targets", count)
        weights = stored.floats("weights", count, least=5e-324) if stored.has("weights") else None
        k, metric = int(stored.number("k", 1, MAX_NEIGHBOURS + 1)), stored.text("metric", get_args(Metric))
        voting = stored.text("voting", get_args(Voting))
        return cls(encoding, cases, targets, weights, classes, k, cast(Metric, metric), cast(Voting, voting))


def knn(
    training: Training,
    *,
    n_neighbors: Annotated[
        int | None, Range(1, MAX_NEIGHBOURS), "How many cases vote; by default what does best, leaving one out."
    ] = None,
    weights: Annotated[Voting, "Equal votes, or votes that fall as 1 / distance."] = "uniform",
    metric: Annotated[
        Metric | None, "The distance; by default 'euclidean', or 'gower' if the categories have over 200 levels in all."
    ] = None,
) -> Shape:
    """k nearest neighbours. The model holds every training row, and answers with the class shares or the mean of the
    nearest ones, found exactly. Numbers are standardised first."""
    features, work = training.encoding.features, training.work
    if len(training) * len(features) > MAX_VALUES:
        raise InputError(
            f"'knn' stores every row, and takes up to {MAX_VALUES:,} rows times features. Use 'boosting' or 'rbf'"
        )
    levels = sum(len(each.levels) for each in features if each.is_category)
    metric = metric or ("gower" if levels > _MOST_EUCLIDEAN_LEVELS else "euclidean")
    width = Points(training.encoding).width if metric == "euclidean" else len(features)
    work.need(len(training) * (32 * width + 64 * len(features)), "set params.metric to 'gower'")
    matrix = training.rows.matrix
    known = training.encoding, np.where(np.isfinite(matrix), matrix, np.nan), np.ascontiguousarray(training.target)
    cases = Cases(*known, training.weights, training.classes, n_neighbors or 1, metric, weights)
    return cases if n_neighbors else replace(cases, k=_best_count(cases, training))


def _best_count(cases: Cases, training: Training) -> int:
    """The least squared error on a sample of the rows, each judged by the others."""
    tried = np.arange(min(len(training), _TRIED_ROWS))
    found = cases.nearest(cases.cases[tried], _TRIED_COUNTS[-1] + 1, training.work)
    order = np.argsort(found.cases == tried[:, None], axis=1, kind="stable")[:, :-1]
    others, distances = np.take_along_axis(found.cases, order, 1), np.take_along_axis(found.distances, order, 1)
    wanted = np.eye(training.classes)[training.target[tried]] if training.classes else training.target[tried, None]
    shares = training.weights_or_ones[tried] / training.weights_or_ones[tried].sum()

    def error(k: int) -> float:
        answers = cases.answers(Nearest(others[:, :k], distances[:, :k]))
        return float(shares @ ((answers - wanted) ** 2).sum(axis=1))

    return min((k for k in _TRIED_COUNTS if 2 * k <= len(training)), key=error)
