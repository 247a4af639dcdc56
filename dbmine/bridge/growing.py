"""Arrays that grow as rows arrive."""

import numpy as np

from dbmine.runtime import Array, Work

_SPARE = 7
_LIMIT_SHARE = 32  # past this an array only doubles, as it may soon go to disk


def with_room(array: Array, used: int, needed: int, work: Work) -> Array:
    """`array`, or a longer one with its first `used` elements.

    Spare room takes no memory until it is written, so large steps only save copying. A cap on the process does
    count it, so an array's share of the free bytes is its share of the held ones.
    """
    if needed <= len(array):
        return array
    free = max(work.free_bytes, 0)
    held = max(work.memory_limit - free, used * array.itemsize, 1)
    modest = max(used, work.memory_limit // _LIMIT_SHARE // array.itemsize)
    grown = np.empty(needed + min(_SPARE * used, used * free // held, modest), array.dtype)
    grown[:used] = array[:used]
    return grown
