"""The `dbmine` command. Exits with 0, 1 for a failure, 2 for wrong usage, or 130 after Ctrl-C."""

import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import click

from dbmine.bridge import identifier
from dbmine.cli.connecting import connect
from dbmine.cli.crawl_options import crawl_options
from dbmine.cli.demo import run_demo
from dbmine.cli.output import PRINTERS, Printer, disarm
from dbmine.cli.reporting import report_on
from dbmine.cli.statements import CtrlC, one_line, read_script, run_script

_database = click.argument("database", metavar="DB")
_read_only = click.option("--read-only", is_flag=True, help="Open DB without the right to write.")
_scheduler = click.option("--scheduler", metavar="ADDRESS", help="Send heavy work to this Dask scheduler.")


def _formats(command: Callable[..., None]) -> Callable[..., None]:
    as_csv = click.option("--csv", "form", flag_value="csv", help="Print CSV, as when the output is not a terminal.")
    as_json = click.option("--json", "form", flag_value="json", help="Print a JSON array of objects.")
    as_table = click.option("--table", "form", flag_value="table", help="Print a table, as on a terminal.")
    return as_csv(as_json(as_table(command)))


def _printer(form: str | None) -> Printer:
    return PRINTERS[form or ("table" if sys.stdout.isatty() else "csv")]


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="dbmine")
def commands() -> None:
    """Data mining inside DuckDB SQL. DB is a DuckDB file, created if it is missing, or :memory:."""


@commands.command(context_settings={"ignore_unknown_options": True})  # SQL may start with a -- comment
@_database
@click.argument("sql")
@_formats
@_read_only
@_scheduler
def query(database: str, sql: str, form: str | None, read_only: bool, scheduler: str | None) -> None:
    """Run SQL on DB and print the result."""
    with connect(database, read_only, scheduler) as con:
        run_script(con, sql, _printer(form))


@commands.command()
@_database
@click.argument("file", type=click.File(encoding="utf-8-sig"))
@_formats
@_read_only
@_scheduler
def run(database: str, file: IO[str], form: str | None, read_only: bool, scheduler: str | None) -> None:
    """Run the statements in FILE (- for standard input) on DB and print each result. Stops at the first error."""
    script = read_script(file)
    with connect(database, read_only, scheduler) as con:
        run_script(con, script, _printer(form), file.name)


@commands.command()
@_database
@_formats
@_read_only
@_scheduler
def shell(database: str, form: str | None, read_only: bool, scheduler: str | None) -> None:
    """Type SQL at a prompt, with history and completion. There, .help lists the commands."""
    from dbmine.cli.shell.prompt import run_shell

    with connect(database, read_only, scheduler) as con:
        if sys.stdin.isatty():
            run_shell(con, _printer(form))
        else:
            piped = click.open_file("-", encoding="utf-8-sig")
            run_script(con, read_script(piped), _printer(form), piped.name)


@commands.command(params=crawl_options())
@_database
@click.argument("urls", metavar="URL...", nargs=-1)
@_formats
@_scheduler
def crawl(database: str, urls: tuple[str, ...], form: str | None, scheduler: str | None, **options: Any) -> None:
    """Crawl from each URL into DB and print a summary. Repeat the command to resume."""
    if not urls and options["seed_table"] is None:
        raise click.UsageError("give a URL or --seed-table")
    given = {name: value for name, value in {"seeds": list(urls) or None, **options}.items() if value is not None}
    named = ", ".join(f"{identifier(name)} := ?" for name in given)
    with connect(database, scheduler=scheduler) as con:
        _printer(form)(con.sql(f"CALL crawl({named})", params=list(given.values())))


@commands.command()
@click.argument("database", metavar="DB", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "-o",
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    show_default=True,
    help="The page to write.",
)
def report(database: Path, out: Path) -> None:
    """Describe the crawls, tables and models in DB on one page that needs no network. Only reads DB."""
    report_on(database, out)


@commands.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="dbmine-demo",
    show_default=True,
    help="The folder for demo.duckdb and report.html.",
)
def demo(out: Path) -> None:
    """Crawl and mine a small site that ships with dbmine. Needs no network."""
    run_demo(out)


def main() -> None:
    ctrl_c = CtrlC()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a table may hold letters that the locale lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(commands.main(prog_name="dbmine", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except (Exception, KeyboardInterrupt) as error:
        click.echo(f"dbmine: {'interrupted' if ctrl_c.was_pressed else disarm(one_line(error))}", err=True)
        sys.exit(130 if ctrl_c.was_pressed else getattr(error, "exit_code", 1))
