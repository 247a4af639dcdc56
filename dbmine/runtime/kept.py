"""Values that tasks use again and again."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Kept(Generic[Value]):
    """Stands for a value among the arguments of `Work.spread`. The task gets the value itself.

    On this machine `load` runs for each use, so the value may wait on disk in between. A cluster gets it once and keeps
    it on a worker as long as this object lives; `load` runs again only if that worker is lost.
    """

    def __init__(self, load: Callable[[], Value]) -> None:
        self.load = load
        self.on_cluster: Any = None

    @classmethod
    def of(cls, value: Value) -> "Kept[Value]":
        return cls(lambda: value)


def value_of(argument: Any) -> Any:
    return argument.load() if isinstance(argument, Kept) else argument
