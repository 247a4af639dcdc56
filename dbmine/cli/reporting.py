"""Writing the report from the command line."""

from pathlib import Path

import click

from dbmine.cli.output import disarm


def report_on(database: Path, page: Path) -> None:
    from dbmine.report.page import write_report

    if page.suffix.lower() not in (".html", ".htm") or page.resolve() == database.resolve():
        raise click.UsageError("the report needs a name of its own that ends in .html")
    for problem in write_report(database, page):
        click.echo(disarm(f"dbmine: {' '.join(problem.split())}"), err=True)
    click.echo(disarm(f"The report is in {page}."))
