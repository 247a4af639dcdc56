"""A training call's rows and arguments as a `Problem` and its `Examples`."""

from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.bridge import Context, KeyOf, Rows, literal
from dbmine.features.encoding import Feature
from dbmine.features.feeds import named_columns, raw_table
from dbmine.features.parsing import are_numbers, parse, refuse_commas
from dbmine.features.raw import RawColumn, RawTable
from dbmine.features.types import is_textual
from dbmine.models.algorithms import ALGORITHMS
from dbmine.models.fitting import Examples, Problem
from dbmine.models.labels import positive_class
from dbmine.models.model import Model
from dbmine.models.training_feeds import NO_CLASSES, class_type, planned_task, stated_task, target_column
from dbmine.runtime import Array, InputError
from dbmine.runtime.arguments import check_options
from dbmine.runtime.disk import pieces_of, transformed

MAX_CLASSES = 1000
_AMBIGUOUS_VALUES = 20


def read_examples(context: Context, t: Rows, order: Array | None = None) -> tuple[Problem, Examples, Any]:
    """With an `order`, identical rows get their random keys in it, and what is left of it says which rows were used."""
    if len(t) == 0:
        raise InputError("t has no row with a target, so there is nothing to learn from")
    call, column = context.call, target_column(context.call)
    if is_textual(column.type):
        refuse_commas(column.name, context.keys["target"].texts())
    if _is_classification(context):
        classes, target = _class_texts(context), t["target"]
    else:
        classes, target = (), _values(context, t)
    texts = tuple(each.name for each in named_columns(call, "t", "text_features"))
    target_type = "ENUM" if column.type.startswith("ENUM") else column.type
    raw, seed = raw_table(context, "t", t), call.arguments.get("seed", 0)
    texts = tuple(name for name in texts if name.lower() in raw.columns)
    keep_all = call.arguments.get("features") is not None
    problem = Problem(column.name, target_type, classes, _positive(context, classes), seed, keep_all, texts)
    examples = Examples(raw, target, _weights(context, t))
    weights = [] if examples.weights is None else [examples.weights]
    is_used = transformed(lambda own, weight=1: ~np.isnan(own) & (weight > 0), context.work, target, *weights)
    if order is not None:
        examples = examples.take(order := order[is_used[order]])
    elif not all(own.all() for own in pieces_of(is_used)):
        examples = examples.where(is_used, context.work)
    _check_learnable(context, problem, examples)
    return problem, examples.with_keys(seed, context.work), order


def options_for(algorithm: str, params: dict[str, Any] | str | None, argument: str = "params") -> dict[str, Any]:
    return check_options(ALGORITHMS[algorithm].learn, algorithm, params, argument)


def class_values(context: Context, problem: Problem) -> Array:
    """What stands for each class in a result column of `class_type`."""
    if isinstance(class_type(context.call), KeyOf):
        return np.arange(len(problem.classes))
    return np.array(problem.classes, np.float64)


def labelled_rows(context: Context, model: Model, raw: RawTable, t: Rows) -> tuple[Examples, Array]:
    """The rows whose target is known, to judge a model by, and which rows of `t` they are.

    Classes that the model never saw share one place after its own.
    """
    column = raw[model.target or ""]
    feature = Feature(column.name, model.target_type, "category" if model.classes else "number", model.classes)
    target, weights = feature.encode(column), _weights(context, t)
    is_known = ~feature.is_null(column)
    if model.classes:
        if is_known.any() and np.isnan(target).all() and not context.call.group_columns:
            classes = ", ".join(map(literal, model.classes[:20]))
            raise InputError(f"target '{column.name}' holds none of the model's classes, which are {classes}")
        _refuse_other_spellings(model.classes, column, np.isnan(target) & is_known)
        target = np.where(np.isnan(target), len(model.classes), target).astype(np.int32)
    else:
        _check_finite(column.name, target)
    rows = np.flatnonzero(is_known if weights is None else is_known & (weights > 0))
    examples = Examples(raw, target, weights)
    return examples if len(rows) == len(t) else examples.take(rows), rows


