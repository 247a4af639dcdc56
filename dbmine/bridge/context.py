"""What a table function gets beside its arguments."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa

from dbmine.bridge import mapping
from dbmine.bridge.call import Call
from dbmine.runtime import Array, Work


@dataclass(frozen=True)
class Keys:
    """The distinct values of a domain within one group. Its codes run from 0 to `len(keys) - 1`."""

    all_values: Any
    chosen: Array | None = None  # each code's place in `all_values`, unless all are present

    def __len__(self) -> int:
        return len(self.all_values if self.chosen is None else self.chosen)

    def texts(self) -> Any:
        """Each value as SQL would cast it to VARCHAR, in an Arrow array."""
        values = self.all_values if self.chosen is None else self.all_values.take(self.chosen)
        return values.cast(pa.large_string())


@dataclass(frozen=True)
class Context:
    call: Call
    work: Work
    keys: Mapping[str, Keys]
    catalog: str
    kept: list[object]  # lives as long as the caller's query

    def publish(self, mapper: mapping.Mapper) -> int:
        """A handle through which the rest of the query can stream rows into `mapper`; see mapping.py."""
        published = mapping.Published(self.call.name, mapper, self.work)
        self.kept.append(published)
        return published.handle

    def cursor(self) -> AbstractContextManager[duckdb.DuckDBPyConnection]:
        """A cursor on the caller's current database, outside the caller's transaction."""
        return self.call.database.cursor(self.catalog)
