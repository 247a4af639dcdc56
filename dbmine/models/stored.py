"""Reading a model's JSON. Anything may be in it, so each value is checked as it is taken out."""

import math
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from dbmine.runtime import Array, InputError


class Stored:
    """One JSON object."""

    def __init__(self, fields: Any, path: str = "") -> None:
        self._path = path
        self.require(isinstance(fields, dict), "its fields")
        self.fields: dict[str, Any] = fields

    def require(self, holds: object, what: str) -> None:
        if not holds:
            self._refuse(what)

    def _refuse(self, what: str) -> NoReturn:
        raise InputError(f"the model is damaged: {self._path}{what} cannot be right. Restore it, or train it again")

    def has(self, key: str) -> bool:
        return self.fields.get(key) is not None

    def text(self, key: str, among: Sequence[str] | None = None) -> str:
        value = self.fields.get(key)
        self.require(isinstance(value, str) and (among is None or value in among), key)
        return str(value)

    def flag(self, key: str) -> bool:
        self.require(isinstance(self.fields.get(key), bool), key)
        return bool(self.fields[key])

    def number(self, key: str, least: float = -math.inf, below: float = math.inf) -> float:
        value = self.fields.get(key)
        self.require(type(value) in (int, float) and least <= self.fields[key] < below, key)
        return float(self.fields[key])

    def texts(self, key: str) -> list[Any]:
        """Text or None."""
        values = self._list(key)
        self.require(all(value is None or isinstance(value, str) for value in values), key)
        return values

    def child(self, key: str) -> "Stored":
        return Stored(self.fields.get(key), f"{self._path}{key}: ")

    def children(self, key: str) -> list["Stored"]:
        return [Stored(value, f"{self._path}{key}: ") for value in self._list(key)]

    def floats(self, key: str, *shape: int | None, least: float = -math.inf, gaps: bool = False) -> Array:
        """A float64 array, with any length where `shape` has None. With `gaps`, null is NaN.

        JSON has no infinity, and writes it as null.
        """
        try:
            values = np.array(self._list(key), np.float64)
        except (TypeError, ValueError):
            self._refuse(key)
        if values.size == 0 and 0 in (sizes := [size or 0 for size in shape]):  # [] does not show the other lengths
            values = values.reshape([len(values), *sizes[1:]])
        fits = values.ndim == len(shape) and all(
            want in (None, got) for want, got in zip(shape, values.shape, strict=True)
        )
        self.require(fits and not (values < least).any() and (gaps or np.isfinite(values).all()), key)
        return values

    def integers(self, key: str, *shape: int | None, least: int = 0, below: int = 2**31) -> Array:
        """The same as int32."""
        values = self.floats(key, *shape, least=least)
        self.require((values < below).all() and (values == np.floor(values)).all(), key)
        return values.astype(np.int32)

    def _list(self, key: str) -> list[Any]:
        self.require(isinstance(self.fields.get(key), list), key)
        return self.fields[key]  # type: ignore[no-any-return]
