"""Working through a text column a slice at a time, on all threads or on a cluster."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from dbmine.runtime import Kept, Work
from dbmine.runtime.texts import Piece, Texts, buffers_of

SLICE_BYTES = 1 << 19

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Slice:
    number: int
    first_row: int
    texts: Any  # an Arrow large_string array


def map_slices(task: Callable[[Slice], Answer], texts: Texts, work: Work, unit: str) -> Iterator[Answer]:
    """Each slice's answer, in order. Only a few are held at once, and every pass cuts the same slices."""
    slices = (piece for _, batch in _batches(texts) for piece in _slices(batch))
    while wave := list(islice(slices, 2 * work.threads)):
        work.progress(wave[0].first_row, len(texts), unit)
        yield from work.map(task, wave)


class Scans:
    """Passes over one column. With a cluster, the text goes to the workers once, and each task must survive pickle."""

    def __init__(self, texts: Texts, work: Work) -> None:
        self._texts = texts
        self._work = work
        batches = _batches(texts) if work.cluster else ()
        self._kept = [Kept(partial(_loaded, load, batch.number, batch.first_row)) for load, batch in batches]

    def map(self, task: Callable[[Slice], Answer], unit: str) -> Iterator[Answer]:
        if len(self._kept) < 2:
            yield from map_slices(task, self._texts, self._work, unit)
            return
        for done, answers in enumerate(self._work.spread(_on_batch, self._kept, task, ahead=1)):
            self._work.progress(len(self._texts) * done // len(self._kept), len(self._texts), unit)
            yield from answers


def _loaded(load: Piece, number: int, first_row: int) -> Slice:
    return Slice(
        number, first_row, pa.concat_arrays([load()])
    )  # a copy, since pickle sends all that a view is cut from


def _on_batch(batch: Slice, task: Callable[[Slice], Answer], _work: Work) -> list[Answer]:
    return [task(piece) for piece in _slices(batch)]


def _batches(texts: Texts) -> Iterator[tuple[Piece, Slice]]:
    """Each batch's loader, and the batch under the number of its first slice."""
    number = first_row = 0
    for load in texts.pieces():
        yield load, (batch := Slice(number, first_row, load()))
        number += len(_slices(batch))
        first_row += len(batch.texts)


def _slices(batch: Slice) -> list[Slice]:
    offsets, _ = buffers_of(batch.texts)
    cuts = np.searchsorted(offsets, np.arange(SLICE_BYTES, offsets[-1], SLICE_BYTES))
    bounds = pairwise(sorted({0, *cuts.tolist(), len(batch.texts)}))
    return [
        Slice(number, batch.first_row + start, batch.texts[start:end])
        for number, (start, end) in enumerate(bounds, batch.number)
    ]
