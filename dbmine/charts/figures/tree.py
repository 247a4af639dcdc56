"""A decision tree, from left to right. Of a large one, the branches that most rows take."""

import heapq
import math
from collections import defaultdict
from itertools import pairwise

import numpy as np

from dbmine.charts.conditions import readable
from dbmine.charts.figure import Figure, Panel, Row, best, cut_note
from dbmine.charts.marks import PALETTE, layer, plot, raw
from dbmine.charts.request import Request, text
from dbmine.charts.words import counted, figure, short, wrapped

_BOX_WIDTH, _BOX_HEIGHT = 190, 54
_ACROSS, _DOWN = 218, 62
_DEEPEST = 5  # unless `top` asks for more


class Tree(Figure):
    kind = "tree"
    signature = ("node", "parent", "condition")
    title = "Decision tree"
    required = ("node",)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.columns = {name: text(request.schema.column(name)) for name in ("condition", "prediction")}
        self.columns |= self.numbers("node", "parent", "rows")
        self.columns |= self.numbers("confidence") if request.has("confidence") else {"confidence": "NULL::DOUBLE"}

    def query(self) -> str:
        """A child has no more rows than its parent, so the largest nodes hang together."""
        return f"""WITH parents AS (SELECT panel, parent AS node, count(*) AS children FROM picked GROUP BY ALL),
            classes AS (
                SELECT prediction, row_number() OVER (ORDER BY prediction) - 1 AS shade
                FROM (SELECT DISTINCT prediction FROM picked WHERE confidence IS NOT NULL)
            )
            FROM ({best("picked", "rows DESC, node", 5000)})
            LEFT JOIN parents USING (panel, node) LEFT JOIN classes USING (prediction)"""

    def draw(self, rows: list[Row]) -> Panel:
        root = min(rows, key=lambda row: (row["parent"] is not None, row["place"]))
        shown = self._grown(root, rows)
        _arrange(root, 0, 0)
        _shade(shown)
        boxes, lines, branches = [], [], []
        for node in shown:
            boxes.append(_box(node))
            lines += _caption(node, node is root)
            for child in node["below"]:
                thickness = 1 + 9 * (child["rows"] or 0) / (root["rows"] or 1)
                start, turn, end = node["x"] + _BOX_WIDTH, child["x"] - (_ACROSS - _BOX_WIDTH) / 2, child["x"]
                corners = [(start, node["y"]), (turn, node["y"]), (turn, child["y"]), (end, child["y"])]
                branches += [
                    {"x": x, "y": y, "x2": x2, "y2": y2, "width": min(thickness, 10)}
                    for (x, y), (x2, y2) in pairwise(corners)
                ]
        at, span = {"x": raw("x"), "y": raw("y")}, {"x2": "x2", "y2": "y2"}
        color = raw("color") | {"type": "nominal"}
        drawn = plot(
            layer(
                "rule", branches, {"color": "#b8c1ca", "strokeCap": "square"}, strokeWidth=raw("width"), **at, **span
            ),
            layer("rect", boxes, {"fill": "white", "cornerRadius": 5}, **at, **span),
            layer("rect", boxes, {"cornerRadius": 5}, fill=color, fillOpacity=raw("tint"), stroke=color, **at, **span),
            *(
                layer("text", [line for line in lines if line["weight"] == weight], look, text="text", **at)
                for weight in ("normal", "bold")
                for look in [{"align": "left", "fontWeight": weight, "limit": _BOX_WIDTH - 12}]
            ),
            width=max(box["x2"] for box in boxes) + 24,
            height=max(box["y2"] for box in boxes),
        )
        notes = cut_note(len(shown), root["total"], "The {} largest of {} nodes; + marks one that has more below it.")
        return Panel([drawn], notes)

    def _grown(self, root: Row, rows: list[Row]) -> list[Row]:
        """Open the node with the most rows, again and again. Each gets those `below` it that are shown."""
        children: defaultdict[float, list[Row]] = defaultdict(list)
        for row in sorted(rows, key=lambda row: row["place"]):
            row["below"] = []
            if row is not root:
                children[row["parent"]].append(row)
        most, shown = self.request.top(31), [root]
        deepest = most if self.request.options["top"] else _DEEPEST
        waiting = [(root["place"], 0, root)]
        while waiting:
            _, depth, node = heapq.heappop(waiting)
            below, room = children.pop(node["node"], []), most - len(shown)
            if depth < deepest and (len(below) <= room or room >= 4 or node is root):
                node["below"] = sorted(below[:room], key=lambda row: row["node"])
                shown += node["below"]
                for child in node["below"]:
                    heapq.heappush(waiting, (child["place"], depth + 1, child))
        return shown


