"""`chart`: the plan chooses a figure and reduces the rows in SQL, and a step draws what is left."""

import json
from typing import Annotated, Literal

from dbmine.bridge import Call, Context, Range, Reads, Result, Rows, Source, Text, sql_function, table_function
from dbmine.bridge.schema import Column, Schema
from dbmine.runtime.quoting import relation_sql

Kind = Literal[
    "network",
    "histogram",
    "bars",
    "scatter",
    "line",
    "tree",
    "dendrogram",
    "elbow",
    "gains",
    "lift",
    "profit",
    "roi",
    "roc",
    "confusion",
    "residuals",
    "drift",
    "forecast",
    "polano",
    "profile",
]


@table_function({"path": "VARCHAR", "kind": "VARCHAR", "rows": "BIGINT", "note": "VARCHAR"}, effect=True)
def _draw(context: Context, reduced: Annotated[Rows, Reads(json=Text())], path: str, asked: str) -> Result:
    """`asked` holds the columns and options that the plan chose its figure by."""
    from dbmine.charts.composing import compose
    from dbmine.charts.kinds import choose_figure
    from dbmine.charts.request import Request
    from dbmine.charts.saving import require_access, resolved

    with context.call.database.cursor() as cursor:
        require_access(cursor, resolved(path))
    columns, options = json.loads(asked)
    request = Request(Schema("t", tuple(Column(*each) for each in columns)), options)
    picture = compose(choose_figure(request), reduced["json"].to_list())
    context.work.check()
    picture.save(path)
    return {"path": [path], "kind": [picture.kind], "rows": [picture.rows], "note": [picture.note]}


@sql_function(effect=True)
def chart(
    call: Call,
    t: Annotated[Source, Reads(), "The rows to draw: any table, a function's result, or a tree's model table."],
    path: Annotated[str, "The .html, .svg or .png file to write."],
    kind: Annotated[Kind | None, "What to draw. By default it follows from the columns."] = None,
    x: Annotated[str | None, "The column along a histogram, scatter or line, or the one that names the bars."] = None,
    y: Annotated[str | None, "The column up a scatter or line, or the length of the bars."] = None,
    color: Annotated[str | None, "The column that colours a histogram, bars, scatter or line."] = None,
    label: Annotated[str | None, "The column that names a scatter's points or a Polano grid's rows."] = None,
    source: Annotated[str | None, "The column where a network's link starts, if not `source`."] = None,
    target: Annotated[str | None, "The column where it ends, if not `target`."] = None,
    weight: Annotated[str | None, "The column of its strength, if not `weight`, or `lift` for rules."] = None,
    actual: Annotated[str | None, "The column of true values, for residuals or a confusion matrix."] = None,
    bins: Annotated[int | None, Range(1, 500), "About how many bars a histogram of numbers has at most."] = None,
    top: Annotated[int | None, Range(2, 200), "The most bars, nodes, rules, branches or classes to draw."] = None,
    title: Annotated[str | None, "The heading."] = None,
    group_by: Annotated[
        list[str] | None, "Draw a panel for each group of these columns. By default, those of a grouped result."
    ] = None,
) -> str:
    """Draw a relation into a file. Returns `path, kind, rows, note`; the note says what the picture leaves out.

    The file is replaced only once the new one is complete. See [charts](../charts.md) for each kind's columns.

    Example:
        CREATE TABLE links AS FROM (VALUES ('a', 'b', 3), ('b', 'c', 1), ('c', 'a', 1)) t(source, target, weight);
        CALL chart('links', 'links.svg');
    """
    from dbmine.charts.frame import reduced
    from dbmine.charts.kinds import choose_figure, drawable
    from dbmine.charts.picture import format_of
    from dbmine.charts.request import Request

    format_of(path)
    options = {name: value for name, value in call.arguments.items() if name not in ("t", "path")}
    request, rows = drawable(Request(t.schema, options), relation_sql(t.argument), lambda: _tree_of(call, t))
    asked = json.dumps([[[each.name, each.type] for each in request.schema.columns], options])
    drawing = call.step(_draw, reduced="__dbmine_reduced", path=path, asked=asked)
    return f"WITH __dbmine_reduced AS MATERIALIZED ({reduced(choose_figure(request), rows)}) FROM {drawing}"


def _tree_of(call: Call, t: Source) -> str:
    from dbmine.bridge.declare import FUNCTIONS

    return call.step(FUNCTIONS["model_tree"].body, model=t.argument)
