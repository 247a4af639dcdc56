"""A number along another, or along time. However many rows there are, a line keeps its peaks and troughs."""

from dbmine.bridge import Column
from dbmine.charts.figure import Figure, Panel, Row, in_order
from dbmine.charts.marks import BLUE, axis, layer, plot
from dbmine.charts.request import Request, is_time, number, ref
from dbmine.charts.shading import Legend, shaded
from dbmine.charts.words import figure, place, short

_STRIPS = 400
_MOST_DOTS = 60


def in_strips(source: str) -> str:
    """A FROM item that numbers each row's `strip` along `x`. A strip is about a pixel wide."""
    return f"""(
        SELECT own.*, floor({_STRIPS} * (x - low) / greatest(high - low, 1e-300)) AS strip
        FROM {source} own JOIN (SELECT panel, min(x) AS low, max(x) AS high FROM {source} GROUP BY panel) USING (panel)
    )"""


class Line(Figure):
    kind = "line"
    required = ("x", "y")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._x, self._y = self._axes()
        self._color = request.given("color")
        self.columns = {"x": number(self._x), "y": number(self._y)}
        self.columns |= {"color": ref(self._color)} if self._color else {}
        self.title = self._title()

    def _axes(self) -> tuple[Column, Column]:
        x = self.request.pick("x", [*self.request.times, *self.request.measures], "time or number")
        return x, self.request.pick("y", [each for each in self.request.measures if each != x], "number")

    def _title(self) -> str:
        return f"{self._y.name} over {self._x.name}"

    def query(self) -> str:
        return f"""WITH {shaded("picked", self._color is not None)},
            means AS MATERIALIZED (SELECT panel, shade, x, avg(y) AS y, count(*) AS count FROM shaded GROUP BY ALL),
            marked AS NOT MATERIALIZED (FROM {in_strips("means")}),
            ends AS (
                SELECT panel, shade, strip, min(x) AS first, max(x) AS last, min(y) AS least, max(y) AS most,
                    max(count) > 1 AS is_mean
                FROM marked GROUP BY ALL
            )
            FROM (
                SELECT panel, shade, min(x) AS x, y, is_mean FROM marked JOIN ends USING (panel, shade, strip)
                WHERE x IN (first, last) OR y IN (least, most) GROUP BY panel, shade, strip, y, is_mean, x = last
            ) JOIN shades USING (shade)"""

    def draw(self, rows: list[Row]) -> Panel:
        rows, timed = in_order(rows, "shade", "x"), is_time(self._x)
        legend = Legend(rows, self._color.name if self._color else None)
        is_mean = any(row["is_mean"] for row in rows)
        x = axis("x", self._x.name, is_time=timed, nice=False)
        y = axis("y", "Mean of " * is_mean + self._y.name, is_time=is_time(self._y))
        dots = [
            row | {"tip": f"{place(row['x'], timed)}: {figure(row['y'])}{legend.naming(row)}"}
            for row in rows * (len(rows) <= _MOST_DOTS)
        ]
        line = layer("line", rows, {"strokeWidth": 1.6}, x=x, y=y, color=legend.color, strokeDash=legend.dash)
        points = layer("point", dots, {"filled": True, "opacity": 1}, x=x, y=y, color=legend.color)
        return Panel([plot(line, points)], self._notes(rows))

    def _notes(self, rows: list[Row]) -> list[str]:
        return []


class KDistances(Line):
    kind = "elbow"
    signature = ("position", "distance")

    def _axes(self) -> tuple[Column, Column]:
        return self.request.schema.column("position"), self.request.schema.column("distance")

    def _title(self) -> str:
        return "Distance to the k-th neighbour, row by row"

    def _notes(self, rows: list[Row]) -> list[str]:
        """The bend is the point farthest below the chord."""
        first, last = rows[0], rows[-1]
        slope = (last["y"] - first["y"]) / (last["x"] - first["x"] or 1)
        bend = min(rows, key=lambda row: row["y"] - slope * row["x"])
        return [f"The curve bends at a distance of about {bend['y']:.3g}."] * (len(rows) > 2)


class ThresholdProfit(Line):
    kind = "profit"
    signature = ("threshold", "profit")

    def _axes(self) -> tuple[Column, Column]:
        return self.request.schema.column("threshold"), self.request.schema.column("profit")

    def _title(self) -> str:
        return "Profit by threshold"

    def _notes(self, rows: list[Row]) -> list[str]:
        peak = max(rows, key=lambda row: row["y"])
        return [f"The most is {figure(peak['y'])}, at a threshold of {figure(peak['x'])}."]


class Forecast(Figure):
    kind = "forecast"
    signature = ("time", "forecast", "lower", "upper")
    title = "Forecast"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._time, self._actual = request.schema.column("time"), request.given("actual") or request.first("value")
        self.required = ("x",)
        self.columns = {"x": number(self._time), **self.numbers("forecast", "lower", "upper")}
        self.columns["actual"] = number(self._actual) if self._actual else "NULL::DOUBLE"

    def query(self) -> str:
        return f"""SELECT panel, avg(x) AS x, avg(forecast) AS forecast, min(lower) AS lower, max(upper) AS upper,
                avg(actual) AS actual, count(*) AS count
            FROM {in_strips("picked")} GROUP BY panel, strip"""

    def draw(self, rows: list[Row]) -> Panel:
        rows, timed = in_order(rows, "x"), is_time(self._time)
        ahead, past = ([row for row in rows if row[key] is not None] for key in ("forecast", "actual"))
        name = short(self._actual.name) if self._actual else "Forecast"
        x = axis("x", self._time.name, is_time=timed, nice=False, padding=8)
        dots = [
            row | {"tip": f"{place(row['x'], timed)}: {_interval(row)}"} for row in ahead * (len(rows) <= _MOST_DOTS)
        ]
        band = ("area", {"opacity": 0.2}) if len(ahead) > 1 else ("rule", {"opacity": 0.3, "strokeWidth": 8})
        drawn = plot(
            layer(band[0], ahead, {"color": BLUE, **band[1]}, x=x, y=axis("lower", name), y2="upper"),
            layer("line", past, {"color": "#52606d", "strokeWidth": 1.3}, x=x, y=axis("actual", name)),
            layer("line", ahead, x=x, y=axis("forecast", name)),
            layer("point", dots, {"filled": True, "opacity": 1}, x=x, y=axis("forecast", name)),
        )
        notes = ["The band runs from the lower to the upper bound."]
        return Panel(
            [drawn], notes + ["The line averages rows that share a pixel."] * any(r["count"] > 1 for r in rows)
        )


def _interval(row: Row) -> str:
    return f"{figure(row['forecast'])}, from {figure(row['lower'])} to {figure(row['upper'])}"
