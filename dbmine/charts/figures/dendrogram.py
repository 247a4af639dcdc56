"""The last merges of a hierarchical clustering. What merged before them is one branch, with its number of rows."""

from dbmine.charts.figure import Figure, Panel, Row, best, cut_note
from dbmine.charts.marks import BLUE, along, axis, layer, plot
from dbmine.charts.request import Request, text
from dbmine.charts.words import counted, figure, short

_SIDES = ("first", "second")
_LINE_HEIGHT = 16


class Dendrogram(Figure):
    kind = "dendrogram"
    signature = required = ("step", "first", "second", "distance", "rows")
    title = "Dendrogram"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.columns = self.numbers(*self.signature)
        for name in (f"{side}_label" for side in _SIDES):
            self.columns[name] = text(column) if (column := request.schema.find(name)) else "NULL::VARCHAR"

    def query(self) -> str:
        """The n rows are numbered from 0, and step s makes number n + s - 1."""
        return f"""WITH made AS (
                SELECT panel, cases + step - 1 AS number, rows
                FROM picked JOIN (SELECT panel, max(step) + 1 AS cases FROM picked GROUP BY panel) USING (panel)
            )
            SELECT kept.*, COALESCE(a.rows, 1) AS first_rows, COALESCE(b.rows, 1) AS second_rows
            FROM ({best("picked", "step DESC", self.request.top(32) - 1)}) kept
            LEFT JOIN made a ON a.panel = kept.panel AND a.number = kept.first
            LEFT JOIN made b ON b.panel = kept.panel AND b.number = kept.second"""

    def draw(self, rows: list[Row]) -> Panel:
        last = max(rows, key=lambda row: row["step"])
        merges = {last["step"] + row["step"]: row for row in rows if row is not last}
        leaves: list[Row] = []
        lines: list[Row] = []

        def join(merge: Row) -> tuple[float, float]:
            ends = [branch(merge, side) for side in _SIDES]
            tip, height = f"{counted(merge['rows'], 'row')} at {figure(merge['distance'])}", merge["distance"]
            lines.extend({"x": x, "x2": height, "y": y, "y2": y, "tip": tip} for x, y in ends)
            lines.append({"x": height, "x2": height, "y": ends[0][1], "y2": ends[1][1], "tip": tip})
            return height, (ends[0][1] + ends[1][1]) / 2

        def branch(merge: Row, side: str) -> tuple[float, float]:
            if earlier := merges.pop(merge[side], None):
                return join(earlier)
            size, label = merge[f"{side}_rows"], merge[f"{side}_label"]
            name = f"({counted(size, 'row')})" if size > 1 else short(label or f"row {merge[side]:.0f}")
            leaves.append({"x": 0, "y": len(leaves), "text": name})
            return 0, len(leaves) - 1

        join(last)
        y = {**along("y"), "axis": None, "scale": {"domain": [len(leaves), -1], "nice": False}}
        x = axis("x", "Distance", zero=True)
        drawn = plot(
            layer(
                "rule", lines, {"strokeWidth": 1.6, "strokeCap": "square", "color": BLUE}, x=x, x2="x2", y=y, y2="y2"
            ),
            layer("text", leaves, {"align": "right", "dx": -6}, x=x, y=y, text="text"),
            height=max(_LINE_HEIGHT * (len(leaves) + 1), 140),
        )
        return Panel([drawn], cut_note(len(leaves) - 1, last["total"], "The last {} of {} merges."))
