"""Checking a SQL argument against the Python annotation of its parameter."""

import difflib
import inspect
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from dbmine.runtime.errors import InputError
from dbmine.runtime.quoting import literal

_NOUNS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}
_PLURALS = {str: "text", int: "whole numbers", float: "numbers", bool: "booleans"}
_MISMATCH = object()


@dataclass(frozen=True)
class Range:
    """Bounds on a number, as in `Annotated[float, Range(above=0, most=1)]`."""

    least: float | None = None
    most: float | None = None
    above: float | None = None
    below: float | None = None

    def __contains__(self, value: float) -> bool:
        return (
            (self.least is None or value >= self.least)
            and (self.most is None or value <= self.most)
            and (self.above is None or value > self.above)
            and (self.below is None or value < self.below)
        )

    def __str__(self) -> str:
        bounds = {"at least": self.least, "above": self.above, "at most": self.most, "below": self.below}
        return " and ".join(f"{word} {bound:,}" for word, bound in bounds.items() if bound is not None)


def unwrap(annotation: Any) -> tuple[list[Any], list[Any]]:
    """The types that an annotation allows, and everything it was annotated with."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        types, notes = unwrap(parts[0])
        return types, [*notes, *parts[1:]]
    if origin in (Union, UnionType):
        options = [unwrap(part) for part in parts]
        return [kind for types, _ in options for kind in types], [note for _, notes in options for note in notes]
    return [annotation], []


def describe(annotation: Any) -> str:
    """What an annotation accepts, in the words of an error message and of the manual."""
    types, notes = unwrap(annotation)
    accepted = " or ".join(_describe_type(kind) for kind in types if kind is not NoneType)
    return ", ".join([accepted, *(str(note) for note in notes if isinstance(note, Range))])


def _describe_type(kind: Any) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Literal:
        return "one of " + ", ".join(map(literal, parts))
    if origin is list:
        return f"a list of {_PLURALS.get(parts[0], 'values')}"
    if origin is dict:
        return "a struct or map" + (f" of {_PLURALS[parts[1]]}" if parts[1] in _PLURALS else "")
    return _NOUNS[kind]


def check(name: str, annotation: Any, value: object) -> Any:
    """The value as the parameter's Python type."""
    converted = _convert(annotation, value)
    if converted is _MISMATCH:
        raise InputError(f"{name} must be {describe(annotation)}, not {literal(value)[:80]}")
    return converted


def options_of(method: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """A method's keyword-only parameters, which are what users may set through `params`."""
    parameters = inspect.signature(method).parameters
    return {name: each for name, each in parameters.items() if each.kind is each.KEYWORD_ONLY}


def check_options(
    method: Callable[..., Any], name: str, params: Mapping[str, Any] | str | None, argument: str = "params"
) -> dict[str, Any]:
    """`params`, a struct or JSON text, as keyword arguments for the method that users know as `name`."""
    known, checked = options_of(method), {}
    for key, value in as_struct(argument, params).items():
        if (option := known.get(key.lower())) is None:
            closest = "".join(f" Did you mean {literal(each)}?" for each in difflib.get_close_matches(key, known, 1))
            raise InputError(
                f"{argument} has {literal(key)}, but {literal(name)} takes {', '.join(known) or 'none'}.{closest}"
            )
        checked[option.name] = check(f"{argument}.{option.name}", option.annotation, value)
    return checked


def as_struct(name: str, value: Mapping[str, Any] | str | None) -> dict[str, Any]:
    """An argument that may be a struct, JSON text or NULL."""
    try:
        fields = json.loads(value) if isinstance(value, str) else value or {}
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, Mapping):
        raise InputError(f"{name} must be a struct such as {{'name': 1}}, or its JSON, not {literal(value)[:80]}")
    return dict(fields)


def _convert(annotation: Any, value: object) -> Any:
    types, notes = unwrap(annotation)
    for kind in types:
        converted = _convert_to(kind, value)
        if converted is not _MISMATCH:
            ranges = [note for note in notes if isinstance(note, Range) and isinstance(converted, int | float)]
            return converted if all(converted in bounds for bounds in ranges) else _MISMATCH
    return _MISMATCH


def _convert_to(kind: Any, value: object) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if kind is Any:
        return value
    if origin is Literal:
        return value.lower() if isinstance(value, str) and value.lower() in parts else _MISMATCH
    if origin is list:  # one value stands for a list of one
        items = [_convert(parts[0], item) for item in (value if isinstance(value, list) else [value])]
        return _MISMATCH if _MISMATCH in items else items
    if origin is dict:
        if not isinstance(value, dict):
            return _MISMATCH
        entries = {key: _convert(parts[1], item) for key, item in value.items()}
        return _MISMATCH if _MISMATCH in entries.values() else entries
    if kind in (int, float):
        if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
            return _MISMATCH
        return kind(value) if kind is float or value == int(value) else _MISMATCH
    return value if isinstance(value, kind) else _MISMATCH