def _refuse_other_spellings(classes: tuple[str, ...], column: RawColumn, is_unseen: Array) -> None:
    folded = {text.strip().lower(): text for text in classes}
    for text in [] if column.texts is None else column.texts.take(np.unique(column.values[is_unseen])).to_pylist():
        if meant := folded.get(text.strip().lower()):
            raise InputError(f"target '{column.name}' holds {literal(text)}, which the model spells {literal(meant)}")


def _is_classification(context: Context) -> bool:
    """Decided by the whole table, so that all its groups agree."""
    task, name = planned_task(context.call), target_column(context.call).name
    if task == "regression":
        return False
    count = len(context.keys["target"].all_values)
    if task is None and 2 < count <= _AMBIGUOUS_VALUES:
        raise InputError(
            f"target '{name}' is an integer with {count} values, which may be classes or amounts. "
            "Say task := 'classification' or task := 'regression'"
        )
    if count > _AMBIGUOUS_VALUES and _is_numeric_text(context):
        raise InputError(
            f"target '{name}' is text that holds {count:,} numbers, which may be classes or amounts. "
            "Say task := 'classification' or task := 'regression'"
        )
    if task and count > MAX_CLASSES:
        raise InputError(
            f"target '{name}' has {count:,} classes, and the limit is {MAX_CLASSES:,}. "
            "If it holds amounts, say task := 'regression', with an algorithm that does it"
        )
    return task is not None or count <= 2


def _is_numeric_text(context: Context) -> bool:
    """With only its type to say that it holds classes."""
    call = context.call
    if target_column(call).type != "VARCHAR" or stated_task(call) or call.arguments.get("positive") is not None:
        return False
    return bool(are_numbers(context.keys["target"].all_values).min() >= 0)


def _class_texts(context: Context, whole_table: bool = False) -> tuple[str, ...]:
    keys = context.keys["target"]
    texts = (keys.all_values.cast(pa.large_string()) if whole_table else keys.texts()).to_pylist()
    is_widened = target_column(context.call).type == NO_CLASSES
    return tuple(repr(float(np.float32(text))) for text in texts) if is_widened else tuple(texts)


def _values(context: Context, t: Rows) -> Any:
    column, values = target_column(context.call), t["target"]
    if "target" in context.keys:
        texts = context.keys["target"].texts()
        if is_textual(column.type) and (kinds := are_numbers(texts)).min() < 0:
            example = literal(texts[int(kinds.argmin())].as_py()[:40])
            raise InputError(f"regression needs numbers, but target '{column.name}' holds {example}")
        values = transformed(parse(texts, "number").take, context.work, values)
    _check_finite(column.name, values)
    return values


def _check_finite(name: str, values: Array) -> None:
    if any((np.abs(own) > 1e150).any() for own in pieces_of(values)):
        raise InputError(f"target '{name}' holds an infinite or huge value. Filter it out in a subquery")


def _positive(context: Context, classes: tuple[str, ...]) -> str | None:
    given = context.call.arguments.get("positive")
    if not classes:
        if given is not None:
            raise InputError("positive names a class, but this is regression")
        return None
    return positive_class(_class_texts(context, whole_table=True), target_column(context.call).type, given)


def _weights(context: Context, t: Rows) -> Array | None:
    weights: Array | None = t.columns.get("weight")
    if weights is not None and not all(((own >= 0) & (own < 1e150)).all() for own in pieces_of(weights)):
        name = context.call.arguments["weight"]
        raise InputError(f"weight '{name}' must be a finite number of 0 or more in every row, and not NULL")
    return weights


def _check_learnable(context: Context, problem: Problem, examples: Examples) -> None:
    if len(examples) == 0:
        raise InputError("t has no row with a target and a weight above 0, so there is nothing to learn from")
    if not examples.raw.columns:
        raise InputError("t has no column to learn from beside the target")
    if problem.classes and len(context.keys["target"].all_values) == 1:  # one group of many may well have one class
        only = literal(problem.classes[0])
        raise InputError(f"target '{problem.target}' is {only} in every row. Add rows of another class")
