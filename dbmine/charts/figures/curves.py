"""The curves that judge a model: gains, lift, profit, ROI, ROC and the elbow."""

from typing import Any

from dbmine.charts.figure import Figure, Panel, Row, Spec, best, cut_note, in_order
from dbmine.charts.marks import INK, ORANGE, SKY, along, axis, guide, layer, level, plot, share_axis
from dbmine.charts.request import Request
from dbmine.charts.words import figure
from dbmine.runtime import InputError

_MOST_STEPS = 500
_MOST_DOTS = 40
_REACHED = "Share of rows, highest scores first"


def _curve(rows: list[Row], x: Spec, y: Spec) -> list[Spec]:
    """A line through the rows in their order. Those with a `tip` get a dot if they are few."""
    line = [{"x": row[x["field"]], "y": row[y["field"]], "order": order} for order, row in enumerate(rows)]
    dots = [point | {"tip": row["tip"]} for point, row in zip(line, rows, strict=True) if "tip" in row]
    x, y = x | {"field": "x"}, y | {"field": "y"}
    style = {"filled": True, "opacity": 1 if len(dots) <= _MOST_DOTS else 0, "size": 40}
    return [layer("line", line, x=x, y=y, order=along("order")), layer("point", dots, style, x=x, y=y)]


def _ring(x: float, y: float) -> Spec:
    style = {"color": ORANGE, "size": 220, "strokeWidth": 2.5, "opacity": 1}
    return layer("point", [{"x": x, "y": y}], style, x=along("x"), y=along("y"))


def _titled(title: str) -> dict[str, Any]:
    return {"title": {"text": title, "fontSize": 12, "color": INK, "offset": 8, "frame": "group"}}


class Gains(Figure):
    """Gains and lift, and profit and ROI if the result has them."""

    kind = "gains"
    signature = ("bin", "rows", "gain")
    title = "Gains"
    required = ("bin", "rows")
    _measures: tuple[str, ...] = ("gain", "cumulative_lift", "profit", "roi")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        others = [name for name in (*self._measures[1:], "lift") if request.has(name)]
        self.columns = {"lift": "NULL::DOUBLE"} | self.numbers("bin", "rows", self._measures[0], *others)

    def query(self) -> str:
        last = ", ".join(f"arg_max({name}, reached) AS {name}" for name in self._measures if name in self.columns)
        return f"""SELECT panel, max(reached) AS reached, sum(lift * rows) / sum(rows) AS lift, {last} FROM (
                SELECT *, sum(rows) OVER (whole ORDER BY bin) / sum(rows) OVER whole AS reached
                FROM picked WHERE rows > 0 WINDOW whole AS (PARTITION BY panel)
            ) GROUP BY panel, ceil(reached * {_MOST_STEPS})"""

    def draw(self, rows: list[Row]) -> Panel:
        rows = in_order(rows, "reached")
        known = {name: [row for row in rows if row.get(name) is not None] for name in self._measures}
        if not any(known.values()) and self.kind in ("profit", "roi"):
            raise InputError(f"{self.kind} is NULL in every row. Pass cost and revenue to gains")
        plots, notes = [], []
        for name, own in known.items():
            if own:
                plots.append(self._plot(name, own))
            if own and name == "profit":
                peak = max(own, key=lambda row: row["profit"])
                notes.append(f"The most profit is {figure(peak['profit'])}, from {peak['reached']:.0%} of the rows.")
        return Panel(plots, notes)

    def _plot(self, name: str, rows: list[Row]) -> Spec:
        spelt = {"gain": "{:.1%} of positives", "cumulative_lift": "lift {:.2f}", "roi": "ROI {:.1%}"}
        points = [
            row | {"tip": f"{row['reached']:.1%} of rows: {spelt.get(name, 'profit {:,.2f}').format(row[name])}"}
            for row in rows
        ]
        x, origin = share_axis("reached", _REACHED), [{"reached": 0, name: 0}]
        if name == "gain":
            curve = _curve(origin + points, x, share_axis(name, "Share of positives"))
            return plot(guide((0, 0), (1, 1)), *curve, **_titled("Cumulative gain; dashed: by chance"))
        if name == "cumulative_lift":
            starts = [0, *(row["reached"] for row in rows)]
            bins = [row | {"start": start, "floor": 0} for row, start in zip(rows, starts, strict=False)]
            look = {"color": SKY, "opacity": 0.45, "stroke": "white", "strokeWidth": int(len(bins) <= _MOST_DOTS)}
            bars = layer("rect", bins, look, x=x, x2="start", y=along("lift"), y2="floor")
            curve = _curve(points, x, axis(name, "Lift", zero=True))
            return plot(bars, level("y", 1), *curve, **_titled("Cumulative lift; bars: each bin's own"))
        if name == "roi":
            curve = _curve(points, x, axis(name, "Profit over cost", format=",.3~p", zero=True))
            return plot(level("y", 0), *curve, **_titled("Cumulative ROI"))
        peak = max(rows, key=lambda row: row[name])
        curve = _curve(origin + points, x, axis(name, "Profit", zero=True))
        return plot(level("y", 0), *curve, _ring(peak["reached"], peak[name]), **_titled("Cumulative profit"))


