"""Building up one column of a relation, for each kind of feed."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from dbmine.bridge.dictionary import Dictionary, Recoding
from dbmine.bridge.growing import with_room
from dbmine.runtime import Array, Lists, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.disk import DiskArray, blocks
from dbmine.runtime.texts import Piece, Spool, Texts

Recodings = Mapping[str, Recoding]


class Collector(Protocol):
    def shrink(self, values: Any) -> Any:
        """Turn a chunk's Arrow array into a piece. Several threads do this at once."""

    def append(self, piece: Any) -> None: ...

    @property
    def held_bytes(self) -> int: ...

    def spill(self) -> None:
        """Move to disk, and append there from now on."""

    def finish(self, recodings: Recodings) -> Any:
        """The column as its function gets it."""


class ValueCollector:
    def __init__(self, work: Work, dtype: type = np.float64) -> None:
        self._work = work
        self._values: Any = np.empty(0, dtype)
        self._count = 0

    def shrink(self, values: Any) -> Any:
        return values.to_numpy(zero_copy_only=False)

    def append(self, piece: Array) -> None:
        if isinstance(self._values, DiskArray):
            self._values.append(piece)
            return
        self._work.hold(piece.nbytes)
        end = self._count + len(piece)
        # Arrow gives an integer chunk that has NULLs as floats.
        dtype = np.result_type(self._values, piece) if self._count else piece.dtype
        self._values = with_room(self._values.astype(dtype, copy=False), self._count, end, self._work)
        self._values[self._count : end] = piece
        self._count = end

    @property
    def held_bytes(self) -> int:
        return int(self._count * self._values.dtype.itemsize)

    def spill(self) -> None:
        self._work.release(self.held_bytes)
        held, self._values = self._values[: self._count], DiskArray(self._values.dtype, self._work)
        self._values.append(held)
        self._count = 0

    def finish(self, recodings: Recodings) -> Any:
        return self._values if isinstance(self._values, DiskArray) else self._values[: self._count]


class KeyCollector(ValueCollector):
    def __init__(self, domain: str, dictionary: Dictionary, work: Work) -> None:
        super().__init__(work, np.int32)
        self._domain = domain
        self._dictionary = dictionary

    def shrink(self, values: Any) -> Array:
        return self._dictionary.encode(_widened(values))

    def finish(self, recodings: Recodings) -> Any:
        codes, recoding = super().finish(recodings), recodings[self._domain]
        if recoding is None:
            return codes

        def recode(block: slice) -> None:
            part = codes[block]
            if callable(recoding):
                codes[block] = recoding(part)
                return
            np.take(recoding, part, out=part, mode="wrap")
            if isinstance(codes, DiskArray):
                codes[block] = part

        self._work.map(recode, list(blocks(len(codes), 1 << (19 if callable(recoding) else 16))))
        return codes


class KeyListCollector:
    def __init__(self, elements: KeyCollector, work: Work) -> None:
        self._work = work
        self._elements = elements
        self._lengths = ValueCollector(work, np.int64)

    def shrink(self, values: Any) -> tuple[Array, Array]:
        return values.value_lengths().fill_null(0).to_numpy(), self._elements.shrink(values.flatten())

    def append(self, piece: tuple[Array, Array]) -> None:
        self._lengths.append(piece[0])
        self._elements.append(piece[1])

    @property
    def held_bytes(self) -> int:
        return self._lengths.held_bytes + self._elements.held_bytes

    def spill(self) -> None:
        self._lengths.spill()
        self._elements.spill()

    def finish(self, recodings: Recodings) -> Lists:
        lengths, elements = self._lengths.finish(recodings), self._elements.finish(recodings)
        if not isinstance(lengths, DiskArray):
            return Lists(offsets_of(lengths), elements)
        offsets: Any = DiskArray(np.int64, self._work)
        for block in blocks(len(lengths)):
            offsets[block] = offsets_of(lengths[block]) + offsets[block.start : block.start + 1].sum()
        return Lists(offsets, elements)


class TextCollector:
    held_bytes = 0

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._pieces: list[Piece] = []
        self._lengths: list[int] = []

    def shrink(self, values: Any) -> tuple[Piece, int]:
        return self._spool.store(_widened(values)), len(values)

    def append(self, piece: tuple[Piece, int]) -> None:
        self._pieces.append(piece[0])
        self._lengths.append(piece[1])

    def spill(self) -> None:
        """The spool does so by itself."""

    def finish(self, recodings: Recodings) -> Texts:
        return Texts(self._pieces, np.array(self._lengths, np.int64))


def _widened(values: Any) -> Any:
    """One layout for text and one for blobs, whatever the connection's Arrow settings."""
    if pa.types.is_string(values.type) or pa.types.is_string_view(values.type):
        return values.cast(pa.large_string())
    if pa.types.is_binary(values.type) or pa.types.is_binary_view(values.type):
        return values.cast(pa.large_binary())
    return values
