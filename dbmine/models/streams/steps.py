"""The two steps of a stream's query: one opens a spool for the rows, and one learns from it."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pyarrow as pa

from dbmine.bridge import Call, Column, Context, Key, KeyOf, Label, Number, Reads, Result, Rows, Text, table_function
from dbmine.features.feeds import usable_columns
from dbmine.features.vectors import VectorLayout
from dbmine.models.model_feeds import model_columns, model_row
from dbmine.runtime import InputError, Lists

if TYPE_CHECKING:
    from dbmine.models.streams.stream import Setup

_Models = Annotated[Rows, Reads(json=Text(column="model"))]
_PART_FEEDS = Reads(
    label=Key("class", column="__dbmine_class"),
    text=Label("text", column="__dbmine_text"),
    first=Number(column="__dbmine_first"),
    last=Number(column="__dbmine_last"),
    token=Number(column="__dbmine_token"),
)


def layout_of(call: Call) -> VectorLayout:
    return VectorLayout(usable_columns(call, "t"))


def stored_type(column: Column) -> str:
    return "VARCHAR COLLATED" if column.folds else column.type


@table_function({"handle": "BIGINT", "token": "BIGINT", "wanted": "BOOLEAN[]", "target": "VARCHAR", "time": "VARCHAR"})
def _open_stream_spool(context: Context, model: _Models, t: Annotated[Rows, Reads()], setup: str | None) -> Result:
    """Of `t` it needs only the columns' names and types. Without a `setup`, the models hold it."""
    from dbmine.features.raw import require_columns
    from dbmine.models.streams.spooling import RowSpool
    from dbmine.runtime.disk import scratch_file

    shared, layout, schema = _setup(model, setup), layout_of(context.call), context.call.schemas["t"]
    require_columns([shared.target, shared.time], [column.name for column in schema.columns])
    require_columns([name for name, _ in shared.columns], [each.name for each in (*layout.numbers, *layout.texts)])
    spool = RowSpool(layout, scratch_file(context.work), shared)
    wanted = {name.lower() for name, _ in shared.columns}
    flags = pa.array([int(column.name.lower() in wanted) for column in layout.texts], pa.int64())
    return {
        "handle": [context.publish(spool)],
        "token": [spool.token],
        "wanted": Lists(np.array([0, len(flags)]), flags),
        "target": [schema.column(shared.target).name],
        "time": [schema.column(shared.time).name],
    }


def _setup(model: Rows, text: str | None) -> "Setup":
    from dbmine.models.format import from_json
    from dbmine.models.streams.settings import Settings
    from dbmine.models.streams.stream import Setup

    if text is not None:
        given: dict[str, Any] = json.loads(text)
        given["columns"], given["settings"] = tuple(map(tuple, given["columns"])), Settings(**given["settings"])
        return Setup(**given)
    setups = {Setup.of(from_json(each)) for each in model["json"].to_list()}
    if len(setups) != 1:
        raise InputError(
            "the models differ in their columns or params. Update each kind by itself"
            if setups
            else "model has no rows"
        )
    return setups.pop()


@table_function({**model_columns(KeyOf("class", 1)), "last_time": "VARCHAR", "history": "JSON"}, local=True)
def _learn_streams(context: Context, parts: Annotated[Rows, _PART_FEEDS], model: _Models) -> Result:
    """`parts` has each of a stream's classes, old ones too, with its text and where its rows lie in the spool."""
    import pyarrow.compute as pc

    from dbmine.models.examples import MAX_CLASSES
    from dbmine.models.format import from_json
    from dbmine.models.labels import positive_class
    from dbmine.models.streams.cases import Cases
    from dbmine.models.streams.spooling import SPOOLS
    from dbmine.models.streams.stream import Stream

    if len(parts) == 0:
        raise InputError("t has no row with a target and a time, so there is nothing to learn from")
    if len(model) > 1:
        raise InputError("model has several rows for one stream. Choose one in a subquery")
    spool, keys = SPOOLS[int(parts["token"][0])], context.keys
    setup, classes = spool.setup, tuple(keys["class"].texts().to_pylist())
    if len(keys["class"].all_values) > MAX_CLASSES:
        raise InputError(f"target '{setup.target}' has over {MAX_CLASSES:,} classes. If it holds amounts, bin it first")
    spellings = keys["text"].texts().take(parts["text"])

    def places(texts: Any) -> Any:
        found = pc.index_in(texts.cast(pa.large_string()), spellings)
        if found.null_count:
            raise InputError("the model's columns do not fit its JSON. Keep them as they came")
        return parts["label"][found.to_numpy()].astype(np.int32)

    stream = Stream.begin(setup, classes)
    if len(model):
        old = from_json(model["json"].to_list()[0])
        stream = Stream.resume(old, classes, places(pa.array(old.classes, pa.large_string())))
    if not np.isnan(parts["first"]).all():
        first, last = int(np.nanmin(parts["first"])), int(np.nanmax(parts["last"]))
        done = 0
        for (labels, times, time_texts), raw in spool.read(first, last):
            context.work.progress(done := done + len(raw), last + 1 - first, "rows")
            stream.add(Cases.of(setup.columns, raw, places(labels)), times.to_numpy(), time_texts, context.work)
    every = tuple(keys["class"].all_values.cast(pa.large_string()).to_pylist())
    new = stream.model(positive_class(every, setup.target_type, setup.positive), context.work)
    own = {"last_time": [stream.last_time[1]], "history": [json.dumps(list(stream.history))]}
    return {**model_row(new, np.arange(len(classes))), **own}
