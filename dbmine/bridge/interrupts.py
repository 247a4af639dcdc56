"""Carrying Ctrl-C to calls that run on DuckDB's worker threads, which no signal reaches."""

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any


class _ChainedHandler:
    def __init__(self, previous: Callable[[int, FrameType | None], Any], cancel: Callable[[], None]) -> None:
        self._previous = previous
        self._cancel = cancel

    def __call__(self, number: int, frame: FrameType | None) -> None:
        try:
            self._previous(number, frame)
        except BaseException:  # a handler that raises nothing wants the program to go on
            self._cancel()
            raise


def cancel_on_interrupt(cancel: Callable[[], None]) -> None:
    """Chain `cancel` to the present SIGINT handler. Call it for each query: a notebook resets the handler often."""
    if threading.current_thread() is threading.main_thread():
        handler = signal.getsignal(signal.SIGINT)
        if callable(handler) and not isinstance(handler, _ChainedHandler):
            signal.signal(signal.SIGINT, _ChainedHandler(handler, cancel))
