"""Colouring by a column's values. A value has the same colour in every panel."""

from dbmine.charts.figure import Row, Spec, in_order
from dbmine.charts.marks import BLUE, GREY, PALETTE
from dbmine.charts.words import distinct, short

_SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross")
_DASHES = ([1, 0], [7, 3], [2, 2], [9, 3, 2, 3], [12, 5], [4, 4])
# Past the palette, the same hues come darker and then lighter.
_COLORS = (
    *PALETTE,
    *("#003a5c", "#8a5a00", "#00523c", "#7a2e00", "#2f7f9e", "#82396a", "#77700a"),
    *("#8fa8ff", "#ffcf70", "#7ddcb5", "#ff9d70", "#a5e3f0", "#f0b5d8", "#b9d96b"),
)
NULL_SHADE, OTHER_SHADE = 1000, 1001


def shaded(source: str, is_colored: bool, most: int = len(PALETTE)) -> str:
    """CTEs, of which `shaded` has the rows of `source` with a `shade` for their `color`, and `shades` the names."""
    if not is_colored:
        return f"""shades AS (SELECT 0 AS shade, '' AS level),
            shaded AS NOT MATERIALIZED (SELECT *, 0 AS shade FROM {source})"""
    return f"""common AS MATERIALIZED (
        SELECT color, row_number() OVER (ORDER BY color) - 1 AS shade FROM (
            SELECT color FROM {source} WHERE color IS NOT NULL GROUP BY color ORDER BY count(*) DESC, color LIMIT {most}
        )
    ), shades AS (
        SELECT shade, color::VARCHAR AS level FROM common
        UNION ALL VALUES ({NULL_SHADE}, 'NULL'), ({OTHER_SHADE}, '(others)')
    ), shaded AS NOT MATERIALIZED (
        SELECT own.*, COALESCE(shade, IF(own.color IS NULL, {NULL_SHADE}, {OTHER_SHADE})) AS shade
        FROM {source} own LEFT JOIN common ON own.color = common.color
    )"""


class Legend:
    """Channels for rows that have a `shade` and its `level`. Gives each row the `series` that they read."""

    def __init__(self, rows: list[Row], title: str | None) -> None:
        levels = {row["shade"]: row["level"] for row in in_order(rows, "shade")}
        self._names = dict(zip(levels, distinct(levels.values()), strict=True))
        self._title = title
        for row in rows:
            row["series"] = self._names[row["shade"]]

    def naming(self, row: Row) -> str:
        """The end of a row's tip."""
        return "" if self._title is None else f"; {short(self._title)}: {row['series']}"

    @property
    def color(self) -> Spec:
        greys = {NULL_SHADE: GREY, OTHER_SHADE: "#c3cad1"}
        return self._channel([greys.get(shade, _COLORS[shade % len(_COLORS)]) for shade in self._names], BLUE)

    @property
    def shape(self) -> Spec:
        return self._channel([_SHAPES[shade % len(_SHAPES)] for shade in self._names], "circle")

    @property
    def dash(self) -> Spec:
        return self._channel([_DASHES[shade % len(_DASHES)] for shade in self._names], [1, 0])

    def _channel(self, looks: list[object], plain: object) -> Spec:
        if self._title is None:
            return {"value": plain}
        scale = {"domain": list(self._names.values()), "range": looks}
        return {"field": "series", "type": "nominal", "title": short(self._title), "scale": scale}
