"""Choosing how to draw a relation, from its columns."""

from collections.abc import Callable
from dataclasses import replace

from dbmine.bridge.schema import Column, Schema
from dbmine.charts.figure import Figure
from dbmine.charts.figures.bars import Bars, Counts, Drift, ranking_of
from dbmine.charts.figures.curves import Elbow, Gains, Lift, Profit, Roc, Roi
from dbmine.charts.figures.dendrogram import Dendrogram
from dbmine.charts.figures.grids import Confusion, Polano
from dbmine.charts.figures.histogram import Histogram, Profile, binned_column
from dbmine.charts.figures.lines import Forecast, KDistances, Line, ThresholdProfit
from dbmine.charts.figures.networks import Links, Rules
from dbmine.charts.figures.scatter import Residuals, Scatter
from dbmine.charts.figures.tree import Tree
from dbmine.charts.request import Request, is_continuous, is_time

_RESULTS: list[type[Figure]] = [
    Rules,
    Tree,
    Dendrogram,
    KDistances,
    Elbow,
    Gains,
    Roc,
    Confusion,
    Drift,
    Forecast,
    Profile,
]
_OTHERS: list[type[Figure]] = [Links, Bars, Scatter, Line, Lift, ThresholdProfit, Profit, Roi, Residuals, Polano]
_TREE_TYPES = {
    "node": "INTEGER",
    "parent": "INTEGER",
    "condition": "VARCHAR",
    "prediction": "VARCHAR",
    "rows": "DOUBLE",
    "confidence": "DOUBLE",
}


def drawable(request: Request, source: str, tree: Callable[[], str]) -> tuple[Request, str]:
    """The request and its FROM item, with a model table standing for its `tree`."""
    first = request.schema.find("algorithm")
    if not first or not request.has("model") or request.options["kind"] not in (None, "tree"):
        return request, source
    groups = request.schema.columns[: request.schema.columns.index(first)]
    own = (Column(name, type) for name, type in _TREE_TYPES.items())
    return replace(request, schema=Schema("t", (*groups, *own))), tree()


def choose_figure(request: Request) -> Figure:
    """Where a kind has several figures, the first whose columns are there draws it, or else the last."""
    kind = request.options["kind"] or _by_options(request) or _by_names(request) or _by_types(request)
    if kind == "histogram":
        return Histogram(request) if is_continuous(binned_column(request)) else Counts(request)
    figures = [each for each in _RESULTS + _OTHERS if each.kind == kind]
    return next((each for each in figures if request.has(*each.signature)), figures[-1])(request)


def _by_options(request: Request) -> str | None:
    x, y = request.given("x"), request.given("y")
    if x and y:
        return "line" if is_time(x) else "scatter" if x.is_number else "bars"
    if x or request.options["bins"]:
        return "histogram"
    if y:
        return "line" if request.times else "scatter" if request.measures else "bars"
    if request.given("source") or request.given("target"):
        return "network"
    if request.given("actual"):
        return "residuals" if _predicts_numbers(request) else "confusion"
    return None


def _by_names(request: Request) -> str | None:
    grades, coordinates = request.schema.find("grades"), request.schema.find("coordinates")
    if grades and grades.type.startswith("STRUCT"):
        return "polano"
    if result := next((each for each in _RESULTS if request.has(*each.signature)), None):
        return result.kind
    if coordinates and coordinates.is_list:
        return "scatter"
    if request.has("prediction", "score", "probabilities"):
        return "histogram"
    if ranking_of(request):
        return "bars"
    if _predicts_numbers(request):
        return "residuals"
    if request.has("source", "target"):
        return "network"
    return "scatter" if request.has("cluster") and len(request.measures) > 1 else None


def _predicts_numbers(request: Request) -> bool:
    prediction = request.first("prediction", "predicted")
    return prediction is not None and prediction.is_number and not prediction.is_integer


def _by_types(request: Request) -> str:
    measures = len(request.measures)
    if measures and request.times and request.times[0] == request.free[0]:
        return "line"
    if measures > 1:
        return "scatter"
    return "bars" if measures and len(request.free) == 2 and request.labels else "histogram"
