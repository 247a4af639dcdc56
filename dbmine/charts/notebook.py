"""`dbmine.chart`: the same pictures, for Python."""

from typing import Any

import duckdb

from dbmine.bridge.declare import FUNCTIONS
from dbmine.bridge.plan import error_message
from dbmine.bridge.register import register
from dbmine.bridge.schema import Column, Schema
from dbmine.charts.composing import compose
from dbmine.charts.frame import reduced
from dbmine.charts.kinds import choose_figure, drawable
from dbmine.charts.picture import Chart
from dbmine.charts.request import Request
from dbmine.runtime import InputError


def chart(relation: Any, kind: str | None = None, **options: Any) -> Chart:
    """Draw a DuckDB relation, or a pandas, Polars or Arrow table. Takes the options of the SQL function `chart`.

    The result shows itself in a notebook, and has `save(path)`, `svg`, `png`, `html` and `spec`.
    """
    if isinstance(relation, str):
        raise TypeError("chart() takes a relation or a data frame, such as con.sql('FROM links'), not text")
    if not isinstance(relation, duckdb.DuckDBPyRelation):
        with register(duckdb.connect()) as con:
            return chart(con.register("frame", relation).sql("FROM frame"), kind, **options)
    try:
        columns = tuple(Column(name, str(type)) for name, type in zip(relation.columns, relation.types, strict=True))
        asked = Request(Schema("t", columns), _checked(kind=kind, **options))
        request, rows = drawable(asked, "__dbmine_charted", lambda: "MODEL_TREE('__dbmine_charted')")  # no built-in
        figure = choose_figure(request)
        lines = relation.query("__dbmine_charted", reduced(figure, rows))
        assert lines is not None
        return compose(figure, (line for (line,) in lines.fetchall()))
    except InputError as error:
        raise duckdb.InvalidInputException(error_message("chart", error)) from None


def _checked(**options: Any) -> dict[str, Any]:
    known = {each.name: each for each in FUNCTIONS["chart"].parameters if each.name not in ("t", "path")}
    if unknown := sorted(options.keys() - known.keys()):
        raise TypeError(f"chart() has no option '{unknown[0]}'; it has {', '.join(known)}")
    return {name: each.check(options.get(name)) for name, each in known.items()}
