"""The progress bar of a long call."""

import sys
import threading
import time
from typing import Any

QUIET_SECONDS = 1.0
REDRAW_SECONDS = 0.1


def _has_audience() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


class ProgressBar:
    """Appears on a terminal or in a notebook once a call has run for a second, and vanishes when it ends."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._started = time.time()
        self._next_draw = self._started + QUIET_SECONDS if _has_audience() else float("inf")
        self._state: tuple[float, float | None, str] = (0, None, "")
        self._bar: Any = None
        self._lock = threading.RLock()  # Ctrl-C may close the bar in the middle of drawing it

    def update(self, done: float, total: float | None, unit: str) -> None:
        self._state = done, total, unit
        self.draw()

    def draw(self) -> None:
        with self._lock:
            if time.time() < self._next_draw:
                return
            self._next_draw = time.time() + REDRAW_SECONDS
            done, total, unit = self._state
            if self._bar is None:
                from tqdm import tqdm

                self._bar = tqdm(desc=self._name, leave=False, dynamic_ncols=True, bar_format="{desc}")
                self._bar.start_t = self._started
            self._bar.n, self._bar.total, self._bar.unit = min(done, total or done), total, unit
            if total:
                self._bar.bar_format = "{desc}: {percentage:3.0f}%|{bar}| {n:,.0f}/{total:,.0f} {unit} [{elapsed}]"
            else:
                self._bar.bar_format = "{desc}: {n:,.0f} {unit} [{elapsed}]" if unit else "{desc}: [{elapsed}]"
            self._bar.refresh()

    def close(self) -> None:
        with self._lock:
            self._next_draw = float("inf")
            if self._bar is not None:
                self._bar.close()
