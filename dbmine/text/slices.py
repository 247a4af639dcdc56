"""Working through a text column a slice at a time, on all threads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, TypeVar

import numpy as np

from dbmine.runtime import Work
from dbmine.runtime.texts import Texts, buffers_of

SLICE_BYTES = 1 << 19

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Slice:
    number: int
    first_row: int
    texts: Any  # an Arrow large_string array


def map_slices(task: Callable[[Slice], Answer], texts: Texts, work: Work, unit: str) -> Iterator[Answer]:
    """Each slice's answer, in order. Only a few are held at once, and every pass cuts the same slices."""
    slices = _slices(texts)
    while wave := list(islice(slices, 2 * work.threads)):
        work.progress(wave[0].first_row, len(texts), unit)
        yield from work.map(task, wave)


def _slices(texts: Texts) -> Iterator[Slice]:
    number = first_row = 0
    for batch in texts.batches():
        offsets, _ = buffers_of(batch)
        cuts = np.searchsorted(offsets, np.arange(SLICE_BYTES, offsets[-1], SLICE_BYTES))
        for start, end in pairwise(sorted({0, *cuts.tolist(), len(batch)})):
            yield Slice(number, first_row + start, batch[start:end])
            number += 1
        first_row += len(batch)
