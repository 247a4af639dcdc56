"""The steps of a series, found from its times. A time is int64: microseconds since 1970, or a plain number."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dbmine.runtime import Array

SECOND = 1_000_000
HOUR, DAY = 3600 * SECOND, 86400 * SECOND
WEEK, YEAR = 7 * DAY, 31_556_952 * SECOND
MONTH = YEAR // 12

_ROUND_STEPS = np.array(
    [
        *(unit * count for unit in (SECOND, 60 * SECOND) for count in (1, 2, 5, 10, 15, 20, 30)),
        *(HOUR * count for count in (1, 2, 3, 4, 6, 8, 12, 24, 7 * 24, 14 * 24)),
    ]
)
_WEEKEND = [2, 3]  # 1970 began on a Thursday


class Timeline(Protocol):
    """Numbers the steps, or slots, so that the next one is always one more."""

    @property
    def periods(self) -> list[int]:
        """The seasons to look for, in steps and shortest first."""

    @property
    def length(self) -> int:
        """A step's mean length, counting the time that is shut."""

    @property
    def is_clock(self) -> bool:
        """False if the times are plain numbers."""

    def slots(self, times: Array) -> Array: ...

    def times(self, slots: Array) -> Array: ...

    def days(self, slots: Array) -> tuple[Array, Array]:
        """The first day that each slot covers, and the day after its last."""


