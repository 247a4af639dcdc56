"""Matching classes, which a model knows by their text, to values of any type."""

import numpy as np
import pyarrow as pa

from dbmine.features.encoding import Feature
from dbmine.features.raw import RawColumn
from dbmine.runtime import Array, InputError
from dbmine.runtime.quoting import literal


def places_among(classes: tuple[str, ...], sql_type: str, raw: RawColumn) -> Array:
    """Each value's place in `classes`, or NaN."""
    return Feature(raw.name, sql_type, "category", classes).encode(raw)


def positive_class(classes: tuple[str, ...], sql_type: str, given: object) -> str | None:
    """The class that an argument names, or else the last of two."""
    if given is None:
        return classes[-1] if len(classes) == 2 else None
    if (text := given if isinstance(given, str) else literal(given)) in classes:
        return text
    [place] = places_among(classes, sql_type, RawColumn("positive", "VARCHAR", np.zeros(1, np.int32), pa.array([text])))
    if np.isnan(place):
        raise InputError(f"positive is {literal(given)}, but the classes are {', '.join(map(literal, classes[:20]))}")
    return classes[int(place)]
