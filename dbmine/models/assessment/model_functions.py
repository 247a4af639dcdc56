"""The functions that try a trained model on other rows."""

from typing import TYPE_CHECKING, Annotated

import numpy as np

from dbmine.bridge import Call, Context, Feed, Key, Number, Reads, Result, Rows, table_function
from dbmine.features.feeds import Seed, feeds_of, usable_columns
from dbmine.models.assessment.validation_functions import MetricArgument
from dbmine.models.model_feeds import ModelTable, ScoredTable, model_groups, only_model, rows_for
from dbmine.models.predict_functions import Threshold
from dbmine.models.training_feeds import Weight
from dbmine.runtime import Array, InputError
from dbmine.runtime.arrays import nulls_for_nan

if TYPE_CHECKING:
    from dbmine.models.fitting import Examples
    from dbmine.models.model import Model


def _labelled_feeds(call: Call) -> dict[str, Feed]:
    timed = {"time": Key("time", nullable=True)} if "time" in call.arguments else {}
    return {**feeds_of(usable_columns(call, "t"), "t"), "weight": Number(), **timed}


LabelledTable = Annotated[Rows, Reads(_labelled_feeds), "Rows with the model's columns and its target."]


def _labelled(context: Context, model: "Model", t: Rows) -> tuple["Examples", Array]:
    from dbmine.models.examples import labelled_rows

    if model.target is None:
        raise InputError("a clustering model has no target. Judge its clusters with cluster_quality")
    return labelled_rows(context, model, rows_for(context, model, t, model.target), t)


@table_function({"metric": "VARCHAR", "value": "DOUBLE"}, grouped="t", parallel=True, implied_groups=model_groups)
def evaluate(
    context: Context,
    model: ModelTable,
    t: LabelledTable,
    threshold: Threshold = None,
    time: Annotated[str | None, "A column that orders the rows, for a regression's 'durbin_watson'."] = None,
    weight: Weight = None,
) -> Result:
    """How well a model predicts rows whose target is known.

    A classifier has 'accuracy', 'balanced_accuracy', 'kappa', 'precision', 'recall', 'f1', 'auc', 'ks', 'log_loss' and
    'brier'; a regression 'rmse', 'mae' and 'r2'. One that the rows leave undefined is NULL.

    Example:
        CREATE TABLE loans AS SELECT i, i % 50 AS income, i % 7 AS debts, i % 50 > 5 * (i % 7) AS repaid
            FROM range(400) r(i);
        CREATE TABLE loan_model AS FROM train('(FROM loans WHERE i < 300)', 'repaid', 'logistic', exclude := ['i']);
        FROM evaluate('loan_model', '(FROM loans WHERE i >= 300)');
    """
    from dbmine.models.assessment.metrics import durbin_watson, measure
    from dbmine.models.scoring import check_threshold

    if (found := only_model(context, model)) is None:
        return {}
    check_threshold(found.positive, threshold)
    examples, rows = _labelled(context, found, t)
    if len(examples) == 0:
        return {}
    outputs = found.all_outputs(examples.raw, context.work)
    metrics = measure(found, examples.target, outputs, examples.weights, threshold)
    if time is not None and not found.classes:
        times = t["time"][rows]
        metrics["durbin_watson"] = durbin_watson((examples.target - outputs[:, 0])[times >= 0], times[times >= 0])
    return {"metric": list(metrics), "value": nulls_for_nan(list(metrics.values()))}


@table_function({"feature": "VARCHAR", "importance": "DOUBLE"}, grouped="t", parallel=True, implied_groups=model_groups)
def feature_importance(
    context: Context,
    model: ModelTable,
    t: LabelledTable,
    metric: MetricArgument = None,
    weight: Weight = None,
    seed: Seed = 0,
) -> Result:
    """How much worse the metric gets when a column's values are shuffled between rows, most important first.

    It works for every algorithm. Of over 50,000 rows it uses a sample. Give it rows that the model has not seen.

    Example:
        CREATE TABLE loans AS SELECT i, i % 50 AS income, i % 7 AS debts, i % 50 > 5 * (i % 7) AS repaid
            FROM range(400) r(i);
        CREATE TABLE loan_model AS FROM train('(FROM loans WHERE i < 300)', 'repaid', 'logistic', exclude := ['i']);
        FROM feature_importance('loan_model', '(FROM loans WHERE i >= 300)');
    """
    from dbmine.models.assessment.metrics import chosen_metric
    from dbmine.models.assessment.monitoring import importances

    if (found := only_model(context, model)) is None:
        return {}
    examples, _ = _labelled(context, found, t)
    if len(examples) == 0:
        return {}
    values = np.array(importances(found, examples, chosen_metric(metric, len(found.classes)), seed, context.work))
    order = np.argsort(-values, kind="stable")
    return {"feature": [found.columns[index] for index in order], "importance": values[order]}


_SHIFTS = {"feature": "VARCHAR", "psi": "DOUBLE", "unseen": "DOUBLE", "missing": "DOUBLE"}


@table_function(_SHIFTS, grouped="t", parallel=True, implied_groups=model_groups)
def drift(context: Context, model: ModelTable, t: ScoredTable) -> Result:
    """How far each feature, and the 'prediction', has moved from the training data. It needs no target.

    `psi` is the population stability index: under 0.1 is usually called stable, and over 0.25 a real shift. `unseen` is
    the share of rows with a level that the model does not know, and `missing` the share with no value.

    Example:
        CREATE TABLE loans AS SELECT i % 50 AS income, i % 7 AS debts, i % 50 > 5 * (i % 7) AS repaid
            FROM range(400) r(i);
        CREATE TABLE loan_model AS FROM train('loans', 'repaid', 'logistic');
        FROM drift('loan_model', '(SELECT income + 20 AS income, debts FROM loans)');
    """
    from dbmine.models.assessment.monitoring import shifts

    if (found := only_model(context, model)) is None:
        return {}
    raw = rows_for(context, found, t)
    if len(raw) == 0:
        return {}
    names, *numbers = zip(*shifts(found, raw, context.work), strict=True)
    return dict(zip(_SHIFTS, [names, *map(nulls_for_nan, numbers)], strict=True))
