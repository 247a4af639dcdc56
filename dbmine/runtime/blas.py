"""Keeping matrix products on the calling thread, so that `Work.map` alone decides how many cores are busy."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be found
from threadpoolctl import ThreadpoolController

_LIBRARIES = ThreadpoolController().select(user_api="blas")
_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Also a decorator. The setting is the whole process's, so only the last caller to leave restores it."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_LIBRARIES.limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
