"""The algorithms that `cluster` knows, and what `params` may say about them and about the distance."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, Literal

from dbmine.runtime import InputError, Range
from dbmine.runtime.arguments import as_struct, check_options

if TYPE_CHECKING:
    from dbmine.clusters.task import Clustering

AlgorithmName = Literal[
    "kmeans", "bisecting", "kmedoids", "hierarchical", "dbscan", "spectral", "grid", "som", "bfr", "cure", "grgpf"
]
Linkage = Literal["ward", "single", "complete", "average", "centroid", "medoid"]
Metric = Literal["euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "lcs", "jaccard"]
Given = dict[str, Any] | str | None


@dataclass(frozen=True)
class Algorithm:
    """A function of a `Task` and `k`, named like its module, whose keyword-only parameters are its `params`.

    One that `finds_k` may get None for it. One that `streams` holds only a sample, and reads the rest in batches.
    One that takes `any_order` saves sorting a large table. `instead` names what scales, for one that is quadratic.
    One that `spills` can work on points that wait on disk.
    """

    name: str
    any_metric: bool = False
    finds_k: bool = False
    streams: bool = False
    any_order: bool = False
    spills: bool = False
    instead: str | None = None

    @property
    def run(self) -> Callable[..., "Clustering"]:
        return resolve_name(f"dbmine.clusters.{self.name}:{self.name}")  # type: ignore[no-any-return]


ALGORITHMS = {
    each.name: each
    for each in (
        Algorithm("kmeans", any_order=True, spills=True),
        Algorithm("bisecting", any_order=True),
        Algorithm("kmedoids", any_metric=True, instead="'kmeans', or 'grgpf' for another metric"),
        Algorithm("hierarchical", any_metric=True, instead="'cure' or 'bisecting', or 'grgpf' for another metric"),
        Algorithm("dbscan", any_metric=True, finds_k=True, any_order=True),
        Algorithm("spectral", any_metric=True, instead="'dbscan', 'cure' or 'kmeans'"),
        Algorithm("grid", finds_k=True, any_order=True),
        Algorithm("som", any_order=True),
        Algorithm("bfr", streams=True),
        Algorithm("cure", streams=True),
        Algorithm("grgpf", any_metric=True, streams=True),
    )
}


@dataclass(frozen=True)
class Distance:
    metric: Metric = "euclidean"
    p: float = 2.0

    @property
    def has_vectors(self) -> bool:
        return self.metric not in ("lcs", "jaccard")

    @property
    def order(self) -> float:
        """Of the Minkowski distance that this is a case of."""
        return {"manhattan": 1.0, "chebyshev": math.inf, "minkowski": self.p}.get(self.metric, 2.0)

    @property
    def is_plain(self) -> bool:
        return self.has_vectors and self.metric != "cosine" and self.order == 2


def _distance(*, metric: Metric | None = None, p: Annotated[float | None, Range(1, 100)] = None) -> Distance:
    if p is not None and metric not in (None, "minkowski"):
        raise InputError(f"params.p belongs to the metric 'minkowski', not '{metric}'. Leave one out")
    return Distance(metric or ("minkowski" if p else "euclidean"), p or 2.0)


def split_params(params: Given) -> tuple[Distance, dict[str, Any]]:
    """The distance, and the params that are not about it."""
    fields = as_struct("params", params)
    own = {key: fields.pop(key) for key in list(fields) if key.lower() in ("metric", "p")}
    return only_distance("", own), fields


def only_distance(function: str, params: Given) -> Distance:
    return _distance(**check_options(_distance, function, params))


def algorithm_options(name: str, params: Given) -> tuple[Distance, dict[str, Any]]:
    distance, own = split_params(params)
    if not distance.is_plain and not ALGORITHMS[name].any_metric:
        others = ", ".join(f"'{each.name}'" for each in ALGORITHMS.values() if each.any_metric)
        raise InputError(f"'{name}' needs the Euclidean distance. For '{distance.metric}', use one of {others}")
    return distance, check_options(ALGORITHMS[name].run, name, own)
