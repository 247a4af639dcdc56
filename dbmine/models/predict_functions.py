"""`predict`: a step loads the models once, and the rows stream past them."""

from typing import Annotated

import numpy as np
import pyarrow as pa

from dbmine.bridge import (
    Call,
    Column,
    Context,
    Feed,
    Key,
    KeyList,
    KeyOf,
    Number,
    Range,
    Reads,
    Result,
    Rows,
    Source,
    builtin,
    identifier,
    sql_function,
    table_function,
)
from dbmine.bridge.mapping import mapped, succeeded
from dbmine.features.feeds import usable_columns
from dbmine.features.vectors import VectorLayout
from dbmine.models.model_feeds import model_feeds, model_groups, several_models
from dbmine.models.training_feeds import NO_CLASSES, UNDECIDED_CLASSES
from dbmine.runtime import InputError, Lists

Threshold = Annotated[float | None, Range(0, 1), "Predict the positive class where the score is at least this."]


def planned_model(call: Call) -> str:
    """What the types of a model table say of it: 'clustering', 'regression', 'classification' or 'undecided'."""
    if call.schemas["model"].find("clusters"):
        return "clustering"
    classes = call.schemas["model"].find("classes")
    if classes is None or not classes.is_list or classes.element_type in (NO_CLASSES, '"NULL"'):
        return "regression"
    return "undecided" if classes.element_type == UNDECIDED_CLASSES else "classification"


def has_classes(call: Call) -> bool:
    return planned_model(call) in ("classification", "undecided")


def _layout(call: Call) -> VectorLayout:
    """Only a clustering model can read a list."""
    lists = [each for each in call.schemas["t"].columns if each.is_list and planned_model(call) == "clustering"]
    return VectorLayout([*usable_columns(call, "t"), *lists])


def _loaded_feeds(call: Call) -> dict[str, Feed]:
    keys = {f"key {name}": Key(f"key {name}", column=name, nullable=True) for name in model_groups(call)}
    classes = {"classes": KeyList("class", column="classes", nullable=True)} if has_classes(call) else {}
    return {**model_feeds(call), **keys, **classes}


def _loaded_columns(call: Call) -> dict[str, str | KeyOf]:
    keys = {f"key {name}": KeyOf(f"key {name}") for name in model_groups(call)}
    labels = KeyOf("class", 1) if has_classes(call) else "DOUBLE[]"
    return {**keys, "number": "BIGINT", "handle": "BIGINT", "wanted": "BOOLEAN[]", "labels": labels}


_COST_FEEDS = Reads(actual=Key("class", lookup=True), predicted=Key("class", lookup=True), value=Number())


@table_function(_loaded_columns)
def _load_models(
    context: Context,
    model: Annotated[Rows, Reads(_loaded_feeds)],
    t: Annotated[Rows, Reads()],
    threshold: Threshold,
    costs: Annotated[Rows | None, _COST_FEEDS] = None,
) -> Result:
    """A row for each model, the first with what all share. Of `t` it needs only the columns' names and types."""
    from dbmine.features.raw import require_columns
    from dbmine.models.format import from_json
    from dbmine.models.scoring import Scorer, check_threshold, worth_matrix

    call, keys = context.call, {name: model[name] for name in context.call.own_outputs if name.startswith("key ")}
    if len(model) == 0:
        if call.name == "cluster":  # which has trained on the same rows, so there are none
            return {}
        raise InputError("model has no rows")
    if len(set(zip(*keys.values(), strict=True)) or [()]) < len(model):
        raise several_models(call)
    models = [from_json(text) for text in model["json"].to_list()]
    label_count = len(context.keys["class"]) if has_classes(call) else 0
    labels = [np.empty(0, int)] * len(models)
    if has_classes(call):
        labels = np.split(model["classes"].values, model["classes"].offsets[1:-1])
    for each, own in zip(models, labels, strict=True):
        fits = planned_model(call) in (each.task, "undecided") and len(set(own)) == len(own) == len(each.classes)
        if (
            not fits
            or each.task != models[0].task
            or (each.task == "clustering") != (planned_model(call) == "clustering")
        ):
            raise InputError("the model's columns do not fit its JSON. Keep them as they came, one task to a table")
        check_threshold(each.positive, threshold)
    layout = _layout(call)
    wanted = {name.lower(): name for each in models for name in each.columns}
    require_columns(wanted.values(), [column.name for column in (*layout.numbers, *layout.texts)])
    worth = None if costs is None else worth_matrix(costs["actual"], costs["predicted"], costs["value"], label_count)
    handle = context.publish(Scorer(models, labels, label_count, layout, threshold, worth))

    def in_first_row(values: object, count: int) -> Lists:
        return Lists(np.append(0, np.full(len(models), count)), values)

    flags = pa.array([int(column.name.lower() in wanted) for column in layout.texts], pa.int64())
    shared = {"wanted": in_first_row(flags, len(flags)), "labels": in_first_row(np.arange(label_count), label_count)}
    return {**keys, "number": np.arange(len(models)), "handle": np.full(len(models), handle), **shared}


