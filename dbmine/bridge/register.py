"""Putting dbmine's functions on a connection, without writing to the user's file."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import duckdb

from dbmine.bridge.database import Database
from dbmine.bridge.declare import FUNCTIONS, REQUIRED, Function, ScalarFunction, SqlScalar, TableFunction
from dbmine.bridge.prefix import attach_prefix
from dbmine.bridge.udfs import create_udfs
from dbmine.runtime import InputError
from dbmine.runtime.quoting import builtin, identifier, literal

if TYPE_CHECKING:
    from dbmine.runtime.cluster import Cluster

_TOKEN = "__dbmine.main.token()"

_installing = threading.Lock()


def register(connection: duckdb.DuckDBPyConnection, scheduler: str | None = None) -> duckdb.DuckDBPyConnection:
    """Give a connection or cursor dbmine's functions, and return it. Safe to repeat.

    With the address of a Dask `scheduler`, all connections to this database send their heavy work there.
    """
    with _installing, connection.cursor() as private:  # private, so that the caller's rollback undoes none of it
        if token := _installed_token(private):
            connection.execute(_macros("TEMP MACRO ", literal(token)))
        else:
            token = _install(private, connection)
    [(connection_id,)] = connection.execute(f"SELECT {builtin('current_connection_id')}").fetchall()
    Database.of(token).add(connection, connection_id)
    if scheduler is not None:
        Database.of(token).use_cluster(_cluster(connection, scheduler))
    return connection


def _cluster(connection: duckdb.DuckDBPyConnection, scheduler: str) -> "Cluster":
    from dbmine.runtime.cluster import Cluster

    if not connection.execute(f"SELECT {builtin('current_setting', literal('enable_external_access'))}").fetchall()[0][
        0
    ]:
        raise duckdb.PermissionException("a scheduler needs enable_external_access, which is off")
    try:
        return Cluster(scheduler)
    except InputError as error:
        raise duckdb.ConnectionException(str(error)) from error


def _installed_token(cursor: duckdb.DuckDBPyConnection) -> str | None:
    names = cursor.execute(f"SELECT database_name FROM {builtin('duckdb_databases')}").fetchall()
    if ("__dbmine",) not in names:
        return None
    return str(cursor.execute(f"SELECT {_TOKEN}").fetchall()[0][0])


def _install(cursor: duckdb.DuckDBPyConnection, connection: duckdb.DuckDBPyConnection) -> str:
    """What all connections to a database share, and the first one's macros."""
    token = uuid.uuid4().hex
    create_udfs(cursor)
    cursor.execute(f"ATTACH ':memory:' AS __dbmine (READ_WRITE); CREATE MACRO __dbmine.token() AS {literal(token)}")
    # DuckDB takes a third of a millisecond to create a macro, so the two sets are made side by side.
    with ThreadPoolExecutor(1) as beside:
        prefix = beside.submit(attach_prefix, cursor, _macros("MACRO ", _TOKEN))
        connection.execute(_macros("TEMP MACRO ", literal(token)))
    prefix.result()
    return token


def _macros(prefix: str, token: str) -> str:
    """`token` is SQL for the name under which `Database` knows this database."""
    return "".join(
        f"CREATE OR REPLACE {prefix}{name}({_signature(function)}) AS {_body(function, token)};"
        for name, function in FUNCTIONS.items()
    )


def _signature(function: Function) -> str:
    return ", ".join(
        identifier(each.name) + ("" if each.default is REQUIRED else f" := {literal(each.default)}")
        for each in function.parameters
    )


def _body(function: Function, token: str) -> str:
    names = [identifier(each.name) for each in function.parameters]
    if isinstance(function, SqlScalar):
        return f"({function.body(*names)})::{function.returns}"
    if isinstance(function, ScalarFunction):
        outcome = builtin(f"__dbmine_{function.name}", *(f"{name}::VARCHAR" for name in names))
        # The lambda names the outcome, so that the UDF runs once.
        unpack = f"lambda o: CASE WHEN o.error IS NULL THEN o.value ELSE {builtin('error', 'o.error')} END"
        return f"{builtin('list_transform', builtin('list_value', outcome), unpack)}[1]::{function.returns}"
    arguments = builtin("struct_pack", *(f"{name} := {name}" for name in names)) if names else "NULL"
    planned = _query_from("__dbmine_plan", function, token, f"arguments := {arguments}")
    if isinstance(function, TableFunction) and function.setup:
        fields = f"catalog := {builtin('current_database')}", f"argument := {identifier(function.setup.argument)}"
        first = _query_from("__dbmine_setup", function, token, *fields)
        return f"TABLE SELECT planned.* FROM {first} setup, {planned} planned"
    return f"TABLE FROM {planned}"


def _query_from(udf: str, function: Function, token: str, *fields: str) -> str:
    spec = builtin("struct_pack", f"function := {literal(function.name)}", f"database := {token}", *fields)
    return builtin("query", builtin(udf, builtin("to_json", spec)))
