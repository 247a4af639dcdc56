"""Building up one column of a relation, for each kind of feed."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from dbmine.bridge.dictionary import Dictionary
from dbmine.bridge.growing import with_room
from dbmine.runtime import Array, Lists, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.texts import Piece, Spool, Texts

Recodings = Mapping[str, Array | None]


class Collector(Protocol):
    def shrink(self, values: Any) -> Any:
        """Turn a chunk's Arrow array into a piece. Several threads do this at once."""

    def append(self, piece: Any) -> None: ...

    def finish(self, recodings: Recodings) -> Any:
        """The column as its function gets it."""


class ValueCollector:
    def __init__(self, work: Work, dtype: type = np.float64) -> None:
        self._work = work
        self._values: Array = np.empty(0, dtype)
        self._count = 0

    def shrink(self, values: Any) -> Any:
        return values.to_numpy(zero_copy_only=False)

    def append(self, piece: Array) -> None:
        self._work.hold(piece.nbytes)
        end = self._count + len(piece)
        # Arrow gives an integer chunk that has NULLs as floats.
        dtype = np.result_type(self._values, piece) if self._count else piece.dtype
        self._values = with_room(self._values.astype(dtype, copy=False), self._count, end, self._work)
        self._values[self._count : end] = piece
        self._count = end

    def finish(self, recodings: Recodings) -> Array:
        return self._values[: self._count]


class KeyCollector(ValueCollector):
    def __init__(self, domain: str, dictionary: Dictionary, work: Work) -> None:
        super().__init__(work, np.int32)
        self._domain = domain
        self._dictionary = dictionary

    def shrink(self, values: Any) -> Array:
        return self._dictionary.encode(_widened(values))

    def finish(self, recodings: Recodings) -> Array:
        codes, recoding = super().finish(recodings), recodings[self._domain]
        if recoding is not None:
            parts = np.array_split(codes, len(codes) // 65536 + 1)
            self._work.map(lambda part: np.take(recoding, part, out=part, mode="wrap"), parts)
        return codes


class KeyListCollector:
    def __init__(self, elements: KeyCollector, work: Work) -> None:
        self._elements = elements
        self._lengths = ValueCollector(work, np.int64)

    def shrink(self, values: Any) -> tuple[Array, Array]:
        return values.value_lengths().fill_null(0).to_numpy(), self._elements.shrink(values.flatten())

    def append(self, piece: tuple[Array, Array]) -> None:
        self._lengths.append(piece[0])
        self._elements.append(piece[1])

    def finish(self, recodings: Recodings) -> Lists:
        return Lists(offsets_of(self._lengths.finish(recodings)), self._elements.finish(recodings))


class TextCollector:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._pieces: list[Piece] = []
        self._lengths: list[int] = []

    def shrink(self, values: Any) -> tuple[Piece, int]:
        return self._spool.store(_widened(values)), len(values)

    def append(self, piece: tuple[Piece, int]) -> None:
        self._pieces.append(piece[0])
        self._lengths.append(piece[1])

    def finish(self, recodings: Recodings) -> Texts:
        return Texts(self._pieces, np.array(self._lengths, np.int64), self._spool)


def _widened(values: Any) -> Any:
    """One layout for text and one for blobs, whatever the connection's Arrow settings."""
    if pa.types.is_string(values.type) or pa.types.is_string_view(values.type):
        return values.cast(pa.large_string())
    if pa.types.is_binary(values.type) or pa.types.is_binary_view(values.type):
        return values.cast(pa.large_binary())
    return values