def _arrange(node: Row, depth: int, line: int) -> int:
    """Give each leaf a line of its own from `line` on, and return the next free one."""
    for child in node["below"]:
        line = _arrange(child, depth + 1, line)
    node["x"] = depth * _ACROSS
    node["y"] = (node["below"][0]["y"] + node["below"][-1]["y"]) / 2 if node["below"] else (line + 0.5) * _DOWN
    return line + (not node["below"])


def _amount(node: Row) -> float | None:
    """What a regression's node predicts."""
    try:
        value = float(node["prediction"])
    except (TypeError, ValueError):
        return None
    return value if node["confidence"] is None and math.isfinite(value) else None


def _shade(nodes: list[Row]) -> None:
    """A class has its colour, and an amount is darker the greater it is."""
    amounts = [amount for amount in map(_amount, nodes) if amount is not None]
    for node in nodes:
        node["color"] = PALETTE[(node["shade"] or 0) % len(PALETTE)]
        amount = _amount(node)
        node["tint"] = 0.16 if amount is None else float(np.interp(amount, [min(amounts), max(amounts)], [0.02, 0.45]))


def _outcome(node: Row, most: int) -> str:
    if (amount := _amount(node)) is not None:
        return figure(amount)
    return short(node["prediction"], most) + ("" if node["confidence"] is None else f" ({node['confidence']:.0%})")


def _box(node: Row) -> Row:
    condition = short(readable(node["condition"] or "true"), 600)
    return {
        "x": node["x"],
        "x2": node["x"] + _BOX_WIDTH,
        "y": node["y"] - _BOX_HEIGHT / 2,
        "y2": node["y"] + _BOX_HEIGHT / 2,
        "color": node["color"],
        "tint": node["tint"],
        "tip": f"{condition}: {_outcome(node, 100)}, {counted(node['rows'], 'row')}",
    }


def _two_lines(condition: str) -> list[str]:
    """A long condition loses its middle, since its end may be all that tells it from its sibling's."""
    lines = wrapped(condition, 32, 3)
    return lines if len(lines) < 3 else [lines[0], "… " + " ".join(wrapped(condition[-200:], 14, 99)[-2:])]


def _caption(node: Row, is_root: bool) -> list[Row]:
    is_whole = is_root and (node["condition"] or "true").lower() == "true"
    condition = ["All rows"] if is_whole else _two_lines(readable(node["condition"] or ""))
    rows = counted(node["rows"] and round(node["rows"], 1), "row")
    parts = [*((line, "normal") for line in condition), (f"{_outcome(node, max(21 - len(rows), 8))} · {rows}", "bold")]
    top = node["y"] - 7 * (len(parts) - 1)
    lines = [
        {"x": node["x"] + 7, "y": top + 14 * index, "text": line, "weight": weight, "tip": _box(node)["tip"]}
        for index, (line, weight) in enumerate(parts)
    ]
    more = {"x": node["x"] + _BOX_WIDTH + 4, "y": node["y"] - 12, "text": "+", "weight": "bold", "tip": "More below"}
    return lines + [more] * (len(node["below"]) < (node["children"] or 0))
