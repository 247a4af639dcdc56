"""A tour of dbmine on a small site that ships with it."""

import itertools
from pathlib import Path

import click

from dbmine.cli.connecting import connect
from dbmine.cli.output import print_table
from dbmine.cli.reporting import report_on
from dbmine.cli.serving import serve

TOUR = Path(__file__).with_name("tour.sql")


def run_demo(folder: Path) -> None:
    """Print each step of the tour, which blank lines separate, with its result. Then write the report."""
    folder.mkdir(parents=True, exist_ok=True)
    database, page = folder / "demo.duckdb", folder / "report.html"
    if database.exists():
        connect(database).close()  # folds in its log, and fails if the file is in use
    _set_aside(database)
    _set_aside(page)
    with serve() as url, connect(database) as con:
        for step in TOUR.read_text(encoding="utf-8").replace("http://127.0.0.1:8000/", url).split("\n\n"):
            for line in step.splitlines():
                click.secho(line, bold=line.startswith("--"), fg=None if line.startswith("--") else "cyan")
            if (result := con.sql(step)) is not None:
                print_table(result)
            click.echo()
    report_on(database, page)
    click.echo(f'Go on with: dbmine query {database} "SELECT url, title FROM web.pages"')


def _set_aside(file: Path) -> None:
    """The tour starts afresh, and the user may have added to what an earlier one left."""
    if file.exists():
        names = (file.with_stem(f"{file.stem}-{number}") for number in itertools.count(1))
        kept = file.rename(next(name for name in names if not name.exists()))
        click.echo(f"The earlier {file.name} is now {kept}.\n")
