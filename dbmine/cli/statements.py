"""Running the statements of a script, and wording their errors."""

import re
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

import click
import duckdb

from dbmine.bridge.udfs import cancel_all
from dbmine.cli.output import Printer


def read_script(file: IO[str]) -> str:
    try:
        script = file.read()
    except UnicodeDecodeError as error:
        raise click.ClickException(f"{file.name} is not UTF-8 text. Save it as UTF-8") from error
    if "\0" in script:  # which would end the script early
        raise click.ClickException(f"{file.name} holds NUL characters, as UTF-16 does. Save it as UTF-8 without them")
    return script


def run_script(
    con: duckdb.DuckDBPyConnection,
    script: str,
    show: Printer,
    file_name: str | None = None,
    after_each: Callable[[], None] = lambda: None,
) -> None:
    """Show each statement's result, and stop at the first error. That of a file names the statement."""
    number = 0
    try:
        with _interruptible(con):
            for statement in con.extract_statements(script):
                number += 1
                if (result := con.sql(statement)) is not None and not _is_receipt(statement, result):
                    show(result)
                after_each()
    except (duckdb.Error, OSError) as error:  # Arrow reports a streamed query's failure as OSError
        if file_name is None or isinstance(error, BrokenPipeError):
            raise
        line = re.search(r"\nLINE (\d+):", str(error))
        place = f", statement {number}" if number else f", line {line[1]}" if line else ""
        raise click.ClickException(f"{file_name}{place}: {one_line(error)}") from error


def _is_receipt(statement: duckdb.Statement, result: duckdb.DuckDBPyRelation) -> bool:
    """DuckDB's answer to a change is no result, and would spoil the CSV or JSON of one."""
    return statement.type != duckdb.StatementType.SELECT and result.columns in (["Count"], ["Success"])


def message_of(error: object) -> str:
    message = error.format_message() if isinstance(error, click.ClickException) else str(error)
    return message.removeprefix("Invalid Input Error: ")


def one_line(error: object) -> str:
    """DuckDB's message without its excerpt of the query."""
    return " ".join(re.split(r"\n+LINE \d+:", message_of(error))[0].split())


@contextmanager
def _interruptible(con: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """Python runs no signal handler while Arrow waits for a query's next rows, so a thread listens for Ctrl-C."""
    reader, writer = socket.socketpair()

    def listen() -> None:
        while numbers := reader.recv(64):
            if signal.SIGINT in numbers:
                cancel_all()
                con.interrupt()

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    writer.setblocking(False)
    previous = signal.set_wakeup_fd(writer.fileno())
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous)
        writer.close()
        listener.join()
        reader.close()


class CtrlC:
    """A SIGINT handler that notes the signal, because DuckDB turns its exception into one of its own."""

    def __init__(self) -> None:
        self.was_pressed = False
        signal.signal(signal.SIGINT, self._handle)

    def _handle(self, *_: object) -> None:
        self.was_pressed = True
        raise KeyboardInterrupt
