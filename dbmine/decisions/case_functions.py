"""Case-based reasoning in SQL."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Annotated

import numpy as np

from dbmine.bridge import (
    Call,
    Column,
    Context,
    Feed,
    Label,
    Range,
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
from dbmine.decisions.plans import POSITION, numbered
from dbmine.features.feeds import Exclude, feature_columns, feeds_of, raw_table
from dbmine.runtime import InputError
from dbmine.runtime.work import MAX_RESULTS

_MATCH = {"__dbmine_query": "BIGINT", "__dbmine_case": "BIGINT", "__dbmine_similarity": "DOUBLE", POSITION: "BIGINT"}


@dataclass(frozen=True, kw_only=True)
class _Folded(Label):
    """Text as a collation compares it."""

    folds: tuple[str, ...]

    def select(self, sql: str, column: Column) -> str:
        return reduce(lambda text, fold: builtin(fold, text), self.folds, super().select(sql, column))


def _compared(relation: str) -> Callable[[Call], dict[str, Feed]]:
    def feeds(call: Call) -> dict[str, Feed]:
        columns = [call.schemas[relation].column(name) for name in call.arguments["columns"]]
        found = feeds_of(columns, relation)
        for column, (name, feed) in zip(columns, found.items(), strict=True):
            folds = {fold for schema in call.schemas.values() for fold in schema.column(column.name).folds}
            if folds and column.type == "VARCHAR" and isinstance(feed, Label):
                found[name] = _Folded(feed.domain, column=column.name, nullable=True, folds=tuple(sorted(folds)))
        return {POSITION: Feed(), **found}

    return feeds


@table_function(_MATCH, grouped="queries", parallel=True)
def _match_cases(
    context: Context,
    cases: Annotated[Rows, Reads(_compared("cases"))],
    queries: Annotated[Rows, Reads(_compared("queries"))],
    k: int,
    columns: list[str],
    named: list[str],
    weights: dict[str, float],
) -> Iterator[Result]:
    from dbmine.decisions.cases import most_similar

    if len(cases) and len(queries):
        context.work.need_rows(len(queries) * min(k, len(cases)), "lower k")
        order = np.argsort(cases[POSITION], kind="stable")
        known, asking = raw_table(context, "cases", cases).take(order), raw_table(context, "queries", queries)
        asked, found, similarity = most_similar(known, asking, k, named, weights, context.work)
        query, place = np.broadcast_arrays(queries[POSITION][asked, None], np.arange(1, found.shape[1] + 1))
        matches = query, cases[POSITION][order[found]], similarity, place
        yield {name: values.ravel() for name, values in zip(_MATCH, matches, strict=True)}


@sql_function(grouped="queries")
def similar_cases(
    call: Call,
    cases: Annotated[Source, Reads(), "Past cases, with their solutions."],
    queries: Annotated[Source, Reads(), "New cases."],
    k: Annotated[int, Range(1), "How many past cases to give for each new one."] = 5,
    features: Annotated[
        list[str] | None,
        "The columns to compare; by default all shared ones but constants and unique text that no query has.",
    ] = None,
    weights: Annotated[dict[str, float] | None, "A weight for any of the features. The others weigh 1."] = None,
    exclude: Exclude = None,
    max_results: Annotated[int, Range(1), "Fail rather than return more rows."] = MAX_RESULTS,
) -> str:
    """Each new case with its `k` most similar past ones: `match` (the past case's row), `similarity` and `place`.

    Similarity runs from 0 to 1. It is the weighted mean over the features that the new case has a value for.

    Example:
        CREATE TABLE repairs AS FROM (VALUES
            ('pump', 3, 'new seal'), ('pump', 9, 'new bearing'), ('fan', 4, 'new belt')) t(machine, age, fix);
        CREATE TABLE faults AS FROM (VALUES ('pump', 8), ('fan', NULL)) t(machine, age);
        FROM similar_cases('repairs', 'faults', k := 2, weights := {'machine': 2});
    """
    call.check_beside_groups(["match", "similarity", "place"])
    columns = [
        column.name
        for column in feature_columns(call, "cases")
        if (queries.schema.find(column.name) if features is None else queries.schema.column(column.name, "features"))
    ]
    if not columns:
        raise InputError("cases and queries share no column to compare. Give the features the same names in both")
    weight_of = {cases.schema.column(name, "weights").name: weight for name, weight in (weights or {}).items()}
    for name in sorted(weight_of.keys() - columns):
        raise InputError(f"weights has {literal(name)}, which is not among the features: {', '.join(columns)}")
    matches = call.step(
        _match_cases,
        cases="__dbmine_cases",
        queries="__dbmine_queries",
        k=k,
        columns=columns,
        named=list(weight_of) if features is None else columns,
        weights=weight_of,
        group_by=[column.name for column in call.group_columns],
        max_results=max_results,
    )
    # Cases are numbered in the order of their values, so that ties do not depend on how they are stored.
    by_value = "ORDER BY " + ", ".join(map(cases.ref, cases.schema.columns))
    row = builtin("struct_pack", *(f"{identifier(each.name)} := {cases.ref(each)}" for each in cases.schema.columns))
    own = {"match": "cases.match", "similarity": "matches.__dbmine_similarity", "place": f"matches.{POSITION}"}
    return f"""WITH __dbmine_cases AS MATERIALIZED ({numbered(cases, by_value)}),
            __dbmine_queries AS MATERIALIZED ({numbered(queries)})
        SELECT {queries.with_columns(own)} FROM __dbmine_queries queries LEFT JOIN (
            {matches} matches JOIN (SELECT {row} AS match, {POSITION} FROM __dbmine_cases cases) cases
            ON cases.{POSITION} = matches.__dbmine_case
        ) ON matches.__dbmine_query = queries.{POSITION} ORDER BY queries.{POSITION}, matches.{POSITION}"""