@sql_function(grouped=False)
def predict(
    call: Call,
    model: Annotated[Source, Reads(model_feeds), "A model table, as `train` or `train_clusters` returns it."],
    t: Annotated[Source, Reads(), "The rows to score. They are matched to the model's columns by name."],
    threshold: Threshold = None,
    costs: Annotated[
        Source | None,
        _COST_FEEDS,
        "What each `predicted` class is worth for each `actual` one, as a `value` that is negative for a cost. "
        "The prediction is then the class with the best expected value.",
    ] = None,
) -> str:
    """Each row with the model's `prediction`.

    A classifier adds `score`, the probability of the positive class (or, with more than two classes, of the predicted
    one), and `probabilities`, a MAP by class. A clustering model adds `cluster` and `distance` instead. With a model
    for each group, a row takes its own group's, and gets NULL if there is none.

    Example:
        CREATE TABLE loans AS SELECT i % 50 AS income, i % 7 AS debts, i % 50 > 5 * (i % 7) AS repaid
            FROM range(400) r(i);
        CREATE TABLE loan_model AS FROM train('loans', 'repaid', 'logistic');
        FROM predict('loan_model', '(SELECT 30 AS income, 2 AS debts)');
    """
    if costs and (threshold is not None or not has_classes(call)):
        raise InputError("costs needs a classifier, and takes the place of threshold")
    return scoring_query(call, model, t, _own_columns(call, t), threshold, costs)


def scoring_query(
    call: Call, model: Source, t: Source, own: dict[str, str], threshold: Threshold = None, costs: Source | None = None
) -> str:
    """The rows of `t` with `own`, which are expressions of `t.__dbmine_answer`."""
    columns_only = f"(FROM {t.sql} LIMIT 0)"
    loaded = call.step(
        _load_models, model=model.argument, t=columns_only, threshold=threshold, costs=costs and costs.argument
    )
    rows = f"(SELECT *, 0::BIGINT AS __dbmine_number FROM {t.sql})"
    if groups := model_groups(call):
        same = " AND ".join(
            f"t.{identifier(name)} IS NOT DISTINCT FROM m.{identifier(f'key {name}')}" for name in groups
        )
        # Sorted, so that a vector holds the rows of few models.
        rows = f"""(SELECT t.*, coalesce(m.number, -1) AS __dbmine_number
            FROM {t.sql} LEFT JOIN __dbmine_models m ON {same} ORDER BY __dbmine_number)"""
    vectors = _layout(call).sql("t", "loaded.wanted")
    return f"""
        WITH __dbmine_models AS MATERIALIZED (FROM {loaded})
        SELECT {t.with_columns(own)} FROM (
            SELECT t.*, loaded.labels AS __dbmine_labels,
                {mapped("loaded.handle", "t.__dbmine_number", *vectors)} AS __dbmine_answer
            FROM {rows} t, (SELECT handle, wanted, labels FROM __dbmine_models WHERE number = 0) loaded
        ) t WHERE {succeeded("t.__dbmine_answer")}"""


def _own_columns(call: Call, t: Source) -> dict[str, str]:
    first, second, rest = (f"t.__dbmine_answer.{name}" for name in ("first", "second", "rest"))
    kind = planned_model(call)
    if kind == "clustering":
        return {"cluster": f"{first}::INTEGER", "distance": second}
    if kind == "regression":
        return {"prediction": first}
    label_type = call.schemas["model"].column("classes").element_type
    return classifier_columns(first, second, rest, "t.__dbmine_labels", label_type, "t", t.schema.find("score"))


def classifier_columns(
    first: str, score: str, probabilities: str, labels: str, label_type: str, alias: str, old_score: Column | None
) -> dict[str, str]:
    """`first` is a place in `labels`. If they are empty it is a regression's value, and an old `score` stays."""
    prediction = f"({labels})[{first}::INTEGER + 1]"
    own = {"prediction": prediction, "score": score, "probabilities": _by_label(probabilities, labels, label_type)}
    if label_type != UNDECIDED_CLASSES:
        return own
    kept = f"{alias}.{identifier(old_score.name)}::DOUBLE" if old_score and old_score.is_number else "NULL"
    otherwise = {"prediction": first, "score": kept, "probabilities": "NULL"}
    return {name: f"CASE WHEN {builtin('len', labels)} > 0 THEN {own[name]} ELSE {otherwise[name]} END" for name in own}


def _by_label(values: str, labels: str, label_type: str) -> str:
    """DuckDB checks each row's keys for repeats, which costs more than scoring the row, unless they are field names."""
    checked = builtin("map", labels, values)
    if not (label_type in ("BOOLEAN", UNDECIDED_CLASSES) or Column("", label_type).is_integer):
        return checked
    named = f"{{'0': ({values})[1], '1': ({values})[2]}}::MAP({label_type}, DOUBLE)"
    return f"CASE WHEN {labels} = [0, 1]::{label_type}[] AND {values} IS NOT NULL THEN {named} ELSE {checked} END"
