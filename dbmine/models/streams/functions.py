"""Stream trees in SQL. DuckDB sorts the rows, past memory if need be, and they reach the method through a spool."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from dbmine.bridge import Call, Column, Feed, Key, Reads, Source, builtin, identifier, literal, sql_function
from dbmine.bridge.mapping import mapped, succeeded
from dbmine.features.feeds import Exclude, Features, feature_columns, named_columns
from dbmine.features.types import family_of, number_sql
from dbmine.models.model_feeds import leading_columns, model_feeds
from dbmine.models.streams.settings import Settings
from dbmine.models.streams.steps import _learn_streams, _open_stream_spool, layout_of, stored_type
from dbmine.models.training_feeds import NO_CLASSES, UNDECIDED_CLASSES, Positive, Target
from dbmine.runtime import InputError
from dbmine.runtime.arguments import check_options

_HISTORY = """STRUCT(
    sample BIGINT, time {}, rows BIGINT, accuracy DOUBLE, old_error DOUBLE, new_error DOUBLE, replaced BOOLEAN
)[]"""
_NO_MODELS = "(SELECT NULL::VARCHAR AS model WHERE false)"
_STREAM_FEEDS = Reads(target=Key("class"), time=Feed(nullable=False), stream=Feed())


@sql_function()
def stream_trees(
    call: Call,
    t: Annotated[Source, _STREAM_FEEDS, "One row a case."],
    target: Target,
    time: Annotated[str, "The column that orders the rows: a number, date or time. Rows without it are left out."],
    stream: Annotated[
        str | None, "The column that says which stream a row belongs to; by default there is one."
    ] = None,
    features: Features = None,
    exclude: Exclude = None,
    positive: Positive = None,
    params: Annotated[
        dict[str, Any] | str | None, "The sample sizes and the trees' limits, as a struct or JSON."
    ] = None,
) -> str:
    """A classification tree for each stream that follows its changes: a model row, with `last_time` and `history`.

    The rows are cut into samples in order of time. A tree is grown on each, and replaces the stream's tree if it errs
    less on rows that neither has seen. Memory does not grow with the stream.

    Example:
        CREATE TABLE readings AS SELECT i // 2 AS minute, i % 2 AS sensor, i % 97 AS heat,
            (i % 97 > 40) = (i < 1000) AS alarm FROM range(2000) r(i);
        SELECT sensor, unnest(history, recursive := true) FROM stream_trees('readings', 'alarm', 'minute', 'sensor');
    """
    label, clock = t.column("target"), t.column("time")
    if family_of(clock.type) not in ("number", "date", "duration"):
        raise InputError(f"time '{clock.name}' must be a number, date or time, not {clock.type[:40]}. Cast it")
    if label == clock:
        raise InputError(f"'{label.name}' cannot be both target and time")
    if not (columns := feature_columns(call, "t", "target", "time", "stream")):
        raise InputError("t has no column to learn from beside the target and the time")
    setup = {
        "target": label.name,
        "target_type": "ENUM" if label.type.startswith("ENUM") else label.type,
        "time": clock.name,
        "columns": [(each.name, stored_type(each)) for each in columns],
        "keep_all": features is not None,
        "settings": check_options(Settings, "stream_trees", params),
        "positive": positive if positive is None or isinstance(positive, str) else literal(positive),
    }
    groups = list(dict.fromkeys([*call.group_columns, *named_columns(call, "t", "stream")]))
    classes = _as_spelt(t, label) + f"::{UNDECIDED_CLASSES}" * (label.type == NO_CLASSES)
    return _query(call, t, groups, classes, t["time"], clock.type, setup=json.dumps(setup))


@sql_function(grouped=False)
def update_model(
    call: Call,
    model: Annotated[Source, Reads(model_feeds), "A model table, as `stream_trees` or `update_model` returns it."],
    t: Annotated[Source, Reads(), "Further rows with the same columns, none earlier than its stream's `last_time`."],
) -> str:
    """The models after more rows, as if `stream_trees` had got all the rows at once. A new stream gets a new model.

    Example:
        CREATE TABLE readings AS SELECT i AS minute, i % 97 AS heat, (i % 97 > 40) = (i < 500) AS alarm
            FROM range(1000) r(i);
        CREATE TABLE alarms AS FROM stream_trees('(FROM readings WHERE minute < 500)', 'alarm', 'minute');
        SELECT rows, last_time FROM update_model('alarms', '(FROM readings WHERE minute >= 500)');
    """
    classes, clock = model.schema.find("classes"), model.schema.find("last_time")
    if not (classes and classes.is_list and clock and family_of(clock.type) in ("number", "date", "duration")):
        raise InputError(
            "only what stream_trees returned can be updated, with all its columns. Train other models again"
        )
    groups = [t.schema.column(column.name) for column in leading_columns(call)]
    label = _named_by_model(call, t, "target", classes.element_type)
    return _query(call, t, groups, label, _named_by_model(call, t, "time", clock.type), clock.type, model=model)


def _as_spelt(t: Source, column: Column) -> str:
    """A model table cannot keep its classes' collation, so no call may use one."""
    return t.ref(column) + ' COLLATE "binary"' * bool(column.folds)


