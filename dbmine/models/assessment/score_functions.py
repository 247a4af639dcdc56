"""The functions that judge predictions and scores, whichever tool made them."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pyarrow as pa

from dbmine.bridge import (
    Call,
    Column,
    Context,
    Feed,
    Key,
    KeyOf,
    Number,
    Range,
    Reads,
    Result,
    Rows,
    literal,
    table_function,
)
from dbmine.runtime import Array, InputError
from dbmine.runtime.arrays import nulls_for_nan

Actual = Annotated[str, "The column that says what happened."]


@table_function({"actual": KeyOf("actual"), "predicted": KeyOf("predicted"), "count": "BIGINT", "value": "DOUBLE"})
def confusion_matrix(
    context: Context,
    t: Annotated[Rows, Reads(actual=Key("actual"), predicted=Key("predicted")), "Rows with their predictions."],
    actual: Actual,
    predicted: Annotated[str, "The column of predictions."] = "prediction",
    costs: Annotated[
        Rows | None,
        Reads(
            had=Key("actual", column="actual", lookup=True),
            said=Key("predicted", column="predicted", lookup=True),
            value=Number(),
        ),
        "What one row of each `actual` and `predicted` class is worth, as a `value` that is negative for a cost.",
    ] = None,
) -> Result:
    """How many rows have each pair of actual and predicted class.

    With `costs`, `value` is what those rows are worth together; a pair that it does not list is worth 0.

    Example:
        CREATE TABLE scored AS FROM (VALUES ('good', 'good'), ('good', 'good'), ('good', 'bad'), ('bad', 'good'))
            t(outcome, prediction);
        CREATE TABLE costs AS FROM (VALUES ('good', 'good', 10), ('bad', 'good', -50)) t(actual, predicted, value);
        FROM confusion_matrix('scored', 'outcome', costs := 'costs');
    """
    width = len(context.keys["predicted"])
    counted = pa.array(t["actual"].astype(np.int64) * width + t["predicted"]).value_counts().sort(by="values")
    pairs, counts = (np.asarray(each) for each in counted.flatten())
    values = np.full(len(pairs), np.nan)
    if costs is not None:
        is_known = (costs["had"] >= 0) & (costs["said"] >= 0)
        listed = (costs["had"].astype(np.int64) * width + costs["said"])[is_known]
        worth = dict(zip(listed.tolist(), costs["value"][is_known], strict=True))
        if len(worth) < len(listed) or not np.isfinite(costs["value"]).all():
            raise InputError("costs must have one finite value for each pair of actual and predicted that it lists")
        if (
            len(pairs)
            and not context.call.group_columns
            and max(costs["had"].max(initial=-1), costs["said"].max(initial=-1)) < 0
        ):
            raise InputError("costs names none of the classes in t. Check its actual and predicted columns")
        values = counts * np.array([worth.get(pair, 0.0) for pair in pairs.tolist()])
    return {"actual": pairs // width, "predicted": pairs % width, "count": counts, "value": nulls_for_nan(values)}


@dataclass(frozen=True, kw_only=True)
class _Derived(Feed):
    """A number made from the column, which stands between the pieces of SQL."""

    pieces: tuple[str, ...]

    def select(self, sql: str, column: Column) -> str:
        return f"({sql.join(self.pieces)})::DOUBLE"


def _score_feeds(call: Call) -> dict[str, Feed]:
    """With what `predict` wrote beside a score, to tell whose probability that is."""
    if call.arguments["cost"] is not None and call.arguments["revenue"] is None:
        raise InputError("cost needs revenue, to give a profit")
    feeds: dict[str, Feed] = {"actual": Key("actual"), "score": Number(nullable=False)}
    feeds |= {name: Number() for name in ("cost", "revenue") if isinstance(call.arguments[name], str)}
    beside = call.schemas["t"].find("probabilities")
    if beside and beside.type.startswith("MAP(") and beside.type.endswith(", DOUBLE)"):
        values, given = "system.main.map_values(", call.arguments["positive"]
        derived = {
            "first": (values, ")[1]"),
            "last": (values, ")[-1]"),
            "most": (f"system.main.list_max({values}", "))"),
        }
        if given is not None:
            key_type = beside.type.removeprefix("MAP(").removesuffix(", DOUBLE)")
            derived["of positive"] = "", f"[TRY_CAST({literal(given)} AS {key_type})]"
        feeds |= {name: _Derived(column=beside.name, pieces=pieces) for name, pieces in derived.items()}
    return feeds


Scored = Annotated[Rows, Reads(_score_feeds), "Rows with their scores, best from `cross_predict`."]
Score = Annotated[str, "The column that is higher where the positive class is likelier."]
Positive = Annotated[
    bool | int | float | str | None,
    "The class to look for; by default the one that the score is for, or else the last of two. Rows from `predict` "
    "are ranked by its probability.",
]
Cost = Annotated[float | str | None, "What acting on a row costs: a number or a column."]
Revenue = Annotated[float | str | None, "What acting on a positive row brings: a number or a column."]


def _outcomes(context: Context, t: Rows) -> tuple[Array, Array, Array, Array]:
    """Each row's score, whether it is positive, its cost and its revenue."""
    from dbmine.models.labels import positive_class

    call, keys = context.call, context.keys["actual"]
    column = call.schemas["t"].column(call.arguments["actual"])
    every = (
        ("false", "true") if column.type == "BOOLEAN" else tuple(keys.all_values.cast(pa.large_string()).to_pylist())
    )
    scores, given = t["score"], call.arguments["positive"]
    is_of = {name for name in ("first", "last", "most") if name in t.columns and (t[name] == scores).all()}
    if is_of and given is not None and not np.isnan(t["of positive"]).any():
        scores = t["of positive"]
    elif given is None and len(every) == 2 and "first" in is_of and "last" not in is_of:  # trained with that positive
        given = every[0]
    if (positive := positive_class(every, column.type, given)) is None:
        raise InputError(f"actual '{column.name}' has {len(every):,} value(s), not two. Name one with positive")
    is_positive = np.array([text == positive for text in keys.texts().to_pylist()])[t["actual"]]
    if np.isnan(t["score"]).any():
        raise InputError(f"score '{call.arguments['score']}' holds NaN. Filter it out in a subquery")
    amounts = []
    for name, is_needed in ("cost", True), ("revenue", is_positive):
        given = call.arguments[name]
        amount = np.where(is_needed, t[name], 0.0) if isinstance(given, str) else np.broadcast_to(given or 0.0, len(t))
        if isinstance(given, str) and not np.isfinite(amount).all():
            raise InputError(f"{name} '{given}' is NULL or not finite in some rows. Use coalesce in a subquery")
        amounts.append(amount)
    return scores, is_positive, amounts[0], amounts[1]


