"""The functions that train many models to judge an algorithm."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import pyarrow as pa

from dbmine.bridge import (
    Call,
    Context,
    Feed,
    Fingerprint,
    KeyOf,
    Range,
    Reads,
    Result,
    Rows,
    row_function,
    table_function,
)
from dbmine.features.feeds import Exclude, Features, Seed
from dbmine.models.algorithms import AlgorithmName
from dbmine.models.assessment.names import LOSSES, Method, Metric
from dbmine.models.predict_functions import Threshold, classifier_columns
from dbmine.models.training_feeds import (
    AlgorithmArgument,
    Params,
    Positive,
    Table,
    Target,
    TaskArgument,
    TextFeatures,
    Weight,
    class_type,
    planned_task,
    target_column,
    training_feeds,
)
from dbmine.runtime import InputError
from dbmine.runtime.arguments import as_struct, options_of, unwrap
from dbmine.runtime.arrays import nulls_for_nan, offsets_of

if TYPE_CHECKING:
    from dbmine.models.assessment.resampling import Estimate

MethodArgument = Annotated[
    Method, "Stratified folds; one stratified hold-out, or `folds` of them; a fold for each row; or the .632 bootstrap."
]
Folds = Annotated[int, Range(2, 10_000), "How many folds, hold-outs or bootstrap samples."]
TestShare = Annotated[float, Range(above=0, below=1), "The share of rows in a hold-out."]
MetricArgument = Annotated[
    Metric | None, "By default 'auc' for two classes, 'accuracy' for more, and 'rmse' for numbers."
]

_ESTIMATE = {"metric": "VARCHAR", "value": "DOUBLE", "std": "DOUBLE"}
_USUAL: dict[bool, list[AlgorithmName]] = {
    True: ["boosting", "forest", "cart", "logistic", "naive_bayes"],
    False: ["boosting", "forest", "cart", "linear"],
}


def _rows_of(estimate: "Estimate") -> Result:
    numbers = [nulls_for_nan(list(each.values())) for each in (estimate.values, estimate.deviations)]
    return dict(zip(_ESTIMATE, [list(estimate.values), *numbers], strict=True))


@table_function(_ESTIMATE)
def cross_validate(
    context: Context,
    t: Table,
    target: Target,
    algorithm: AlgorithmArgument = "boosting",
    features: Features = None,
    exclude: Exclude = None,
    task: TaskArgument = None,
    positive: Positive = None,
    weight: Weight = None,
    params: Params = None,
    seed: Seed = 0,
    text_features: TextFeatures = None,
    method: MethodArgument = "kfold",
    folds: Folds = 10,
    test: TestShare = 0.3,
) -> Result:
    """How well an algorithm does on unseen rows: the metrics of `evaluate`, as mean and spread over the rounds.

    Each round learns everything anew, the encoding included. Where a fold has under five rows or lacks a class, the
    folds' predictions are measured together, and `std` is NULL.

    Example:
        CREATE TABLE loans AS SELECT i % 50 AS income, i % 7 AS debts, i % 50 > 5 * (i % 7) AS repaid
            FROM range(400) r(i);
        FROM cross_validate('loans', 'repaid', 'logistic', folds := 4);
    """
    from dbmine.models.assessment.resampling import Resampling
    from dbmine.models.examples import options_for, read_examples

    options = options_for(algorithm, params)
    problem, examples, _ = read_examples(context, t)
    [estimate] = Resampling(problem, examples, method, folds, test, context.work).estimate([(algorithm, options)])
    return _rows_of(estimate)


@table_function({"algorithm": "VARCHAR", **_ESTIMATE, "seconds": "DOUBLE"})
def compare_models(
    context: Context,
    t: Table,
    target: Target,
    algorithms: Annotated[
        list[AlgorithmName] | None,
        "By default boosting, forest and cart, with logistic and naive_bayes or else linear.",
    ] = None,
    features: Features = None,
    exclude: Exclude = None,
    task: TaskArgument = None,
    positive: Positive = None,
    weight: Weight = None,
    params: Annotated[dict[str, Any] | str | None, "Settings by algorithm, as in `{'cart': {'max_depth': 3}}`."] = None,
    seed: Seed = 0,
    text_features: TextFeatures = None,
    method: MethodArgument = "kfold",
    folds: Folds = 10,
    test: TestShare = 0.3,
) -> Iterator[Result]:
    """`cross_validate` for several algorithms on the same folds, and for a 'baseline' that ignores all features.

    `seconds` adds up the time that an algorithm's rounds took to learn and score.

    Example:
        CREATE TABLE loans AS SELECT i % 50 AS income, i % 7 AS debts, i % 50 > 5 * (i % 7) AS repaid
            FROM range(400) r(i);
        FROM compare_models('loans', 'repaid', ['logistic', 'cart'], folds := 4) WHERE metric = 'auc';
    """
    from dbmine.models.assessment.resampling import Resampling
    from dbmine.models.examples import options_for, read_examples

    problem, examples, _ = read_examples(context, t)
    names = list(dict.fromkeys([*(algorithms or _USUAL[bool(problem.classes)]), "baseline"]))
    settings = {name.lower(): own for name, own in as_struct("params", params).items()}
    if strays := sorted(settings.keys() - set(names)):
        raise InputError(f"params has '{strays[0]}', which is not compared. Write {{'algorithm': {{'name': value}}}}")
    candidates = [(name, options_for(name, settings.get(name))) for name in names]
    estimates = Resampling(problem, examples, method, folds, test, context.work).estimate(candidates)
    for name, estimate in zip(names, estimates, strict=True):
        count = len(estimate.values)
        yield {"algorithm": [name] * count, **_rows_of(estimate), "seconds": [estimate.seconds] * count}


@table_function({"params": "JSON", "value": "DOUBLE", "std": "DOUBLE"})
def tune(
    context: Context,
    t: Table,
    target: Target,
    algorithm: AlgorithmArgument,
    space: Annotated[
        dict[str, Any] | str,
        "For each param a list of values, or a range such as `{'min': 0.01, 'max': 1, 'log': true}`.",
    ],
    method: Annotated[
        Literal["genetic", "grid", "random"], "Breed from the best so far, try every point, or draw points at random."
    ] = "genetic",
    metric: MetricArgument = None,
    trials: Annotated[int, Range(1, 10_000), "How many settings a genetic or random search tries at most."] = 32,
    folds: Folds = 5,
    features: Features = None,
    exclude: Exclude = None,
    task: TaskArgument = None,
    positive: Positive = None,
    weight: Weight = None,
    params: Annotated[dict[str, Any] | str | None, "Settings that stay fixed."] = None,
    seed: Seed = 0,
    text_features: TextFeatures = None,
) -> Result:
    """Each setting tried, with its cross-validated metric, best first.

    To train with the best, `SET VARIABLE best = (SELECT params ... LIMIT 1)` and pass `params := getvariable('best')`.
    All settings are judged on the same folds, so the best one's value is a little optimistic. A grid takes five points
    of a range.

    Example:
        CREATE TABLE loans AS SELECT i % 50 AS income, i % 7 AS debts, i % 50 > 5 * (i % 7) AS repaid
            FROM range(400) r(i);
        FROM tune('loans', 'repaid', 'cart', '{"max_depth": [1, 2, 4]}', folds := 3);
    """
    from dbmine.features.shuffling import generator
    from dbmine.models.assessment import tuning
    from dbmine.models.assessment.metrics import chosen_metric
    from dbmine.models.assessment.resampling import Resampling
    from dbmine.models.examples import options_for, read_examples

    fixed, axes = options_for(algorithm, params), _axes(algorithm, as_struct("space", space))
    problem, examples, _ = read_examples(context, t)
    name = chosen_metric(metric, len(problem.classes))
    resampling, tried = Resampling(problem, examples, "kfold", folds, 0, context.work), []

    def judge(settings: list[dict[str, Any]]) -> list[float]:
        candidates = [(algorithm, fixed | options_for(algorithm, setting)) for setting in settings]
        for (_, options), estimate in zip(candidates, resampling.estimate(candidates), strict=True):
            value = estimate.values[name]
            fitness = -np.inf if np.isnan(value) else round(-value if name in LOSSES else value, 12)
            tried.append((fitness, json.dumps(options), value, estimate.deviations[name]))
        context.work.progress(len(tried), None, "settings")
        return [each[0] for each in tried[len(tried) - len(settings) :]]

    if method == "grid":
        tuning.grid_search(axes, judge)
    else:
        (tuning.genetic_search if method == "genetic" else tuning.random_search)(axes, judge, trials, generator(seed))
    _, texts, values, deviations = zip(*sorted(tried, key=lambda each: -each[0]), strict=True)
    return {"params": texts, "value": nulls_for_nan(values), "std": nulls_for_nan(deviations)}


def _axes(algorithm: str, space: dict[str, Any]) -> dict[str, Any]:
    """Checks each axis before anything is trained."""
    from dbmine.models.algorithms import ALGORITHMS
    from dbmine.models.assessment.tuning import dimension
    from dbmine.models.examples import options_for

    if not space:
        raise InputError("space is empty. Name params to vary, as in {'max_depth': [3, 6]}")
    known, axes = options_of(ALGORITHMS[algorithm].learn), {}
    for name, given in space.items():
        is_whole = name.lower() in known and float not in unwrap(known[name.lower()].annotation)[0]
        axes[name] = dimension(name, given, is_whole)
        for value in axes[name].grid():
            options_for(algorithm, {name: value}, "space")
    return axes


def _fingerprinted_feeds(call: Call) -> dict[str, Feed]:
    names = tuple(column.name for column in call.schemas["t"].columns if column not in call.group_columns)
    return {**training_feeds(call), "fingerprint": Fingerprint(column=call.arguments["target"], columns=names)}


def _scored_columns(call: Call) -> dict[str, str | KeyOf]:
    if planned_task(call) == "regression":
        return {"prediction": "DOUBLE"}
    return {"first": "DOUBLE", "score": "DOUBLE", "probabilities": "DOUBLE[]", "labels": class_type(call, 1)}


def _as_predict(call: Call, alias: str, own: dict[str, str]) -> dict[str, str]:
    if "prediction" in own:
        return own
    kind = class_type(call)
    label_type = kind if isinstance(kind, str) else target_column(call).type
    first, score, probabilities, labels = own.values()
    return classifier_columns(first, score, probabilities, labels, label_type, alias, call.schemas["t"].find("score"))


@row_function(_scored_columns, reshape=_as_predict)
def cross_predict(
    context: Context,
    t: Annotated[Rows, Reads(_fingerprinted_feeds), "One row a case."],
    target: Annotated[str, "The column to predict. Rows where it is NULL get NULL."],
    algorithm: AlgorithmArgument = "boosting",
    features: Features = None,
    exclude: Exclude = None,
    task: TaskArgument = None,
    positive: Positive = None,
    weight: Weight = None,
    params: Params = None,
    seed: Seed = 0,
    text_features: TextFeatures = None,
    method: Annotated[Literal["kfold", "leave_one_out"], "Stratified folds, or a fold for each row."] = "kfold",
    folds: Folds = 10,
    threshold: Threshold = None,
) -> Result:
    """As `predict`, with each row scored by a model that never saw it. Lift charts and cut-offs need such scores.

    Example:
        CREATE TABLE loans AS SELECT i % 50 AS income, i % 7 AS debts, i % 50 > 5 * (i % 7) AS repaid
            FROM range(400) r(i);
        FROM cross_predict('loans', 'repaid', 'logistic', folds := 4);
    """
    from dbmine.models.assessment.resampling import Resampling
    from dbmine.models.examples import class_values, options_for, read_examples
    from dbmine.models.scoring import check_threshold

    options = options_for(algorithm, params)
    problem, examples, rows = read_examples(context, t, np.argsort(t["fingerprint"]))
    check_threshold(problem.positive, threshold)
    model, outputs = Resampling(problem, examples, method, folds, 0, context.work).unseen_outputs((algorithm, options))
    found = {"prediction": outputs[:, 0]} if "prediction" in context.call.own_outputs else None
    if found is None:
        count = len(problem.classes)
        offsets = offsets_of(np.full(len(rows), count))
        found = {
            "first": model.choices(outputs, threshold) if count else outputs[:, 0],
            "score": model.scores(outputs),
            "probabilities": pa.LargeListArray.from_arrays(offsets, outputs[:, :count].ravel()),
            "labels": pa.LargeListArray.from_arrays(offsets, np.tile(class_values(context, problem), len(rows))),
        }
    places = np.full(len(t), -1)
    places[rows] = np.arange(len(rows))
    return {name: pa.array(values).take(pa.array(places, mask=places < 0)) for name, values in found.items()}
