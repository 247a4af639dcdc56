"""Rough sets in SQL."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
import pyarrow as pa

from dbmine.bridge import Call, Column, Context, Feed, Key, KeyOf, Range, Reads, Result, Rows, table_function
from dbmine.rough import file_functions as file_functions
from dbmine.rough.conditions import Conditions
from dbmine.runtime import InputError, Lists

if TYPE_CHECKING:
    from dbmine.rough.table import DecisionTable


def _columns(call: Call, argument: str) -> list[Column]:
    schema, decision = call.schemas["t"], call.arguments["decision"]
    columns = list(dict.fromkeys(schema.column(name, argument) for name in call.arguments.get(argument) or []))
    if argument != "exclude" and schema.column(decision, "decision") in columns:
        raise InputError(f"'{decision}' is the decision. Take it out of {argument}")
    return columns


def _attribute_feeds(call: Call) -> dict[str, Feed]:
    """The bound attributes as given, then the others by name, so that lists of them come out sorted."""
    schema, bound = call.schemas["t"], _columns(call, "bound")
    if call.arguments["attributes"] is None:
        others = set(schema.columns) - {schema.column(call.arguments["decision"], "decision"), *call.group_columns}
    else:
        others = set(_columns(call, "attributes"))
    columns = [*bound, *sorted(others - {*bound, *_columns(call, "exclude")}, key=lambda column: column.name)]
    nullable = call.arguments["missing"] != "drop"
    return {
        f"attribute {index}": Key(f"attribute {index}", column=column.name, nullable=nullable)
        for index, column in enumerate(columns)
    }


Table = Annotated[Rows, Reads(_attribute_feeds, decision=Key("decision")), "The decision table, one row a case."]
Decision = Annotated[str, "The column to decide. Rows where it is NULL are left out."]
Attributes = Annotated[list[str] | None, "The columns to decide by; by default every other column."]
Exclude = Annotated[list[str] | None, "Columns that are not attributes, such as an id."]
Missing = Annotated[
    Literal["any", "value", "drop"],
    "A NULL attribute tells no rows apart ('any'), is a value like the others ('value'), or drops its row ('drop').",
]


@table_function({"attributes": "VARCHAR[]", "size": "INTEGER"})
def reducts(
    context: Context,
    t: Table,
    decision: Decision,
    attributes: Attributes = None,
    exclude: Exclude = None,
    missing: Missing = "any",
    kind: Annotated[
        Literal["all", "shortest", "one"], "Every reduct, all those of the least size, or one short one found greedily."
    ] = "all",
) -> Iterator[Result]:
    """The minimal sets of attributes that decide as well as all the attributes do.

    A reduct tells apart every two rows that have different decisions and that all the attributes tell apart. If
    there are no such rows, the one reduct is empty.

    Example:
        CREATE TABLE loans AS FROM (VALUES
            ('young', 'low', 'rents', 'no'), ('young', 'high', 'owns', 'yes'), ('older', 'low', 'owns', 'no'),
            ('older', 'high', 'rents', 'yes'), ('middle', 'low', 'rents', 'no')) t(age, savings, home, loan);
        FROM reducts('loans', 'loan') ORDER BY size;
    """
    from dbmine.rough.reducts import all_reducts, one_reduct, shortest_reducts

    if len(t) == 0:
        return
    coded, work = _coded(context, t), context.work
    names = pa.array([column.name for column in _attributes(context.call)], pa.large_string())
    search = {"all": all_reducts, "shortest": shortest_reducts, "one": one_reduct}[kind]
    count = 0
    for batch in search(coded, work):
        work.need_rows(len(batch), "use kind := " + ("'shortest' or 'one'" if kind == "all" else "'one'"))
        work.progress(count := count + len(batch), None, "reducts")
        named = pa.DictionaryArray.from_arrays(batch.values, names, safe=False)
        sizes = np.diff(batch.offsets).astype(np.min_scalar_type(len(names)))
        yield {"attributes": Lists(batch.offsets, named), "size": sizes}


@table_function({"attribute": "VARCHAR"})
def core_attributes(
    context: Context,
    t: Table,
    decision: Decision,
    attributes: Attributes = None,
    exclude: Exclude = None,
    missing: Missing = "any",
) -> Result:
    """The attributes that are in every reduct: each is the only one to tell apart some rows with different decisions.

    Example:
        CREATE TABLE loans AS FROM (VALUES
            ('young', 'low', 'rents', 'no'), ('young', 'high', 'rents', 'yes'), ('older', 'low', 'owns', 'yes'))
            t(age, savings, home, loan);
        FROM core_attributes('loans', 'loan');
    """
    from dbmine.rough.reducts import core

    if len(t) == 0:
        return {}
    columns = _attributes(context.call)
    return {"attribute": [columns[index].name for index in core(_coded(context, t), context.work)]}


@table_function(
    {"decision": KeyOf("decision"), "lower": "BIGINT", "upper": "BIGINT", "accuracy": "DOUBLE", "dependency": "DOUBLE"}
)
def approximations(
    context: Context,
    t: Table,
    decision: Decision,
    attributes: Attributes = None,
    exclude: Exclude = None,
    missing: Missing = "any",
) -> Result:
    """How well the attributes describe each decision.

    `lower` counts the rows that certainly have the decision, since all rows that look like them do. `upper` counts
    those that possibly have it, since one such row does. `accuracy` is lower / upper, and `dependency`, the same in
    every row, is the share of the table that is certain.

    Example:
        CREATE TABLE patients AS FROM (VALUES
            ('high', true, 'flu'), ('high', false, 'flu'), ('high', false, 'cold'), ('normal', true, 'cold'))
            t(fever, aches, illness);
        FROM approximations('patients', 'illness', ['fever', 'aches']);
    """
    from dbmine.rough.approximations import approximation_sizes

    if len(t) == 0:
        return {}
    lower, upper = approximation_sizes(_coded(context, t), context.work)
    dependency = np.full(len(lower), lower.sum() / len(t))
    sizes = {"lower": lower, "upper": upper, "accuracy": lower / upper, "dependency": dependency}
    return {"decision": np.arange(len(lower)), **sizes}


@table_function(
    {
        "condition": "VARCHAR",
        "decision": KeyOf("decision"),
        "size": "INTEGER",
        "matches": "BIGINT",
        "confidence": "DOUBLE",
    }
)
def decision_rules(
    context: Context,
    t: Table,
    decision: Decision,
    attributes: Attributes = None,
    exclude: Exclude = None,
    missing: Missing = "any",
    kind: Annotated[
        Literal["cover", "all"], "Few short rules that together match every row, or every minimal rule."
    ] = "cover",
    min_matches: Annotated[int, Range(1), "Leave out rules that match fewer rows."] = 1,
) -> Iterator[Result]:
    """Minimal rules: as few of a row's values as tell it apart from the rows with other decisions.

    `condition` is a SQL predicate over the table, with `size` tests. `matches` counts the rows where it is true, and
    `confidence` is the share of them that have the rule's decision.

    Example:
        CREATE TABLE loans AS FROM (VALUES
            ('young', 'low', 'rents', 'no'), ('young', 'high', 'rents', 'yes'), ('older', 'low', 'owns', 'yes'),
            ('older', 'high', 'owns', 'yes'), ('older', 'low', 'rents', 'no')) t(age, savings, home, loan);
        FROM decision_rules('loans', 'loan') ORDER BY matches DESC;
    """
    from dbmine.rough.covering import covering_rules
    from dbmine.rough.rules import all_rules

    if len(t) == 0:
        return
    coded, work = _coded(context, t), context.work
    conditions = Conditions(_attributes(context.call), [context.keys[name].texts() for name in _feeds(context.call)])
    for rules in all_rules(coded, min_matches, work) if kind == "all" else [covering_rules(coded, min_matches, work)]:
        sizes = np.diff(rules.attributes.offsets)
        codes = coded.values[rules.attributes.values, np.repeat(rules.rows, sizes)] - 1
        yield {
            "condition": conditions.write(rules.attributes, codes),
            "decision": coded.decisions[rules.rows],
            "size": sizes,
            "matches": rules.matches,
            "confidence": rules.correct / rules.matches,
        }


def _concept_columns(call: Call) -> dict[str, str | KeyOf]:
    names = [column.name for column in _columns(call, "bound")]
    if not names:
        raise InputError("bound is empty. Name the attributes to merge into a concept")
    if "concept" in map(str.lower, names):
        raise InputError("the bound attribute 'concept' is also a result column. Rename it in a subquery")
    return {**{name: KeyOf(feed) for name, feed in zip(names, _feeds(call), strict=False)}, "concept": "INTEGER"}


@table_function(_concept_columns)
def decompose(
    context: Context,
    t: Table,
    decision: Decision,
    bound: Annotated[list[str], "The attributes to merge into one concept."],
    attributes: Attributes = None,
    exclude: Exclude = None,
    missing: Missing = "any",
    exact: Annotated[bool, "Fail if the number of concepts cannot be proven the least in a few seconds."] = True,
) -> Result:
    """An intermediate concept with the fewest values that can replace the `bound` attributes.

    Two combinations of the bound attributes conflict if rows with them have different decisions, and the other
    attributes do not tell those rows apart. Returns each combination in the table, and an INTEGER `concept` from 0
    that differs between any two that conflict.

    Example:
        CREATE TABLE cars AS SELECT price, upkeep, safe, safe AND price + upkeep < 2 AS buy
            FROM range(3) a(price), range(2) b(upkeep), (VALUES (true), (false)) c(safe);
        FROM decompose('cars', 'buy', ['price', 'upkeep']);
    """
    from dbmine.rough.decomposition import concepts

    if len(t) == 0:
        return {}
    names = list(context.call.own_outputs)[:-1]
    coded = _coded(context, t)
    rows, numbers = concepts(coded, len(names), exact, context.work)
    result = {"concept": numbers}
    for name, feed, values in zip(names, _feeds(context.call), coded.values, strict=False):
        codes = values[rows].astype(np.int32) - 1
        result[name] = np.where(codes < len(context.keys[feed]), codes, -1)
    return result


def _feeds(call: Call) -> list[str]:
    return [name for name in call.feeds["t"] if name != "decision"]


def _attributes(call: Call) -> list[Column]:
    return [each.column for each in call.inputs["t"] if each.name.startswith("attribute ")]


def _coded(context: Context, table: Rows) -> "DecisionTable":
    from dbmine.rough.table import decision_table

    feeds, null_is_value = _feeds(context.call), context.call.arguments["missing"] == "value"
    sizes = [len(context.keys[name]) for name in feeds]
    return decision_table([table[name] for name in feeds], sizes, table["decision"], null_is_value, context.work)
