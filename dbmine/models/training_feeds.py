"""What the functions that train have in common: their arguments, and what the target's type says about the task."""

from typing import Annotated, Any

from dbmine.bridge import Call, Column, Feed, Key, KeyOf, Number, Reads, Room, Rows
from dbmine.features.feeds import feature_columns, feeds_of
from dbmine.features.types import is_textual
from dbmine.models.algorithms import ALGORITHMS, PAST_MEMORY, AlgorithmName, Task
from dbmine.runtime import InputError

UNDECIDED_CLASSES = "DOUBLE"
"""A result's types are fixed before any row is read. So where the rows decide the task, classes are of this type."""

NO_CLASSES = "FLOAT"
"""The type of a regression model's empty `classes`, by which the plan of `predict` knows one."""


def target_column(call: Call) -> Column:
    return call.schemas["t"].column(call.arguments["target"], "target")


def stated_task(call: Call) -> Task | None:
    """What `task` or the algorithm says."""
    task: Task | None = call.arguments.get("task")
    names = call.arguments.get("algorithms") or [call.arguments.get("algorithm")]
    for name in filter(None, names):
        only = ALGORITHMS[name].only
        if only and task and only != task:
            raise InputError(f"'{name}' does only {only}. Choose another algorithm for {task}")
        task = task or only
    return task


def planned_task(call: Call) -> Task | None:
    """None for an integer target that nothing settles."""
    task, target = stated_task(call), target_column(call)
    if task == "regression" and not (target.is_number or target.type in ("BOOLEAN", "VARCHAR")):
        raise InputError(f"regression needs a number, but target '{target.name}' is {target.type[:40]}. Cast it")
    if task is None and (call.arguments.get("positive") is not None or not target.is_number):
        return "classification"
    return task or (None if target.is_integer else "regression")


def class_type(call: Call, depth: int = 0) -> str | KeyOf:
    """The result type of a class, or of a list of them."""
    task = planned_task(call)
    if task == "classification" and target_column(call).type != NO_CLASSES:
        return KeyOf("target", depth)
    return (NO_CLASSES if task == "regression" and depth else UNDECIDED_CLASSES) + "[]" * depth


def training_feeds(call: Call, *roles: str) -> dict[str, Feed]:
    """`roles` are further arguments that name columns which are no features."""
    is_number = planned_task(call) == "regression" and not is_textual(target_column(call).type)
    feeds: dict[str, Feed] = {"target": Number(nullable=False) if is_number else Key("target")}
    if "weight" in call.arguments:
        feeds["weight"] = Number()
    return feeds | feeds_of(feature_columns(call, "t", "target", "weight", *roles), "t")


def _spills(call: Call) -> bool:
    is_train = call.function.name == "train" and not call.arguments["text_features"]
    return is_train and ALGORITHMS[call.arguments["algorithm"]].spills


def _room(call: Call) -> Room | None:
    if call.function.name != "train" or call.arguments["text_features"]:
        return None
    needed = ALGORITHMS[call.arguments["algorithm"]].row_bytes(len(call.inputs["t"]) - 1)
    return Room(0 if call.group_columns else needed, PAST_MEMORY)  # a group needs room only for its own rows


Table = Annotated[Rows, Reads(training_feeds, spills=_spills, room=_room), "One row a case."]
Target = Annotated[str, "The column to predict. Rows where it is NULL are left out."]
AlgorithmArgument = Annotated[AlgorithmName, "How to learn."]
TaskArgument = Annotated[Task | None, "By default the target's type and the algorithm decide."]
Positive = Annotated[
    bool | int | float | str | None, "The class whose probability is the score; by default the last of two."
]
Weight = Annotated[str | None, "A column that says how much each row counts."]
Params = Annotated[dict[str, Any] | str | None, "The algorithm's own settings, as a struct or JSON."]
TextFeatures = Annotated[list[str] | None, "Text columns to treat as bags of words."]
