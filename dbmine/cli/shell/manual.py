"""The pages of `.help`."""

from collections.abc import Mapping

from rich.console import Console
from rich.table import Table
from rich.text import Text

from dbmine.bridge.declare import FUNCTIONS, Function, Parameter
from dbmine.catalog.reference import returns_text
from dbmine.catalog.wording import argument_text
from dbmine.families import FAMILIES

_KEYS = {
    "Enter": "Run the text if it ends with a semicolon, or else start a new line.",
    "Alt-Enter": "Start a new line in any case.",
    "Tab": "Complete a table, column, function, argument or file.",
    "Up, Ctrl-R": "Recall or search earlier entries.",
    "Ctrl-C": "Stop the query, or drop the text.",
}


def print_overview(commands: Mapping[str, str]) -> None:
    print_pairs({**commands, "": "", **_KEYS})
    print()
    members = {family: [each.name for each in FUNCTIONS.values() if each.family == family] for family in FAMILIES}
    print_pairs({title: ", ".join(members[family]) for family, title in FAMILIES.items()})


def print_function(function: Function) -> None:
    console = Console()
    console.print(Text(function.name, "bold"))
    for paragraph in function.description.split("\n\n"):
        console.print(Text(" ".join(paragraph.split())), end="\n\n")
    print_pairs({argument_text(each): _meaning(each) for each in function.parameters})
    if returns := returns_text(function):
        console.print(Text(f"\nReturns {returns.replace('`', '')}."))
    console.print(Text(f"\n{function.example}", "cyan"), soft_wrap=True)


def _meaning(parameter: Parameter) -> str:
    return parameter.description + f" Takes {parameter.accepts}." * (parameter.accepts != "text")


def print_pairs(pairs: Mapping[str, str]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", overflow="fold", max_width=36)
    table.add_column(overflow="fold")
    for name, meaning in pairs.items():
        table.add_row(Text(name), Text(meaning))
    Console().print(table)
