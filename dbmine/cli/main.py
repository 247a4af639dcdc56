"""The `dbmine` command. Exits with 0, 1 for a failure, 2 for wrong usage, or 130 after Ctrl-C."""

import re
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import IO, Any

import click
import duckdb

from dbmine.bridge import identifier
from dbmine.cli.connecting import connect
from dbmine.cli.crawl_options import crawl_options
from dbmine.cli.demo import run_demo
from dbmine.cli.output import Printer, disarm, print_csv, print_json, print_table

_database = click.argument("database", metavar="DB")
_read_only = click.option("--read-only", is_flag=True, help="Open DB without the right to write.")


def _formats(command: Callable[..., None]) -> Callable[..., None]:
    as_csv = click.option("--csv", "form", flag_value="csv", help="Print CSV, as when the output is not a terminal.")
    as_json = click.option("--json", "form", flag_value="json", help="Print a JSON array of objects.")
    as_table = click.option("--table", "form", flag_value="table", help="Print a table, as on a terminal.")
    return as_csv(as_json(as_table(command)))


def _printer(form: str | None) -> Printer:
    printers = {"csv": print_csv, "json": print_json, "table": print_table}
    return printers[form or ("table" if sys.stdout.isatty() else "csv")]


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="dbmine")
def commands() -> None:
    """Data mining inside DuckDB SQL. DB is a DuckDB file, created if it is missing, or :memory:."""


@commands.command(context_settings={"ignore_unknown_options": True})  # SQL may start with a -- comment
@_database
@click.argument("sql")
@_formats
@_read_only
def query(database: str, sql: str, form: str | None, read_only: bool) -> None:
    """Run SQL on DB and print the result."""
    _run_script(database, read_only, sql, None, _printer(form))


@commands.command()
@_database
@click.argument("file", type=click.File(encoding="utf-8-sig"))
@_formats
@_read_only
def run(database: str, file: IO[str], form: str | None, read_only: bool) -> None:
    """Run the statements in FILE (- for standard input) on DB and print each result. Stops at the first error."""
    try:
        script = file.read()
    except UnicodeDecodeError as error:
        raise click.ClickException(f"{file.name} is not UTF-8 text. Save it as UTF-8") from error
    _run_script(database, read_only, script, file.name, _printer(form))


@commands.command(params=crawl_options())
@_database
@click.argument("urls", metavar="URL...", nargs=-1)
@_formats
def crawl(database: str, urls: tuple[str, ...], form: str | None, **options: Any) -> None:
    """Crawl from each URL into DB and print a summary. Repeat the command to resume."""
    if not urls and options["seed_table"] is None:
        raise click.UsageError("give a URL or --seed-table")
    given = {name: value for name, value in {"seeds": list(urls) or None, **options}.items() if value is not None}
    named = ", ".join(f"{identifier(name)} := ?" for name in given)
    with connect(database) as con:
        _printer(form)(con.sql(f"CALL crawl({named})", params=list(given.values())))


@commands.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="dbmine-demo",
    show_default=True,
    help="The folder for demo.duckdb.",
)
def demo(out: Path) -> None:
    """Crawl and mine a small site that ships with dbmine. Needs no network."""
    run_demo(out)


def _run_script(database: str, read_only: bool, script: str, file_name: str | None, show: Printer) -> None:
    with connect(database, read_only=read_only) as con:
        for number, statement in enumerate(con.extract_statements(script), 1):
            try:
                if (result := con.sql(statement)) is not None and not _is_receipt(statement, result):
                    show(result)
            except BrokenPipeError:
                raise
            except (duckdb.Error, OSError) as error:  # Arrow reports a streamed query's failure as OSError
                place = f"{file_name}, statement {number}: " if file_name else ""
                raise click.ClickException(place + _one_line(error)) from error


def _is_receipt(statement: duckdb.Statement, result: duckdb.DuckDBPyRelation) -> bool:
    """DuckDB's answer to a change is no result, and would spoil the CSV or JSON of one."""
    return statement.type != duckdb.StatementType.SELECT and result.columns in (["Count"], ["Success"])


def _one_line(error: object) -> str:
    """DuckDB's message without its excerpt of the query."""
    message = re.split(r"\n+LINE \d+:", str(error))[0].removeprefix("Invalid Input Error: ")
    return " ".join(message.split())


def main() -> None:
    interrupted = False

    def interrupt(_number: int, _frame: FrameType | None) -> None:
        nonlocal interrupted  # noted here, because DuckDB turns the exception into one of its own
        interrupted = True
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        sys.exit(commands.main(prog_name="dbmine", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except (Exception, KeyboardInterrupt) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else error
        click.echo(f"dbmine: {'interrupted' if interrupted else disarm(_one_line(message))}", err=True)
        sys.exit(130 if interrupted else getattr(error, "exit_code", 1))
