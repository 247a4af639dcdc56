"""The function reference, a page a family. `python -m dbmine.catalog.reference` writes it into docs/reference."""

import inspect
from collections.abc import Sequence
from pathlib import Path

from dbmine.bridge import KeyOf, literal
from dbmine.bridge.declare import (
    FUNCTIONS,
    REQUIRED,
    Function,
    Parameter,
    RowFunction,
    ScalarFunction,
    SqlScalar,
    TableFunction,
)
from dbmine.families import FAMILIES
from dbmine.models.algorithms import ALGORITHMS
from dbmine.runtime.arguments import options_of

_GENERATED = "<!-- Generated from the declarations by `make docs`. -->"


def pages() -> dict[str, str]:
    """Each page's file name and text."""
    families = {f"{family}.md": _page(family, title) for family, title in FAMILIES.items()}
    return {**families, "algorithms.md": _algorithms_page()}


def _algorithms_page() -> str:
    entries = [f"# The algorithms of `train`\n\n{_GENERATED}\n\nSet these as in `params := {{'max_depth': 3}}`."]
    for name, algorithm in ALGORITHMS.items():
        options = [Parameter(each.name, each.annotation, each.default) for each in options_of(algorithm.learn).values()]
        tasks = f"For {algorithm.only or 'classification and regression'}."
        entries += [f"## {name}", f"{inspect.getdoc(algorithm.learn)}\n\n{tasks}", *_table("Param", options)]
    return "\n\n".join(entries) + "\n"


def _table(heading: str, parameters: Sequence[Parameter]) -> list[str]:
    rows = [f"| {heading} | Accepts | Default | Meaning |", "|---|---|---|---|", *map(_row, parameters)]
    return ["\n".join(rows)] if parameters else []


def _page(family: str, title: str) -> str:
    head = f"# {title}\n\n{_GENERATED}\n\n"
    head += "See also [the rules that hold for every function](../sql.md).\n"
    return "\n".join([head, *(_entry(function) for function in FUNCTIONS.values() if function.family == family)])


def _entry(function: Function) -> str:
    parts = [f"## {function.name}", function.description, *_table("Argument", function.parameters)]
    if returns := returns_text(function):
        parts.append(f"Returns {returns}.")
    parts.append(f"```sql\n{function.example}\n```")
    return "\n\n".join(parts) + "\n"


def _row(parameter: Parameter) -> str:
    default = "required" if parameter.default is REQUIRED else f"`{literal(parameter.default)}`"
    cells = [f"`{parameter.name}`", parameter.accepts, default, parameter.description]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def returns_text(function: Function) -> str:
    """Nothing where the columns depend on the call; the description then says what they are."""
    if isinstance(function, ScalarFunction | SqlScalar):
        return function.returns
    assert isinstance(function, TableFunction)
    if callable(function.returns):
        return ""
    own = ", ".join(f"`{name}` {_type(kind)}" for name, kind in function.returns.items())
    return f"the input's columns and {own}" if isinstance(function, RowFunction) else own


def _type(kind: str | KeyOf) -> str:
    if isinstance(kind, str):
        return kind
    return "(" + ["", "a list of ", "a list of lists of "][kind.depth] + "the input's type)"


if __name__ == "__main__":
    folder = Path("docs/reference")
    folder.mkdir(exist_ok=True)
    for name, text in pages().items():
        (folder / name).write_text(text, encoding="utf-8")
