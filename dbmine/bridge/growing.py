"""Arrays that grow as rows arrive."""

import numpy as np

from dbmine.runtime import Array, Work

_SPARE = 7


def with_room(array: Array, used: int, needed: int, work: Work) -> Array:
    """`array`, or a longer one with its first `used` elements.

    Spare room takes no memory until it is written, so large steps only save copying.
    """
    if needed <= len(array):
        return array
    grown = np.empty(needed + min(_SPARE * used, max(work.free_bytes, 0) // array.itemsize), array.dtype)
    grown[:used] = array[:used]
    return grown