@dataclass(frozen=True)
class Even:
    """Steps of one length from `origin`. Of each round of `len(is_open)` steps, only the open ones count."""

    origin: int
    step: int
    is_open: Array
    is_clock: bool

    @property
    def length(self) -> int:
        return self.step * len(self.is_open) // int(self.is_open.sum())

    @property
    def periods(self) -> list[int]:
        if not self.is_clock or WEEK % self.step:
            return []
        weekly = WEEK // self.step * int(self.is_open.sum()) // len(self.is_open)
        daily = int(self.is_open.reshape(7, -1).sum(1).max()) if len(self.is_open) > 1 else DAY // self.step
        found = [HOUR // self.step] if self.step < 300 * SECOND and HOUR % self.step == 0 else []
        return [period for period in sorted({*found, daily * (DAY % self.step == 0), weekly}) if period > 1]

    def slots(self, times: Array) -> Array:
        rounds, within = np.divmod((times - self.origin + self.step // 2) // self.step, len(self.is_open))
        return np.asarray(rounds * self.is_open.sum() + (self.is_open.cumsum() - 1)[within])

    def times(self, slots: Array) -> Array:
        rounds, within = np.divmod(slots, self.is_open.sum())
        return np.asarray(self.origin + (rounds * len(self.is_open) + np.flatnonzero(self.is_open)[within]) * self.step)

    def days(self, slots: Array) -> tuple[Array, Array]:
        day = DAY if self.is_clock else 1
        first = self.times(slots) // day
        return first, first + max(self.step // day, 1)


@dataclass(frozen=True)
class Monthly:
    """Every `step` months from the month `origin`, on `day` (from 0) or a shorter month's last, at the time `clock`.

    With `roll`, a weekend gives way to the weekday before or after it.
    """

    origin: int
    step: int
    day: int
    clock: int
    roll: str | None = None
    is_clock = True

    @property
    def length(self) -> int:
        return self.step * MONTH

    @property
    def periods(self) -> list[int]:
        return [12 // self.step] if 12 % self.step == 0 and self.step < 12 else []

    def slots(self, times: Array) -> Array:
        return np.asarray(np.rint((times - self.times(np.zeros(1, int))) / (self.step * MONTH)), np.int64)

    def times(self, slots: Array) -> Array:
        months = self.origin + slots * self.step
        days = np.minimum(first_days(months) + self.day, first_days(months + 1) - 1)
        if self.roll:
            days = np.busday_offset(days.astype("M8[D]"), 0, self.roll).astype(np.int64)  # type: ignore[call-overload]
        return np.asarray(days * DAY + self.clock)

    def days(self, slots: Array) -> tuple[Array, Array]:
        """A time late in its month ends its period."""
        first = self.origin + slots * self.step - (self.step - 1) * (self.day > 24)
        return first_days(first), first_days(first + self.step)


def first_days(months: Array) -> Array:
    return months.astype("M8[M]").astype("M8[D]").astype(np.int64)


def months_of(times: Array) -> Array:
    return times.astype("M8[us]").astype("M8[M]").astype(np.int64)


def timeline_of(times: Array, is_clock: bool, step: int | None = None, months: int | None = None) -> Timeline:
    """`times` are distinct and rising. A given `step`, or number of `months`, overrides what they suggest."""
    gaps = np.diff(times)
    if months or (is_clock and step is None and _are_months(times, gaps)):
        return _monthly(times, months)
    if step is None and len(gaps):
        step = _usual_step(gaps, is_clock)
    elif step is None:
        step = 1 if not is_clock else HOUR if times[0] % DAY else DAY
    return Even(_origin(times, step), step, _open_steps(times, step) if is_clock else np.ones(1, bool), is_clock)


def _are_months(times: Array, gaps: Array) -> bool:
    if len(times) == 1:
        return bool(first_days(months_of(times))[0] * DAY == times[0])
    if gaps.min() < 24 * DAY:
        return False
    if _fitting_monthly(times, 1):
        return True
    # Steps of four weeks drift through the months, while the first Monday of each stays near its start.
    return bool((gaps % gaps.min()).any() and np.ptp(_offsets_from_months(times)) <= 10 * DAY)


def _offsets_from_months(times: Array) -> Array:
    return np.asarray((times - times[-1] + MONTH // 2) % MONTH - MONTH // 2)


def _monthly(times: Array, step: int | None) -> Monthly:
    if step is None:
        step = int(np.gcd.reduce(np.rint(np.diff(times) / MONTH).astype(int))) or 1
    if fitting := _fitting_monthly(times, step):
        return fitting
    usual = times[-1:] + int(np.median(_offsets_from_months(times)))
    month = months_of(usual)
    return Monthly(int(month[0]), step, int(usual[0] // DAY - first_days(month)[0]), int(times[-1] % DAY))


def _fitting_monthly(times: Array, step: int) -> Monthly | None:
    months, clock = months_of(times), int(times[-1] % DAY)
    days = times // DAY - first_days(months)
    rules = (30, None), (days.max(), None), (30, "backward"), (0, "forward")
    for day, roll in rules:
        each_month = Monthly(0, 1, int(day), clock, roll)
        if (each_month.times(months) // DAY == times // DAY).all():
            return Monthly(int(months[-1]), step, int(day), clock, roll)
    return None


def _usual_step(gaps: Array, is_clock: bool) -> int:
    """A stray time or a little jitter does not make the steps finer."""
    lengths, counts = np.unique(gaps, return_counts=True)
    commonest, common, middle = int(lengths[counts.argmax()]), int(np.gcd.reduce(lengths)), int(np.median(gaps))
    if counts[lengths % commonest == 0].sum() >= 0.9 * len(gaps):
        return commonest
    if middle <= 3 * common or (middle <= 30 * common and lengths[0] < middle / 2):
        return common
    if is_clock and len(near := _ROUND_STEPS[np.abs(np.log(_ROUND_STEPS / middle)) < 0.4]):
        return int(near[np.abs(near - middle).argmin()])
    return round(middle / common) * common


def _origin(times: Array, step: int) -> int:
    """The time near the last one that is in line with most of the latest."""
    offsets = np.sort((times[-25:] - times[-1] + step // 2) % step - step // 2)
    return int(times[-1] + offsets[len(offsets) // 2])


def _open_steps(times: Array, step: int) -> Array:
    """Which steps of a week from the origin have rows: all, but for days and hours that are plainly never used."""
    always = np.ones(1, bool)
    if DAY % step or step < 60 * SECOND:
        return always
    origin, a_day = _origin(times, step), DAY // step
    steps = (times - origin + step // 2) // step + origin // step
    days, moments = np.divmod(steps, a_day)
    has_weekday, has_moment = np.bincount(days % 7, minlength=7) > 0, np.bincount(moments, minlength=a_day) > 0
    passed = (days[-1] - np.arange(7)) // 7 - (days[0] - 1 - np.arange(7)) // 7
    is_shut = ~has_weekday & (passed >= 3)
    if not has_weekday[_WEEKEND].any() and passed[_WEEKEND].all() and has_weekday.sum() >= 4:
        is_shut[_WEEKEND] = True
    is_open = np.outer(~is_shut, has_moment | (days[-1] - days[0] < 2)).ravel()
    if is_open.all() or len(times) < 0.6 * is_open.mean() * (steps[-1] - steps[0]):
        return always
    return np.roll(is_open, -(origin // step))
