"""Running the sections and writing the page."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

import duckdb
import jinja2

from dbmine.charts.notebook import chart
from dbmine.charts.saving import replace_file, resolved
from dbmine.charts.words import counted, visible
from dbmine.models.format import from_json
from dbmine.report.cells import Grid, grid_of
from dbmine.report.mirror import Mirror, Table, mirrored
from dbmine.report.sections import Section, crawl_sections, model_sections, table_sections
from dbmine.runtime import InputError
from dbmine.runtime.quoting import literal

_RESULT = "__dbmine_result"


@dataclass(frozen=True)
class Answer:
    """A section's table, picture or problem. With none of them, its query had no rows."""

    section: Section
    grid: Grid | None = None
    svg: str | None = None
    note: str | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Part:
    kind: str
    name: str
    answers: list[Answer]
    about: str = ""


def write_report(database: Path, page: Path) -> list[str]:
    """Returns the problems of any sections that failed, which the page shows too."""
    with mirrored(database) as mirror:
        parts = list(_parts(mirror))
    templates = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = templates.from_string(files("dbmine.report").joinpath("page.html").read_text(encoding="utf-8"))
    html = visible(template.render(name=database.name, parts=parts))
    replace_file(resolved(page), html.encode(errors="replace"))
    return [
        f"{part.name}, {answer.section.title.lower()}: {answer.problem}"
        for part in parts
        for answer in part.answers
        if answer.problem
    ]


def _parts(mirror: Mirror) -> Iterator[Part]:
    for schema in mirror.crawls:
        yield Part("Crawl", schema, _answers(mirror, crawl_sections(mirror, schema)))
    for table in sorted(mirror.tables, key=lambda table: not table.is_model):
        name = mirror.spelt(table.schema, table.name)
        title = table.name if table.schema == "main" else f"{table.schema}.{table.name}"
        if table.is_model:
            yield Part("Model", title, _model_answers(mirror, table, name))
        else:
            [(rows,)] = mirror.con.execute(f"SELECT count(*) FROM {name}").fetchall()
            size = f"{counted(rows, 'row')}, {counted(len(table.columns), 'column')}"
            yield Part("Table", title, _answers(mirror, table_sections(name, table.columns)), size)


def _model_answers(mirror: Mirror, table: Table, name: str) -> list[Answer]:
    groups = [mirror.spelt(column) for column in table.columns[: table.columns.index("algorithm")]]
    sections = model_sections(name, groups)
    try:
        for (text,) in mirror.con.execute(f"SELECT model::VARCHAR FROM {name}").fetchall():
            from_json(text)
    except InputError as error:
        return [Answer(sections[0], problem=str(error))]
    return _answers(mirror, sections)


def _answers(mirror: Mirror, sections: list[Section]) -> list[Answer]:
    answers = [_answer(mirror.con, section) for section in sections]
    return [each for each in answers if each.grid or each.svg or not each.section.is_optional]


def _answer(con: duckdb.DuckDBPyConnection, section: Section) -> Answer:
    try:
        con.execute(f"CREATE OR REPLACE TEMP TABLE {_RESULT} AS {section.sql}")
        grid = grid_of(con, _RESULT, section.most_rows)
        if not grid.rows or section.shown_as in ("table", "figures"):
            return Answer(section, grid if grid.rows else None)
        picture = chart(con.table(_RESULT), section.shown_as)
        untitled = replace(picture, spec={key: value for key, value in picture.spec.items() if key != "title"})
        drawing = f"CALL chart({literal(f'({section.sql})')}, '{section.shown_as}.svg')"
        return Answer(replace(section, sql=drawing), svg=untitled.svg, note=picture.note)
    except duckdb.Error as error:
        problem = str(error).removeprefix("Invalid Input Error: ").partition("\n\n")[0]
        if isinstance(error, duckdb.InterruptException) or problem.endswith(": interrupted"):
            raise
        return Answer(section, problem=problem)
