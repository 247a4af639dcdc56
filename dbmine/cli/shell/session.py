"""What the shell does with a finished entry: SQL, or a command that starts with a dot."""

import difflib
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

import click
import duckdb

from dbmine.bridge.declare import FUNCTIONS
from dbmine.cli.output import PRINTERS, Printer, disarm
from dbmine.cli.shell import manual
from dbmine.cli.shell.names import Names
from dbmine.cli.statements import read_script, run_script


class Session:
    def __init__(self, con: duckdb.DuckDBPyConnection, show: Printer) -> None:
        self.names = Names(con)
        self.has_ended = False
        self._con = con
        self._show = show
        self._is_timed = True

    def enter(self, entry: str) -> None:
        if entry.lstrip().startswith("."):
            name, *rest = entry.strip().removesuffix(";").split(None, 1)
            COMMANDS[_chosen(name.replace(".exit", ".quit"), COMMANDS, "command")].run(self, "".join(rest).strip())
        else:
            self._run(entry)

    def _run(self, script: str, file_name: str | None = None) -> None:
        self.names = Names(self._con)
        started = time.perf_counter()

        def print_time() -> None:
            nonlocal started
            if self._is_timed:
                click.secho(f"{time.perf_counter() - started:.3f} s", dim=True, err=True)
            started = time.perf_counter()

        run_script(self._con, script, self._show, file_name, print_time)

    def help(self, name: str) -> None:
        if name:
            manual.print_function(FUNCTIONS[_chosen(name.rstrip("()"), FUNCTIONS, "function")])
        else:
            manual.print_overview({f"{name} {command.argument}": command.summary for name, command in COMMANDS.items()})

    def tables(self, _: str) -> None:
        rows = {self.names.spell(*table.path): ", ".join(table.columns) for table in self.names.tables}
        manual.print_pairs({disarm(name): disarm(columns) for name, columns in rows.items()})

    def mode(self, name: str) -> None:
        self._show = PRINTERS[_chosen(name, PRINTERS, "mode")]

    def timer(self, state: str) -> None:
        self._is_timed = _chosen(state, ["on", "off"], "timer setting") == "on"

    def read(self, path: str) -> None:
        if not path:
            raise click.ClickException("Name the file to run, as in .read job.sql")
        with Path(path.strip("'\"")).expanduser().open(encoding="utf-8-sig") as file:
            script = read_script(file)
        self._run(script, file.name)

    def quit(self, _: str) -> None:
        self.has_ended = True


class Command(NamedTuple):
    run: Callable[[Session, str], None]
    argument: str
    summary: str


COMMANDS = {
    ".help": Command(Session.help, "[FUNCTION]", "Show this page, or a function's arguments and an example."),
    ".tables": Command(Session.tables, "", "List the tables and views, with their columns."),
    ".mode": Command(Session.mode, "|".join(PRINTERS), "Choose how results are printed."),
    ".timer": Command(Session.timer, "on|off", "Choose whether each statement's time is printed."),
    ".read": Command(Session.read, "FILE", "Run the statements in a file."),
    ".quit": Command(Session.quit, "", "Leave, as does Ctrl-D."),
}


def _chosen(word: str, choices: Collection[str], noun: str) -> str:
    if word.lower() in choices:
        return word.lower()
    near = choices if len(choices) < 10 else difflib.get_close_matches(word.lower(), choices)
    mend = f"Try {', '.join(near)}" if near else ".help lists them all"
    raise click.ClickException(f"There is no {noun} '{word}'. {mend}")
