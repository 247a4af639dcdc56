"""How the values of a number or a time are spread, and the same for each column of a profile."""

from dbmine.bridge import Column
from dbmine.charts.figure import Figure, Panel, Row, Spec, best, cut_note, in_order
from dbmine.charts.figures.binning import bin_of, extents, round_width
from dbmine.charts.marks import axis, layer, names_axis, plot
from dbmine.charts.request import Request, is_time, number, ref, text
from dbmine.charts.shading import Legend, shaded
from dbmine.charts.words import counted, distinct, place, short

_DAY = 86_400_000
_CLOCK_WIDTHS = [1, 10, 100, 1000, 5000, 15_000, *(60_000 * minutes for minutes in (1, 5, 15, 60, 180, 360))]
_DAY_WIDTHS = [_DAY * days for days in (1, 2, 7, 14, 28, 91, 182, 365)]


def binned_column(request: Request) -> Column:
    scores = [request.schema.column("score")] if request.has("score", "prediction") else []
    return request.pick("x", [*scores, *request.measures, *request.times, *request.free], "column")


class Histogram(Figure):
    kind = "histogram"
    required = ("x",)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._x, self._color = binned_column(request), request.given("color")
        self.title = f"Distribution of {self._x.name}"
        self.columns = {"x": number(self._x)} | ({"color": ref(self._color)} if self._color else {})

    def query(self) -> str:
        bins = str(self.request.options["bins"] or "least(greatest(4 * cbrt(size), 10), 80)")
        width = round_width("x", bins)
        if is_time(self._x):
            widths = _DAY_WIDTHS if self._x.type == "DATE" else _CLOCK_WIDTHS + _DAY_WIDTHS
            fitting = f"list_filter({widths}, lambda step: step >= (x_high - x_low) / ({bins}))[1]"
            width = f"COALESCE({fitting}, ceil((x_high - x_low) / ({bins}) / {365 * _DAY}) * {365 * _DAY})"
        return f"""WITH {shaded("picked", self._color is not None)},
            sized AS MATERIALIZED (SELECT *, {width}::DOUBLE AS width FROM ({extents("picked", "x")}))
            FROM (
                SELECT panel, shade, IF(x BETWEEN x_low AND x_high, {bin_of("x", "width")}, NULL) AS bin,
                    count(*) AS count, min(x) AS least, max(x) AS most
                FROM shaded JOIN sized USING (panel) GROUP BY ALL
            ) JOIN shades USING (shade) JOIN (SELECT panel, width, x_whole FROM sized) USING (panel)"""

    def draw(self, rows: list[Row]) -> Panel:
        timed, width = is_time(self._x), rows[0]["width"]
        is_discrete = width == 1 and rows[0]["x_whole"] and not timed
        bars = in_order([row for row in rows if row["bin"] is not None], "bin", "shade")
        legend = Legend(bars, self._color.name if self._color else None)
        heights: dict[float, int] = {}
        for bar in bars:
            start, below = bar["bin"] * width, heights.get(bar["bin"], 0)
            heights[bar["bin"]] = below + bar["count"]
            span = place(start, timed) + ("" if is_discrete else f" to under {place(start + width, timed)}")
            bar |= {"x": start - is_discrete / 2, "x2": start - is_discrete / 2 + width}
            bar |= {"y": below + bar["count"], "y2": below}
            bar["tip"] = f"{span}: {counted(bar['count'], 'row')}{legend.naming(bar)}"
        x = axis("x", self._x.name, is_time=timed, nice=False, padding=8)
        x["axis"] |= {"grid": False, **({"tickMinStep": 1} if is_discrete else {})}
        y = axis("y", "Rows", format=",d", zero=True)
        edges = {"stroke": "white", "strokeWidth": 0.5}
        drawn = layer("rect", bars, edges, x=x, x2="x2", y=y, y2="y2", fill=legend.color)
        return Panel([plot(drawn)], self._outlying([row for row in rows if row["bin"] is None]))

    def _outlying(self, rows: list[Row]) -> list[str]:
        if not rows:
            return []
        ends = {min(row["least"] for row in rows), max(row["most"] for row in rows)}
        span = " to ".join(place(end, is_time(self._x)) for end in sorted(ends))
        return [f"Left out: {counted(sum(row['count'] for row in rows), 'row')} far from the rest ({span})."]


class Profile(Figure):
    kind = "profile"
    signature = ("column_name", "histogram")
    title = "Columns and their values"
    required = ("bars",)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        name, bars = map(request.schema.column, self.signature)
        self.columns = {"name": text(name), "bars": f"map_entries({ref(bars)}::MAP(VARCHAR, BIGINT))"}

    def query(self) -> str:
        return f"SELECT panel, name, bars[:40] AS bars, place, total FROM ({best('picked', 'name', self._top)})"

    @property
    def _top(self) -> int:
        return self.request.top(24)

    def draw(self, rows: list[Row]) -> Panel:
        plots = [_small_histogram(row) for row in in_order(rows, "place")]
        sheet = {"concat": plots, "columns": 3}
        return Panel([sheet], cut_note(len(rows), rows[0]["total"], "The first {} of {} columns, by name."))


def _small_histogram(column: Row) -> Spec:
    names = distinct((bar["key"] for bar in column["bars"]), 26)
    bars = [
        {"name": name, "count": bar["value"], "tip": f"{name}: {counted(bar['value'] or 0, 'row')}"}
        for name, bar in zip(names, column["bars"], strict=True)
    ]
    x = axis("count", "Rows", format="~s", zero=True)
    x["axis"] |= {"tickCount": 3, "tickMinStep": 1}
    drawn = layer("bar", bars, x=x, y=names_axis("name", None, names))
    title = {"text": short(column["name"]), "fontSize": 13, "offset": 6, "frame": "group"}
    return {**drawn, "title": title, "width": 170, "height": {"step": 15}}
