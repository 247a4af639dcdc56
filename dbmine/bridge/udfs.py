"""The scalar UDFs that plans call. They live at module level, because DuckDB crashes on a collected callable.

A UDF returns its error as a value for SQL's `error()` to raise, since a Python exception would drag in a traceback.
"""

import itertools
import json
import weakref
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from duckdb.func import ARROW, SPECIAL

from dbmine.bridge import interrupts, mapping, probe, setup
from dbmine.bridge.call import Call
from dbmine.bridge.declare import FUNCTIONS, ScalarFunction
from dbmine.bridge.plan import error_message, plan
from dbmine.bridge.results import CARRIERS, RIDERS, ResultColumn, carrier_of, fetcher_name, unpack_bundle
from dbmine.bridge.run import Run
from dbmine.runtime import Array, Cancelled, InputError

PORTS = 16  # the sink is called with a run's handle plus the number of a relation

_handles = itertools.count(PORTS, PORTS)
_runs: weakref.WeakValueDictionary[int, Run] = weakref.WeakValueDictionary()


def cancel_all() -> None:
    for reference in _runs.valuerefs():
        if run := reference():
            run.fail(Cancelled())


def _plan(spec: str) -> str:
    interrupts.cancel_on_interrupt(cancel_all)
    return plan(spec)


def _open(spec: str, environment_text: str) -> int:
    call, environment = Call(json.loads(spec)), json.loads(environment_text)
    run, handle = Run(call, environment), next(_handles)
    call.database.keep(run, environment["connection"], environment["query"])
    _runs[handle] = run
    return handle


def _are_equal(handles: Array) -> bool:
    raw = handles.tobytes()  # NumPy would release the GIL, and winning it back is slow
    return raw == raw[:8] * len(handles)


def _stretches(handles: Array) -> Iterator[tuple[int, int, int]]:
    """Handle, start and end of each stretch of equal handles. Under a correlated subquery a vector has several."""
    starts = [0] if _are_equal(handles) else [0, *(np.flatnonzero(handles[1:] != handles[:-1]) + 1).tolist()]
    return ((int(handles[start]), start, end) for start, end in zip(starts, [*starts[1:], len(handles)], strict=True))


def _numbers(vector: Any) -> Array:
    return np.frombuffer(vector.chunk(0).buffers()[1], np.int64, len(vector))


@cache
def _flags(count: int, failed: bool) -> Any:
    return pa.table({"failed": np.full(count, failed)})


def _sink(*vectors: Any) -> Any:
    handles, columns = _numbers(vectors[0]), vectors[1:]
    count = len(handles)
    if _are_equal(handles):
        return _flags(count, _receive(int(handles[0]), count, columns))
    failures = [
        _receive(handle, int((handles == handle).sum()), tuple(column.filter(handles == handle) for column in columns))
        for handle in np.unique(handles).tolist()
    ]
    return pa.array(np.isin(handles, np.unique(handles)[failures]))


def _receive(handle: int, count: int, columns: tuple[Any, ...]) -> bool:
    run = _runs[handle - handle % PORTS]
    run.receive(handle % PORTS, count, columns)
    return run.problem is not None


def _finish(handle: int, input_rows: int) -> dict[str, Any]:
    run = _runs[handle]
    size = run.finish(input_rows)
    return {"size": size, "error": None if run.problem is None else error_message(run.call.name, run.problem)}


@lru_cache(maxsize=64)
def _blank(count: int, kind: Any) -> Any:
    return pa.array(np.zeros(count), kind)


def _columns(handle: int) -> list[ResultColumn]:
    if (run := _runs.get(handle)) is None:
        raise InputError("too many cursors have left results unread. Call dbmine.register(cursor) to keep this one")
    return run.columns


@cache
def _fetcher(carrier: str) -> Callable[..., Any]:
    kinds = [CARRIERS[each] for each in (carrier, *RIDERS)]
    names = [f"slot_{slot}" for slot in range(len(kinds))]

    def fetch(handles: Any, bundle: Any, positions: Any) -> Any:
        rows, stretches, slots = _numbers(positions), list(_stretches(_numbers(handles))), []
        for column, kind in zip(unpack_bundle(int(_numbers(bundle)[0])), kinds, strict=True):
            if column < 0:
                slots.append(_blank(len(rows), kind))
                continue
            pieces = [_columns(handle)[column].fetch(rows[start:end], kind) for handle, start, end in stretches]
            slots.append(pieces[0] if len(pieces) == 1 else pa.concat_arrays([piece.cast(kind) for piece in pieces]))
        return pa.Table.from_arrays([pa.StructArray.from_arrays(slots, names)], ["bundle"])

    return fetch


def _map_rows(*vectors: Any) -> Any:
    columns = [vector.chunk(0) for vector in vectors[1:]]
    parts = []
    for handle, start, end in _stretches(_numbers(vectors[0])):
        own = columns if end - start == len(vectors[0]) else [column[start:end] for column in columns]
        parts.append(mapping.apply(handle, end - start, own, error_message))
    return pa.Table.from_arrays([parts[0] if len(parts) == 1 else pa.concat_arrays(parts)], ["mapped"])


@cache
def _scalar(name: str) -> Callable[..., Any]:
    function = FUNCTIONS[name]
    assert isinstance(function, ScalarFunction)
    kind = pa.struct({"value": CARRIERS[carrier_of(function.returns)], "error": pa.string()})

    def apply(*vectors: Any) -> Any:
        rows = zip(*(vector.to_pylist() for vector in vectors), strict=True)
        try:
            return pa.array([(None if None in row else function.body(*row), None) for row in rows], kind)
        except InputError as error:
            return pa.array([(None, error_message(name, error))] * len(vectors[0]), kind)

    return apply


def create_udfs(cursor: duckdb.DuckDBPyConnection) -> None:
    """UDFs belong to the whole database, and can be created only once."""
    create: Callable[..., Any] = cursor.create_function
    vectorised = {"type": ARROW, "null_handling": SPECIAL}
    create("__dbmine_plan", _plan, ["VARCHAR"], "VARCHAR")
    create("__dbmine_setup", setup.run, ["VARCHAR"], "VARCHAR")
    create("__dbmine_note", probe.note, ["VARCHAR", "VARCHAR"], "VARCHAR")
    create("__dbmine_open", _open, ["VARCHAR", "VARCHAR"], "BIGINT", side_effects=True)
    create("__dbmine_sink", _sink, None, "BOOLEAN", side_effects=True, **vectorised)
    outcome = cursor.sqltype("STRUCT(size BIGINT, error VARCHAR)")
    create("__dbmine_finish", _finish, ["BIGINT", "BIGINT"], outcome, side_effects=True)
    create(mapping.UDF, _map_rows, None, cursor.sqltype(mapping.SQL_TYPE), side_effects=True, **vectorised)
    for carrier in CARRIERS:
        slots = ", ".join(f"slot_{slot} {each}" for slot, each in enumerate((carrier, *RIDERS)))
        fetch, kind = _fetcher(carrier), cursor.sqltype(f"STRUCT({slots})")
        create(fetcher_name(carrier), fetch, ["BIGINT"] * 3, kind, side_effects=True, **vectorised)
    for name, function in FUNCTIONS.items():
        if isinstance(function, ScalarFunction):
            kind = cursor.sqltype(f"STRUCT(value {carrier_of(function.returns)}, error VARCHAR)")
            create(f"__dbmine_{name}", _scalar(name), None, kind, **vectorised)
