"""A model table as a result and as an argument."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pyarrow as pa

from dbmine.bridge import Call, Column, Context, Feed, KeyOf, Reads, Result, Rows, Text
from dbmine.features.feeds import feeds_of, raw_table, usable_columns
from dbmine.models.training_feeds import class_type
from dbmine.runtime import Array, InputError, Lists

if TYPE_CHECKING:
    from dbmine.features.raw import RawTable
    from dbmine.models.model import Model


def model_columns(classes: str | KeyOf) -> dict[str, str | KeyOf]:
    texts = dict.fromkeys(["algorithm", "task", "target"], "VARCHAR")
    return {**texts, "features": "VARCHAR[]", "classes": classes, "rows": "BIGINT", "model": "JSON"}


def trained_columns(call: Call) -> dict[str, str | KeyOf]:
    return model_columns(class_type(call, 1))


def model_row(model: "Model", classes: Array) -> Result:
    """`classes` holds what stands for each class in that column."""
    from dbmine.models.format import to_json

    return {
        **{name: [getattr(model, name)] for name in ("algorithm", "task", "target", "rows")},
        "features": pa.array([model.columns], pa.large_list(pa.large_string())),
        "classes": Lists(np.array([0, len(classes)]), classes),
        "model": pa.array([to_json(model)], pa.large_string()),
    }


def model_feeds(call: Call, relation: str = "model") -> dict[str, Feed]:
    if not call.schemas[relation].find("model"):
        raise InputError(
            f"{relation} is no model table: it has no column 'model'. Pass what train returned, as the first argument"
        )
    return {"json": Text(column="model")}


def leading_columns(call: Call, relation: str = "model") -> Sequence[Column]:
    """A model table's groups, which are its columns before `algorithm`."""
    schema = call.schemas[relation]
    return schema.columns[: schema.columns.index(found)] if (found := schema.find("algorithm")) else ()


def model_groups(call: Call) -> list[str]:
    """For `implied_groups`: the model's groups, as far as `t` has them too."""
    rows = call.schemas.get("t")
    return [column.name for column in leading_columns(call) if rows is None or rows.find(column.name)]


ModelTable = Annotated[Rows, Reads(model_feeds), "A model table, as `train` returns it."]
ScoredTable = Annotated[
    Rows,
    Reads(lambda call: feeds_of(usable_columns(call, "t"), "t")),
    "Rows with the model's columns, matched by name.",
]


def only_model(context: Context, model: Rows) -> "Model | None":
    """The model of this group, if it has one."""
    from dbmine.models.format import from_json

    if len(model) > 1:
        raise several_models(context.call)
    if len(model) == 0 and not model_groups(context.call):
        raise InputError("model has no rows")
    return from_json(model["json"].to_list()[0]) if len(model) else None


def several_models(call: Call) -> InputError:
    absent = [f"'{column.name}'" for column in leading_columns(call) if column.name not in model_groups(call)]
    if absent:
        return InputError(
            f"model has a row for each {' and '.join(absent)}, which t lacks. Add it, or choose one model"
        )
    return InputError("model has several rows for the same rows. Choose one in a subquery, or use combine_models")


def rows_for(context: Context, model: "Model", t: Rows, *also: Any) -> "RawTable":
    """A `ScoredTable`, checked for the model's columns and for those in `also`."""
    from dbmine.features.raw import RawTable, require_columns

    raw, wanted = raw_table(context, "t", t), [*model.columns, *also]
    require_columns(wanted, raw.columns)
    return RawTable(len(raw), [raw[name] for name in wanted])
