"""Sums of terms in SQL."""

from typing import Annotated

import numpy as np
import pyarrow as pa

from dbmine.bridge import Call, Context, Feed, KeyList, KeyOf, Reads, Result, Rows, table_function
from dbmine.models.model_feeds import model_feeds, model_groups, only_model
from dbmine.models.predict_functions import has_classes
from dbmine.runtime import InputError

_FIGURES = ("estimate", "std_error", "p_value", "vif")


def _feeds(call: Call) -> dict[str, Feed]:
    classes = {"classes": KeyList("class", column="classes", nullable=True)} if has_classes(call) else {}
    return {**model_feeds(call), **classes}


def _columns(call: Call) -> dict[str, str | KeyOf]:
    classes = {"class": KeyOf("class")} if has_classes(call) else {}
    return {"term": "VARCHAR", **dict.fromkeys(_FIGURES, "DOUBLE"), **classes}


@table_function(_columns, implied_groups=model_groups)
def coefficients(
    context: Context, model: Annotated[Rows, Reads(_feeds), "A model table, as `train` returns it."]
) -> Result:
    """Each term's weight in its columns' own units: `term, estimate, std_error, p_value, vif`.

    A classifier adds `class`, whose log odds the terms sum to: the positive class of two, or else each class against
    the first. Only linear and logistic regression without a penalty have the three figures after `estimate`.

    Example:
        CREATE TABLE flats AS SELECT 30 + i % 50 AS area, ['east', 'west'][1 + i % 2] AS side,
            2.5 * area + 10 * (i % 2) + i % 7 AS price FROM range(400) r(i);
        CREATE TABLE price_model AS FROM train('flats', 'price', 'linear');
        FROM coefficients('price_model');
    """
    from dbmine.models.terms.report import coefficient_table

    if (found := only_model(context, model)) is None:
        return {}
    names, classes, figures = coefficient_table(found)
    context.work.need_rows(len(names))
    result = {name: pa.array(values, from_pandas=True) for name, values in zip(_FIGURES, figures, strict=True)}
    if has_classes(context.call):
        labels = model["classes"].values
        if len(labels) != len(found.classes):
            raise InputError("the model's classes column does not fit its JSON. Keep the columns as they came")
        result["class"] = labels[classes] if len(labels) else np.full(len(names), -1)
    return {"term": names, **result}
