"""The SQL behind a table function. Planning may run several times for one query, so it must be repeatable.

A plan opens a run, streams each relation into it through the sink, finishes it, and fetches the result a vector at a
time. All of that happens inside the caller's query, which is why CTEs, temp tables and uncommitted rows work.
"""

import json

from dbmine.bridge import probe, setup
from dbmine.bridge.call import POSITION, Call, Input, public_name
from dbmine.bridge.declare import RowFunction, SqlFunction
from dbmine.bridge.feeds import Key, KeyList, KeyOf
from dbmine.bridge.results import bundles, carrier_of, fetcher_name, pack_bundle
from dbmine.bridge.source import Source, with_columns
from dbmine.bridge.wire import Wire, wire_of
from dbmine.runtime import InputError
from dbmine.runtime.quoting import builtin, identifier, literal, relation_sql

SETTINGS = ("threads", "memory_limit", "temp_directory", "max_temp_directory_size", "enable_external_access")


def plan(spec_text: str) -> str:
    """A probe of the next relation whose columns are unknown, or else the whole plan."""
    spec = json.loads(spec_text)
    if probed := spec.pop("probing", None):
        spec.setdefault("columns", {})[probed] = probe.noted_columns()
    try:
        call = Call(spec)
        for relation, source in call.sources.items():
            if relation not in call.schemas:
                next_spec = json.dumps({**spec, "probing": relation})
                return probe.probe_then(source, builtin("__dbmine_plan", literal(next_spec)))
        return _written_plan(call) if isinstance(call.function, SqlFunction) else _whole_plan(call)
    except InputError as error:
        setup.undo(spec["function"])
        return "FROM " + builtin("query", builtin("error", literal(error_message(public_name(spec), error))))


def error_message(function: str, error: object) -> str:
    """Names the function, and disarms control characters that a quoted value may hold."""
    return f"{function}: " + "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(error))


def _written_plan(call: Call) -> str:
    given = call.arguments | {relation: Source(call, relation) for relation in call.sources}
    return str(call.function.body(call, **{each.name: given.get(each.name) for each in call.function.own_parameters}))


def _whole_plan(call: Call) -> str:
    wires = {domain: wire_of(call, domain) for domain in call.domains}
    settings = [f"{name} := {builtin('current_setting', literal(name))}" for name in SETTINGS]
    caller = [
        f"connection := {builtin('current_connection_id')}",
        f"query := {builtin('current_query_id')}",
        f"catalog := {builtin('current_database')}",
    ]
    environment = builtin("to_json", builtin("struct_pack", *settings, *caller))
    opened = f"SELECT {builtin('__dbmine_open', literal(call.to_json()), environment)} AS handle"
    feeds = [_feed(call, relation, port, wires) for port, relation in enumerate(call.sources)]
    counted = "(SELECT 0 AS sunk)"
    if call.annotated:
        counted = f"(SELECT {builtin('count')} AS sunk FROM __dbmine_input)"
    fed = " UNION ALL ".join([f"SELECT handle, sunk FROM __dbmine_run, {counted}", *feeds])
    finish = builtin("__dbmine_finish", "handle", builtin("max", "sunk"))
    finished = f"(SELECT handle, {finish} AS outcome FROM ({fed}) GROUP BY handle)"
    size = f"CASE WHEN outcome.error IS NULL THEN outcome.size ELSE {builtin('error', 'outcome.error')} END"
    if call.annotated:
        # The rows are numbered once: a second reading could give others, or another order.
        rows = f"""__dbmine_input AS MATERIALIZED (
            SELECT *, row_number() OVER () - 1 AS {POSITION} FROM {relation_sql(call.sources[call.annotated])}
        ), __dbmine_rows AS (
            SELECT input.*, run.handle AS __dbmine_handle
            FROM __dbmine_input input, (SELECT handle FROM {finished} WHERE {size} >= 0) run
        )"""
    else:
        # DuckDB scans a materialized CTE on all threads, and an unnest on one.
        rows = f"""__dbmine_rows AS {"MATERIALIZED" if call.function.unordered else "NOT MATERIALIZED"} (
            SELECT handle AS __dbmine_handle, unnest({builtin("range", size)}) AS {POSITION} FROM {finished}
        )"""
    return f"WITH __dbmine_run AS MATERIALIZED ({opened}), {rows} {_fetch(call, wires)}"


def _feed(call: Call, relation: str, port: int, wires: dict[str, Wire]) -> str:
    inputs = call.inputs[relation]
    values = "".join(f", {_send(each, wires)} AS value_{index}" for index, each in enumerate(inputs))
    present = [f"source.{identifier(each.column.name)} IS NOT NULL" for each in inputs if not each.feed.nullable]
    source = "__dbmine_input" if relation == call.annotated else relation_sql(call.sources[relation])
    rows = f"SELECT true{values} FROM {source} source WHERE {' AND '.join(present) or 'true'}"
    sent = [f"input.value_{index}" for index in range(len(inputs))]
    sink = builtin("__dbmine_sink", f"run.handle + {port}", *sent)
    failure = builtin("error", f"({builtin('__dbmine_finish', 'run.handle', 0)}).error")
    sunk = builtin("count", f"CASE WHEN {sink} THEN {failure} END")
    return f"SELECT run.handle, {sunk} FROM ({rows}) input, __dbmine_run run GROUP BY run.handle"


def _send(each: Input, wires: dict[str, Wire]) -> str:
    sql = each.feed.select(f"source.{identifier(each.column.name)}", each.column)
    if isinstance(each.feed, KeyList):
        present = builtin("list_filter", sql, "lambda element: element IS NOT NULL")
        sent = wires[each.feed.domain].send("element", each.column.element_type)
        return builtin("list_transform", present, f"lambda element: {sent}")
    return wires[each.feed.domain].send(sql, each.column.type) if isinstance(each.feed, Key) else sql


def _fetch(call: Call, wires: dict[str, Wire]) -> str:
    carriers = [
        wires[kind.domain].carrier + "[]" * kind.depth if isinstance(kind, KeyOf) else carrier_of(kind)
        for kind in call.outputs.values()
    ]
    fetches = []
    slots: dict[int, str] = {}
    for number, bundle in enumerate(bundles(carriers)):
        fetch = builtin(fetcher_name(carriers[bundle[0]]), "__dbmine_handle", pack_bundle(bundle), POSITION)
        fetches.append(f"{fetch} AS __dbmine_{number}")
        slots |= {column: f"(fetched.__dbmine_{number}).slot_{slot}" for slot, column in enumerate(bundle)}
    own = {name: _receive(slots[column], kind, wires) for column, (name, kind) in enumerate(call.outputs.items())}
    if isinstance(call.function, RowFunction) and call.function.reshape:
        own = call.function.reshape(call, "fetched", own)
    columns = with_columns("fetched", call.schemas[call.annotated].columns if call.annotated else (), own)
    return f"SELECT {columns} FROM (SELECT *, {', '.join(fetches)} FROM __dbmine_rows) fetched"


def _receive(sql: str, kind: str | KeyOf, wires: dict[str, Wire]) -> str:
    return wires[kind.domain].receive(sql, kind.depth) if isinstance(kind, KeyOf) else f"{sql}::{kind}"
