"""The query around a figure's own: it reads the relation once, and numbers its groups."""

from dbmine.bridge import Column
from dbmine.charts.figure import Figure
from dbmine.charts.request import ref
from dbmine.runtime.quoting import qualified

MOST_PANELS = 12


def group_columns(figure: Figure) -> list[Column]:
    schema, names = figure.request.schema, figure.request.options["group_by"]
    if names is not None:
        return list(dict.fromkeys(schema.column(name, "group_by") for name in names))
    own = [schema.columns.index(column) for column in map(schema.find, figure.signature) if column]
    return list(schema.columns[: min(own, default=0)])


def reduced(figure: Figure, source: str) -> str:
    """A column `json`: an object for each group, then marked `is_group`, and one for each row to draw."""
    groups = {f"group_{index}": ref(column) for index, column in enumerate(group_columns(figure))}
    selected = ", ".join(f'{sql} AS "{name}"' for name, sql in (groups | figure.columns).items())
    usable = " AND ".join(f'"{name}" IS NOT NULL' for name in figure.required) or "true"
    keys = "".join(f"{name}, " for name in groups)
    order = f"ORDER BY {', '.join(groups)}" if groups else ""
    same = " AND ".join(f"source.{name} IS NOT DISTINCT FROM panels.{name}" for name in groups)
    picked = (
        f"SELECT panel, source.* FROM __dbmine_source source JOIN panels ON {same} AND panel <= {MOST_PANELS}"
        if groups
        else "SELECT 1 AS panel, * FROM __dbmine_source"
    )
    # The inner names are out of the source's sight, so they cannot hide the user's tables.
    return qualified(f"""
        WITH __dbmine_source AS MATERIALIZED (SELECT {selected} FROM {source} AS t) FROM (
            WITH panels AS MATERIALIZED (
                SELECT {keys} row_number() OVER ({order}) AS panel, count(*) OVER () AS panel_count,
                    count(*) AS row_count, count(*) FILTER (NOT ({usable})) AS unusable,
                    sum(count(*)) OVER () AS all_rows
                FROM __dbmine_source GROUP BY ({", ".join(groups)})
            ), picked AS NOT MATERIALIZED (FROM ({picked}) WHERE {usable})
            SELECT to_json(described)::VARCHAR AS json FROM (
                SELECT true AS is_group, [{", ".join(f"{name}::VARCHAR" for name in groups)}] AS keys,
                    panel, panel_count, row_count, unusable, all_rows
                FROM panels WHERE panel <= {MOST_PANELS}
            ) described
            UNION ALL SELECT to_json(drawn)::VARCHAR FROM ({figure.query()}) drawn
        )""")
