"""Choosing by several criteria: weighing them, summing utilities, and grading."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np

from dbmine.bridge import (
    Call,
    Column,
    Context,
    Feed,
    Key,
    KeyOf,
    Label,
    Number,
    Reads,
    Result,
    Rows,
    Source,
    builtin,
    identifier,
    literal,
    sql_function,
    table_function,
)
from dbmine.decisions.plans import POSITION, Groups, numbered
from dbmine.decisions.weights import column_weights, shares
from dbmine.features.types import family_of, number_sql
from dbmine.runtime import Array, InputError
from dbmine.runtime.quoting import double

_TIED_DIGITS = 12  # utilities that agree this far share a place


def _ratio_feed(call: Call) -> dict[str, Feed]:
    is_text = call.schemas["t"].column(call.arguments["ratio"], "ratio").type == "VARCHAR"
    return {"ratio": Label("ratio", nullable=True) if is_text else Number()}


@table_function(
    {"parent": KeyOf("item"), "item": KeyOf("item")}
    | dict.fromkeys(["weight", "global_weight", "consistency_ratio"], "DOUBLE")
)
def ahp(
    context: Context,
    t: Annotated[
        Rows,
        Reads(_ratio_feed, first=Key("item"), second=Key("item"), parent=Key("item"), voter=Key("voter")),
        "One row a comparison.",
    ],
    first: Annotated[str, "The column of one item."] = "first",
    second: Annotated[str, "The column of the item that it is compared with."] = "second",
    ratio: Annotated[
        str, "The column of how many times better the first is: a number, or text such as '1/3'."
    ] = "ratio",
    parent: Annotated[str | None, "The column of the goal or criterion under which they are compared."] = None,
    voter: Annotated[str | None, "The column of the judge. Judges' ratios are merged by their geometric mean."] = None,
) -> Result:
    """Weights from comparisons of pairs, by the analytic hierarchy process.

    `weight` sums to 1 under each parent, and `global_weight` is the item's share of the goal. With `parent`, the rows
    whose parent is NULL give each alternative's total. A `consistency_ratio` above 0.1 calls for a second look.

    Example:
        CREATE TABLE comparisons AS FROM (VALUES
            ('car', 'price', 'comfort', 3), ('price', 'hatchback', 'saloon', 4),
            ('comfort', 'hatchback', 'saloon', 1 / 2)) t(under, first, second, ratio);
        FROM ahp('comparisons', parent := 'under');
    """
    from dbmine.decisions.ahp import NO_PARENT, Comparisons, Priority, priorities

    if len(t) == 0:
        return dict.fromkeys(Priority._fields, ())
    ratios = t["ratio"]
    if "ratio" in context.keys:
        ratios = np.array([*map(_ratio_of, context.keys["ratio"].texts().to_pylist()), np.nan])[ratios]
    parents = t["parent"] if parent else np.full(len(t), NO_PARENT)
    comparisons = Comparisons(parents, t["voter"] if voter else np.zeros(len(t), int), t["first"], t["second"], ratios)
    found = priorities(comparisons, lambda item: literal(context.keys["item"].texts()[item].as_py()), context.work)
    return dict(zip(Priority._fields, map(np.array, zip(*found, strict=True)), strict=True))


def _ratio_of(text: str) -> float:
    above, slash, below = text.partition("/")
    try:
        return float(above) / (float(below) if slash else 1) if text.strip() else np.nan
    except (ValueError, ZeroDivisionError) as error:
        raise InputError(f"the ratio {literal(text[:80])} is neither a number nor a fraction such as 1/3") from error


def _weight_feeds(call: Call) -> dict[str, Feed]:
    schema = call.schemas["weights"]
    return {
        "item": Label("item"),
        "parent": Label("item", optional=True, nullable=True),
        "share": Number(column="global_weight" if schema.find("global_weight") else "weight"),
    }


@table_function({"__dbmine_shares": "DOUBLE[]"})
def _criteria_weights(context: Context, weights: Annotated[Rows, Reads(_weight_feeds)], columns: list[str]) -> Result:
    names = [*context.keys["item"].texts().to_pylist(), None]
    parents: Array = np.full(len(weights), -1) if weights["parent"] is None else weights["parent"]
    rows = zip(parents, weights["item"], weights["share"], strict=True)
    found = column_weights(((names[parent], names[item], share) for parent, item, share in rows), columns)
    return {"__dbmine_shares": [[float(found.get(name, 0)) for name in columns]]}


def _weight_relation(arguments: Mapping[str, Any]) -> str | None:
    weights = arguments["weights"]
    return weights if isinstance(weights, str) and not weights.lstrip().startswith("{") else None


def _json_weights(text: str) -> dict[str, float]:
    try:
        return {name: float(weight) for name, weight in json.loads(text).items()}
    except (ValueError, TypeError) as error:
        raise InputError("""weights must be JSON with a number for each criterion, as in '{"price": 2}'""") from error


@sql_function()
def maut(
    call: Call,
    t: Annotated[Source, Reads(), "One row an option, and a column for each criterion."],
    weights: Annotated[
        dict[str, float] | str,
        "A weight for each criterion, or a relation of `item` and `weight`, such as the result of `ahp`.",
    ],
    minimize: Annotated[list[str] | None, "The criteria where less is better."] = None,
    ranges: Annotated[
        dict[str, list[float]] | None,
        "For any criterion, a fixed [low, high] in place of its least and greatest value.",
    ] = None,
    weight_rows: Annotated[Source | None, Reads(sql=_weight_relation)] = None,
) -> str:
    """Each row with its `utility`, a weighted sum of its criteria on a scale from 0 (worst) to 1, and its `place`.

    Example:
        CREATE TABLE offers AS FROM (VALUES ('a', 120, 7), ('b', 100, 4), ('c', 150, 9)) t(offer, price, quality);
        FROM maut('offers', weights := {'price': 0.6, 'quality': 0.4}, minimize := ['price']);
    """
    call.check_beside_groups(["utility", "place"])
    groups = Groups(call)
    minimized = {t.schema.column(name, "minimize") for name in minimize or []}
    fixed = _pairs(t, "ranges", ranges or {}, "[low, high]")
    if any(low > high for low, high in fixed.values()):
        raise InputError("ranges takes [low, high], in that order. Name a criterion in minimize where less is better")
    problems = []
    if weight_rows is None:
        given = _json_weights(weights) if isinstance(weights, str) else weights
        share_of = {column: double(share) for column, share in _given_shares(t, given).items()}
        joined = ""
    else:
        share_of, joined = _joined_shares(call, t, weight_rows)
        message = groups.message("weights has no rows for this group. Add them")
        problems.append(f"SELECT {message} FROM __dbmine_options WHERE __dbmine_shares IS NULL")

    terms, bounds = [], [builtin("count")]  # an aggregate, so that fixed ranges too give one row
    for index, (column, share) in enumerate(share_of.items()):
        value = _measure(t, column)
        low, high = f"bounds.low_{index}", f"bounds.high_{index}"
        ends = map(double, fixed[column]) if column in fixed else (builtin(end, value) for end in ("min", "max"))
        bounds += [f"{end} AS {name}_{index}" for name, end in zip(("low", "high"), ends, strict=True)]
        gain = f"{high} - {value}" if column in minimized else f"{value} - {low}"
        scaled = builtin("least", builtin("greatest", f"({gain}) / ({high} - {low})", 0), 1)
        terms.append(f"{share} * CASE WHEN {value} IS NULL THEN 0 WHEN {high} = {low} THEN 1 ELSE {scaled} END")
        message = groups.message(f"column '{column.name}' holds ", value, ". Replace it by a finite number or NULL")
        problems.append(
            f"SELECT {message} FROM __dbmine_options t WHERE {share} > 0 AND NOT {builtin('isfinite', value)}"
        )

    utility = builtin("list_sum", builtin("list_value", *terms))
    place = "rank() " + groups.window(order=f"ORDER BY {builtin('round', 't.__dbmine_utility', _TIED_DIGITS)} DESC")
    return f"""WITH __dbmine_options AS MATERIALIZED (
            SELECT {groups.renamed(t)} t.* {", __dbmine_shares" * bool(joined)} FROM ({numbered(t)}) t {joined})
        SELECT {t.with_columns({"utility": "t.__dbmine_utility", "place": place})} FROM (
            SELECT t.*, {utility} AS __dbmine_utility FROM __dbmine_options t
            JOIN (SELECT {groups.names} {", ".join(bounds)} FROM __dbmine_options t GROUP BY ALL) bounds
            ON {groups.same("t", "bounds")} WHERE {groups.check(problems)}
        ) t ORDER BY t.{POSITION}"""


def _given_shares(t: Source, weights: dict[str, float]) -> dict[Column, float]:
    return {t.schema.column(name, "weights"): share for name, share in shares(weights).items()}


def _joined_shares(call: Call, t: Source, weights: Source) -> tuple[dict[Column, str], str]:
    """Which columns have weights shows only as the query runs, so each column that could have one gets a share."""
    columns = [column for column in t.schema.columns if family_of(column.type) not in (None, "text")]
    if not columns:
        raise InputError("t has no column of numbers. Cast the criteria in a subquery")
    matched = [column for column in call.group_columns if weights.schema.find(column.name)]
    step = call.step(
        _criteria_weights,
        weights=weights.argument,
        columns=[column.name.lower() for column in columns],
        group_by=[column.name for column in matched],
    )
    same = " AND ".join(f"{t.ref(column)} IS NOT DISTINCT FROM weights.{identifier(column.name)}" for column in matched)
    share_of = {column: f"__dbmine_shares[{place}]" for place, column in enumerate(columns, 1)}
    return share_of, f"LEFT JOIN {step} weights ON {same or 'true'}"


@sql_function()
def polano(
    call: Call,
    t: Annotated[Source, Reads(), "One row an option, and a column for each criterion."],
    thresholds: Annotated[
        dict[str, list[float]], "For each criterion, [poor, good]. Where less is better, poor is the greater."
    ],
) -> str:
    """Each row with its `grades`: a struct that says 'good', 'fair' or 'poor' for each criterion.

    A value at a threshold gets that threshold's grade, and NULL gets none.

    Example:
        CREATE TABLE offers AS FROM (VALUES ('a', 120, 7), ('b', 100, 4), ('c', 150, 9)) t(offer, price, quality);
        FROM polano('offers', thresholds := {'price': [140, 110], 'quality': [5, 8]});
    """
    Groups(call)  # checks the names; a row's grades are the same in any group
    grades = []
    for column, (poor, good) in _pairs(t, "thresholds", thresholds, "[poor, good]").items():
        value, (better, worse) = _measure(t, column), (">=", "<=") if good > poor else ("<=", ">=")
        exact = "::FLOAT" * (column.type == "FLOAT")  # a FLOAT's 0.1 is not a DOUBLE's
        grades.append(
            f"""{identifier(column.name)} := CASE WHEN {builtin("isnan", value)} THEN NULL
                WHEN {value} {better} {double(good)}{exact} THEN 'good'
                WHEN {value} {worse} {double(poor)}{exact} THEN 'poor' WHEN {value} IS NOT NULL THEN 'fair' END"""
        )
    if not grades:
        raise InputError("thresholds must name a column, as in {'price': [140, 110]}")
    return f"SELECT {t.with_columns({'grades': builtin('struct_pack', *grades)})} FROM {t.sql}"


def _pairs(t: Source, argument: str, given: dict[str, list[float]], shape: str) -> dict[Column, list[float]]:
    for name, pair in given.items():
        if len(pair) != 2 or pair[0] == pair[1]:
            raise InputError(f"{argument} for {literal(name)} must be two different numbers, {shape}, not {pair}")
    return {t.schema.column(name, argument): pair for name, pair in given.items()}


def _measure(t: Source, column: Column) -> str:
    family = family_of(column.type)
    if family in (None, "text"):
        raise InputError(f"criterion '{column.name}' must be numeric, not {column.type}. Cast it in a subquery")
    if family == "ordinal":
        return f"({builtin('enum_code', t.ref(column))}::DOUBLE + 1)"
    return number_sql(t.ref(column), column.type)
