"""A run's result, held as compact Arrow columns until DuckDB has fetched it."""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from dbmine.bridge.schema import INTEGER_TYPES
from dbmine.runtime import Array, Lists

_FEW_TEXTS = 2048  # DuckDB reads a dictionary this short for each vector sooner than Arrow can spell the texts out
_CODED_LISTS = pa.large_list(pa.dictionary(pa.int32(), pa.large_string()))


def _carriers() -> dict[str, Any]:
    carriers = {}
    for name, kind in ("BIGINT", pa.int64()), ("DOUBLE", pa.float64()), ("VARCHAR", pa.large_string()):
        for depth in range(4):
            carriers[name + "[]" * depth] = kind
            kind = pa.large_list(kind)
    return carriers


CARRIERS = _carriers()
"""A UDF has one result type. Each of these has a fetching UDF, and every result column is cast from one of them."""


RIDERS = ("BIGINT", "DOUBLE")
"""A call to Python costs more than the numbers it returns, so each fetch has room for one more column of these."""

_COLUMN_BITS = 20


def bundles(carriers: Sequence[str]) -> list[list[int]]:
    """The columns of each fetch: any column, then one for each of RIDERS, or -1."""
    waiting = sorted(range(len(carriers)), key=lambda column: carriers[column] in RIDERS)
    found = []
    while waiting:
        lead = waiting.pop(0)
        riders = [next((column for column in waiting if carriers[column] == rider), -1) for rider in RIDERS]
        waiting = [column for column in waiting if column not in riders]
        found.append([lead, *riders])
    return found


def pack_bundle(bundle: Sequence[int]) -> int:
    """One number, because DuckDB copies each argument for each row."""
    return sum(column + 1 << _COLUMN_BITS * slot for slot, column in enumerate(bundle))


def unpack_bundle(packed: int) -> list[int]:
    return [(packed >> _COLUMN_BITS * slot) % (1 << _COLUMN_BITS) - 1 for slot in range(1 + len(RIDERS))]


def carrier_of(sql_type: str) -> str:
    leaf = sql_type.replace("[]", "")
    carrier = "BIGINT" if leaf in INTEGER_TYPES or leaf == "BOOLEAN" else "DOUBLE" if leaf == "DOUBLE" else "VARCHAR"
    return carrier + sql_type[len(leaf) :]


def fetcher_name(carrier: str) -> str:
    return "__dbmine_fetch_" + carrier.lower().replace("[]", "_list")


def to_arrow(values: Any) -> Any:
    if isinstance(values, Lists):
        return pa.LargeListArray.from_arrays(values.offsets, to_arrow(values.values))
    return values if isinstance(values, pa.Array) else pa.array(values)


def map_leaves(array: Any, change: Callable[[Any], Any]) -> Any:
    """Change the values inside lists of any depth, touching only those that a slice covers."""
    if not isinstance(array, pa.ListArray | pa.LargeListArray):
        return change(array)
    offsets = array.offsets.to_numpy()
    leaves = map_leaves(array.values[offsets[0] : offsets[-1]], change)
    nulls = array.is_null() if array.null_count else None
    return pa.LargeListArray.from_arrays(offsets - offsets[0], leaves, mask=nulls)


def look_up(values: Any, codes: Any) -> Any:
    """The value of each code, and NULL for -1."""
    codes = codes.cast(pa.int32())
    if codes.null_count == 0 and (numbers := codes.to_numpy()).min(initial=0) < 0:
        codes = pa.array(numbers, mask=numbers < 0)
    return values.take(codes)


class ResultColumn:
    """Pieces of one column. Codes and dictionaries become values only a vector at a time."""

    def __init__(self, key_values: Any = None) -> None:
        self._key_values = key_values
        self._pieces: list[Any] = []
        self._starts = [0]
        self._unfetched = 0
        self._lock = threading.Lock()

    def append(self, piece: Any) -> None:
        texts = self._key_values
        is_short_text = texts is not None and pa.types.is_large_string(texts.type) and len(texts) <= _FEW_TEXTS
        if is_short_text and len(piece) > _FEW_TEXTS and pa.types.is_large_list(piece.type):
            piece = map_leaves(piece, partial(_as_dictionary, texts))
        self._pieces.append(piece)
        self._starts.append(self._starts[-1] + len(piece))
        self._unfetched += len(piece)

    def rearrange(self, order: Any, kind: Any) -> None:
        """Put the rows in an order that may hold NULLs. `kind` is their Arrow type, or None for keys."""
        pieces = [map_leaves(piece, self._decode) for piece in self._pieces]
        pieces = [piece if kind is None else piece.cast(kind) for piece in pieces]
        whole = pa.concat_arrays(pieces).take(order) if pieces else pa.nulls(len(order))
        self._key_values, self._pieces, self._starts, self._unfetched = None, [whole], [0, len(order)], len(order)

    @property
    def is_fetched(self) -> bool:
        return self._unfetched == 0

    def fetch(self, positions: Array, kind: Any) -> Any:
        """The values at rising positions. DuckDB asks for each row at most once."""
        first, end = int(positions[0]), int(positions[-1]) + 1
        pieces = []
        for index in range(bisect_right(self._starts, first) - 1, bisect_left(self._starts, end)):
            start = self._starts[index]
            pieces.append(self._pieces[index][max(first - start, 0) : end - start])
        if len(pieces) > 1 or not self._is_readable(pieces[0], kind):
            pieces = [map_leaves(piece, self._decode).cast(kind) for piece in pieces]
        values = pa.concat_arrays(pieces) if len(pieces) > 1 else pieces[0]
        with self._lock:
            self._unfetched -= len(positions)
            if self._unfetched == 0:
                self._pieces, self._key_values = [], None
        return values if end - first == len(positions) else values.take(positions - first)

    def _is_readable(self, piece: Any, kind: Any) -> bool:
        """Whether DuckDB can take a slice as it is. Any other step releases the GIL, and winning it back is slow."""
        if piece.type == _CODED_LISTS:
            return len(piece.values.dictionary) <= _FEW_TEXTS
        return self._key_values is None and piece.type == kind

    def _decode(self, leaves: Any) -> Any:
        if isinstance(leaves, pa.DictionaryArray):
            return leaves.dictionary_decode()
        return leaves if self._key_values is None else look_up(self._key_values, leaves)


def _as_dictionary(texts: Any, codes: Any) -> Any:
    if codes.null_count or codes.to_numpy().min(initial=0) < 0:
        return codes
    return pa.DictionaryArray.from_arrays(codes.cast(pa.int32()), texts, safe=False)


def row_count(result: Mapping[str, Any]) -> int:
    lengths = {len(values) for values in result.values()}
    assert len(lengths) <= 1, "result columns differ in length"
    return max(lengths, default=0)