class Lift(Gains):
    kind, title, _measures = "lift", "Lift", ("cumulative_lift",)


class Profit(Gains):
    kind, title, _measures = "profit", "Profit", ("profit",)


class Roi(Gains):
    kind, title, _measures = "roi", "Return on investment", ("roi",)


class Roc(Figure):
    kind = "roc"
    signature = ("threshold", "true_positive_rate", "false_positive_rate")
    title = "ROC curve"
    required = ("x", "y")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        threshold, y, x = self.numbers(*self.signature).values()
        self.columns = {"threshold": threshold, "x": x, "y": y}

    def query(self) -> str:
        """Both rates only rise, so their sum says how far along the curve a point is."""
        return f"""SELECT panel, max(x) AS x, max(y) AS y, min(threshold) AS threshold, sum(area) AS area FROM (
                SELECT *, (x - lag(x, 1, 0) OVER along) * (y + lag(y, 1, 0) OVER along) / 2 AS area
                FROM picked WINDOW along AS (PARTITION BY panel ORDER BY x, y)
            ) GROUP BY panel, ceil((x + y) * {_MOST_STEPS})"""

    def draw(self, rows: list[Row]) -> Panel:
        rows = in_order(rows, "x", "y")
        for row in rows:
            row["tip"] = f"threshold {figure(row['threshold'])}: {row['y']:.1%} true, {row['x']:.1%} false positives"
        x, y = share_axis("x", "False positive rate"), share_axis("y", "True positive rate")
        drawn = plot(guide((0, 0), (1, 1)), *_curve([{"x": 0, "y": 0}, *rows], x, y), width=340, height=340)
        return Panel([drawn], [f"Area under the curve {sum(row['area'] for row in rows):.3f}. Dashed: by chance."])


class Elbow(Figure):
    kind = "elbow"
    signature = ("k", "sse")
    title = "Choosing the number of clusters"
    required = ("k",)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.columns = self.numbers("k", "sse", *["silhouette"] * request.has("silhouette"))

    def query(self) -> str:
        return best("picked", "k, sse", _MOST_STEPS)

    def draw(self, rows: list[Row]) -> Panel:
        rows, plots = in_order(rows, "place"), []
        notes = cut_note(len(rows), rows[0]["total"], "The first {} of {} rows.")
        x = axis("k", "k", format="d", nice=False, padding=12)
        for name, title in ("sse", "Sum of squared errors"), ("silhouette", "Silhouette"):
            known = [row for row in rows if row.get(name) is not None]
            own: list[Row] = [row | {"tip": f"k = {row['k']:g}: {figure(row[name])}"} for row in known]
            rings = []
            if own and name == "silhouette":
                peak = max(own, key=lambda row: row["silhouette"])
                rings.append(_ring(peak["k"], peak[name]))
                notes.append(f"The silhouette is best at k = {peak['k']:g}.")
            plots += [plot(*_curve(own, x, axis(name, title, zero=name == "sse")), *rings)] * bool(own)
        return Panel(plots, notes)
