"""What dbmine remembers about one open database."""

import glob
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, ClassVar

import duckdb

from dbmine.runtime import InputError
from dbmine.runtime.quoting import builtin, identifier, literal

if TYPE_CHECKING:
    from dbmine.runtime.cluster import Cluster

STRAY_RESULTS = 8  # beyond one for each thread, which may be reading its own


class Database:
    """Found by a token that is written into the macros. Holds connections weakly, so that files close as usual."""

    _by_token: ClassVar[dict[str, "Database"]] = {}

    def __init__(self, token: str) -> None:
        self.cluster: Cluster | None = None
        self._token = token
        self._connections: dict[int, weakref.ref[duckdb.DuckDBPyConnection]] = {}
        self._runs: dict[int, tuple[int, list[Any]]] = {}
        self._lock = threading.RLock()

    @classmethod
    def of(cls, token: str) -> "Database":
        return cls._by_token.get(token) or cls._by_token.setdefault(token, cls(token))

    def add(self, connection: duckdb.DuckDBPyConnection, connection_id: int) -> None:
        if connection_id not in self._connections:
            self._connections[connection_id] = weakref.ref(connection)
            weakref.finalize(connection, self._forget, connection_id)

    def _forget(self, connection_id: int) -> None:
        self._connections.pop(connection_id, None)
        self._runs.pop(connection_id, None)
        if not self._connections:
            self._by_token.pop(self._token, None)
            self.use_cluster(None)

    def use_cluster(self, cluster: "Cluster | None") -> None:
        previous, self.cluster = self.cluster, cluster
        if previous:
            previous.close()

    def keep(self, run: Any, connection_id: int, query_id: int) -> None:
        """Keep a run alive until its connection's next call: nothing tells us when a query has ended or failed."""
        with self._lock:
            last_query, runs = self._runs.pop(connection_id, (None, []))
            self._drop_strays()
            self._runs[connection_id] = query_id, [*runs, run] if last_query == query_id else [run]

    def _drop_strays(self) -> None:
        """Nor does anything tell us when an unregistered cursor closes, so only the latest keep their unread rows."""
        ended = {
            cursor: any(run.has_rows_left for run in runs)
            for cursor, (_, runs) in list(self._runs.items())
            if cursor not in self._connections and all(run.has_ended for run in runs)
        }
        unread = [cursor for cursor, has_rows_left in ended.items() if has_rows_left]
        for cursor in ended.keys() - unread[-(STRAY_RESULTS + threading.active_count()) :]:
            self._runs.pop(cursor, None)

    @contextmanager
    def cursor(self, catalog: str | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
        """A private cursor, outside the caller's transaction. Querying the caller's own connection would hang."""
        with self._open_cursor() as cursor:
            if catalog is not None:
                cursor.execute(f"USE {identifier(catalog)}")
            yield cursor

    def _open_cursor(self) -> duckdb.DuckDBPyConnection:
        for reference in list(self._connections.values()):
            with suppress(duckdb.ConnectionException):  # closed, but not yet collected
                if connection := reference():
                    return connection.cursor()
        raise InputError("this connection is not registered. Call dbmine.register(connection) first")

    def read_file(self, path: str) -> bytes:
        """A file's bytes, read by DuckDB so that `enable_external_access` and `allowed_directories` hold."""
        pattern = path if "://" in path else glob.escape(path)
        with self.cursor() as cursor:
            try:
                files = cursor.execute(f"SELECT content FROM {builtin('read_blob', '?')} LIMIT 2", [pattern]).fetchall()
            except duckdb.Error as error:
                raise InputError(f"cannot read {literal(path)}: {str(error).splitlines()[0]}") from error
        if len(files) != 1:
            raise InputError(f"{literal(path)} matches {'several files' if files else 'no file'}. Give one file's path")
        return bytes(files[0][0])

    def read_text(self, path: str) -> str:
        try:
            return self.read_file(path).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(f"{literal(path)} is not UTF-8 text, from line {line} on. Save it as UTF-8") from error