def _named_by_model(call: Call, t: Source, role: str, kind: str) -> str:
    """The column that the model names as its target or time. The plan is written before the model can be read."""

    def converted(column: Column) -> str:
        sql = _as_spelt(t, column)
        if column.type == kind:
            return sql
        mend = literal(f", which does not fit the model's {kind[:40]}")
        failure = call.failure(
            literal(f"{role} '{column.name}' holds "), builtin("left", f"({sql})::VARCHAR", 40), mend
        )
        return f"coalesce(TRY_CAST(({sql})::VARCHAR AS {kind}), CASE WHEN {sql} IS NOT NULL THEN {failure} END)"

    choices = [f"WHEN {literal(column.name)} THEN {converted(column)}" for column in t.schema.columns]
    return f"CASE opened.{role} {' '.join(choices)} END"


def _query(
    call: Call,
    t: Source,
    groups: Sequence[Column],
    label: str,
    time: str,
    time_type: str,
    *,
    model: Source | None = None,
    setup: str | None = None,
) -> str:
    models = f"__dbmine_models AS MATERIALIZED (FROM {model.sql if model else _NO_MODELS})"
    opened = call.step(_open_stream_spool, model="__dbmine_models", t=f"(FROM {t.sql} LIMIT 0)", setup=setup)
    keys = "".join(f"{identifier(column.name)}, " for column in groups)
    # Rows of one time are ordered by what they hold, so that the order in which they are stored does not matter.
    content = builtin("hash", *map(t.ref, sorted(t.schema.columns, key=lambda column: column.name.lower())))
    own = "__dbmine_position", "__dbmine_text", number_sql("__dbmine_time", time_type), "__dbmine_time::VARCHAR"
    spooled = mapped("opened.handle", *own, *layout_of(call).sql("t", "opened.wanted"))
    old_classes = f"""UNION ALL BY NAME SELECT *, __dbmine_class::VARCHAR AS __dbmine_text
        FROM (SELECT {keys}unnest(classes) AS __dbmine_class FROM __dbmine_models)"""
    learned = call.step(
        _learn_streams, parts="__dbmine_parts", model="__dbmine_models", group_by=[each.name for each in groups] or None
    )
    return f"""
        WITH {models}, __dbmine_opened AS MATERIALIZED (FROM {opened}),
        __dbmine_numbered AS (
            SELECT *, __dbmine_class::VARCHAR AS __dbmine_text,
                row_number() OVER (ORDER BY {keys}__dbmine_time, {content}) AS __dbmine_position
            FROM (SELECT t.*, {label} AS __dbmine_class, {time} AS __dbmine_time FROM {t.sql}, __dbmine_opened opened) t
            WHERE __dbmine_class IS NOT NULL AND __dbmine_time IS NOT NULL
        ), __dbmine_parts AS MATERIALIZED (
            SELECT found.*, opened.token AS __dbmine_token FROM (
                SELECT {keys}__dbmine_class, __dbmine_text, {builtin("min", "__dbmine_position")} AS __dbmine_first,
                    {builtin("max", "__dbmine_position")} AS __dbmine_last
                FROM (SELECT t.*, {spooled} AS __dbmine_answer FROM __dbmine_numbered t, __dbmine_opened opened) t
                WHERE {succeeded("__dbmine_answer")} GROUP BY ALL
                {old_classes if model else ""}
            ) found, __dbmine_opened opened
        )
        SELECT * REPLACE (
            last_time::{time_type} AS last_time,
            history::{_HISTORY.format("VARCHAR")}::{_HISTORY.format(time_type)} AS history
        ) FROM {learned}"""