def _with_nulls(context: Context, columns: dict[str, Array]) -> Result:
    has_money = any(context.call.arguments[name] is not None for name in ("cost", "revenue"))
    return {
        name: nulls_for_nan(values)
        if has_money or name not in ("profit", "roi")
        else pa.nulls(len(values), pa.float64())
        for name, values in columns.items()
    }


@table_function(
    {"bin": "INTEGER", "rows": "BIGINT"}
    | dict.fromkeys(["positives", "gain", "lift", "cumulative_lift", "profit", "roi"], "DOUBLE")
)
def gains(
    context: Context,
    t: Scored,
    actual: Actual,
    score: Score = "score",
    positive: Positive = None,
    bins: Annotated[int, Range(1), "How many bins of equal size."] = 10,
    cost: Cost = None,
    revenue: Revenue = None,
) -> Result:
    """The rows in bins from the highest score down, and what acting on them would bring.

    `lift` is a bin's rate of positives over the overall rate. `gain` (the share of all positives), `cumulative_lift`,
    `profit` and `roi` (profit over cost) count all bins up to this one. Rows with equal scores share their positives
    evenly.

    Example:
        CREATE TABLE scored AS SELECT i / 100 AS score, i % 10 < i / 10 AS bought FROM range(100) r(i);
        FROM gains('scored', 'bought', bins := 5, cost := 2, revenue := 5);
    """
    from dbmine.models.assessment.curves import gains_bins

    return _with_nulls(context, gains_bins(*_outcomes(context, t), bins)) if len(t) else {}


@table_function(
    dict.fromkeys(["threshold", "true_positive_rate", "false_positive_rate", "precision", "profit"], "DOUBLE")
)
def roc_curve(
    context: Context,
    t: Scored,
    actual: Actual,
    score: Score = "score",
    positive: Positive = None,
    cost: Cost = None,
    revenue: Revenue = None,
) -> Result:
    """For each distinct score from the highest down, what comes of acting on all rows that score at least that.

    The `threshold` with the most `profit` is the cut-off to give to `predict`.

    Example:
        CREATE TABLE scored AS SELECT i / 100 AS score, i % 10 < i / 10 AS bought FROM range(100) r(i);
        FROM roc_curve('scored', 'bought', cost := 2, revenue := 5) ORDER BY profit DESC LIMIT 1;
    """
    from dbmine.models.assessment.curves import roc_points

    return _with_nulls(context, roc_points(*_outcomes(context, t))) if len(t) else {}
