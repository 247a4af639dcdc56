"""A model as SQL expressions."""

from dbmine.features import sql
from dbmine.models.model import TIE, Model, Part
from dbmine.runtime import InputError
from dbmine.runtime.quoting import literal


def expressions(model: Model, class_type: str) -> tuple[str, str | None]:
    """The prediction, and a classifier's score."""
    outputs = _outputs(model)
    if not model.classes:
        return f"({outputs})[1]", None
    labels = f"({literal(model.classes)}::{class_type}[])"
    if model.positive is None:
        score = f"list_max({outputs})"
    else:
        score = f"({outputs})[{model.classes.index(model.positive) + 1}]" if model.positive in model.classes else "0e0"
    return f"{labels}[{_likeliest(outputs)}]", score


def _likeliest(outputs: str) -> str:
    ties = f"list_transform(__all, lambda __one: __one >= list_max(__all) - {sql.double(TIE)})"
    return sql.let("__all", outputs, f"list_position({ties}, true)")


def _outputs(model: Model) -> str:
    first = model.parts[0]
    if len(model.parts) == 1 and len(first.classes) == len(model.classes) and not model.votes:
        return _part_sql(model, first)
    whole = sum(part.weight for part in model.parts)

    def term(number: int, part: Part, place: int) -> str:
        own = f"(__parts[{number}] = {place + 1})::DOUBLE" if model.votes else f"__parts[{number}][{place + 1}]"
        return f"{sql.double(part.weight / whole)} * {own}"

    sums = [
        [
            term(number, part, own.index(label))
            for number, part in enumerate(model.parts, 1)
            if label in (own := part.classes or (0,))
        ]
        for label in range(len(model.classes) or 1)
    ]
    parts = [_likeliest(_part_sql(model, part)) if model.votes else _part_sql(model, part) for part in model.parts]
    return sql.let("__parts", f"[{', '.join(parts)}]", f"[{', '.join(map(sql.total, sums))}]")


def _part_sql(model: Model, part: Part) -> str:
    if part.encoding.bags or any(feature.kind == "word" for feature in part.encoding.features):
        raise InputError("a model with text_features needs dbmine to cut text into words. Use predict")
    if (text := part.shape.sql(part.encoding)) is None:
        raise InputError(
            f"{literal(model.algorithm)} has no SQL form, as trees, linear terms and rules have. Use predict"
        )
    return text
