"""A bar for each name: rankings, counts of categories, and drift."""

from dbmine.bridge import Column
from dbmine.charts.conditions import readable
from dbmine.charts.figure import Figure, Panel, Row, Spec, best, cut_note, in_order
from dbmine.charts.figures.histogram import binned_column
from dbmine.charts.marks import BLUE, ORANGE, RED, along, axis, layer, level, plot, texts
from dbmine.charts.request import Request, number, ref, text
from dbmine.charts.shading import Legend, shaded
from dbmine.charts.words import counted, figure, short, without_site, wrapped

# The results that rank something: the column that names it, and the one that measures it.
_RANKINGS = (
    ("node", "score"),
    ("node", "spam_mass"),
    ("feature", "importance"),
    ("feature", "gain"),
    ("items", "count"),
    ("steps", "count"),
    ("steps", "frequency"),
    ("words", "interest"),
    ("condition", "rows"),
    ("condition", "matches"),
    ("term", "estimate"),
    ("option", "score"),
    ("option", "value"),
    ("item", "global_weight"),
    ("metric", "value"),
    ("params", "value"),
    ("feature", "difference"),
)
_MOST_BARS = 25


def ranking_of(request: Request) -> tuple[Column, Column] | None:
    """Such a result's two columns. A table that merely has them, after measures of its own, is none."""
    for names in _RANKINGS:
        name, measure = map(request.schema.find, names)
        if name and measure and measure.is_number:
            before = request.schema.columns[: request.schema.columns.index(name)]
            if not any(each.is_number and not each.is_integer for each in before):
                return name, measure
    return None


def _bar_plot(bars: list[Row], value: Spec, color: Spec, *more: Spec) -> Spec:
    """Rows have a `name`, a bar from `start` to `end`, and perhaps a `text`. Equal places share a line."""
    named = {bar["place"]: bar["name"] for bar in bars}
    labels = [
        {"place": place, "lines": wrapped(name, 80, 4)}
        for place, name in zip(named, without_site(list(named.values())), strict=True)
    ]
    step = 7 + 13 * max(len(label["lines"]) for label in labels)
    y = {"field": "place", "type": "nominal", "scale": {"domain": list(named)}, "axis": None}
    value["axis"]["tickCount"] = 5
    ends = [{"place": bar["place"], "at": max(bar["end"], 0), "text": bar["text"]} for bar in bars if "text" in bar]
    fill = color | ({"legend": {"orient": "bottom", "columns": 4}} if "field" in color else {})
    centred = {"align": "right", "lineHeight": 13, "dy": {"expr": "6.5 - 6.5 * length(datum.lines)"}}
    return plot(
        *more,
        layer("bar", bars, {"stroke": "white", "strokeWidth": 0.5, "height": 18}, x=value, x2="start", y=y, fill=fill),
        layer("text", labels, centred, x={"value": -6}, y=y, text="lines"),
        *texts(ends, {"align": "left", "dx": 4}, x=along("at"), y=y),
        height={"step": step},
    )


class Bars(Figure):
    kind = "bars"
    required = ("value",)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        ranking = ranking_of(request)
        self._name = request.pick("x", [*(ranking or ())[:1], *request.labels, *request.free], "column")
        measures = [each for each in request.measures if each != self._name]
        self._value = request.pick("y", [*(ranking or ())[1:], *measures], "number")
        self._is_rule = ranking is not None and self._name.name.lower() == "condition"
        outcome = request.first("prediction", "decision") if self._is_rule else None
        is_amount = outcome is not None and outcome.type == "DOUBLE"
        self._color = request.given("color") or (None if is_amount else outcome)
        self.signature = (self._name.name,) if ranking and self._name == ranking[0] else ()
        self.title = f"{self._value.name} by {self._name.name}"
        self.columns = {"name": text(self._name), "value": number(self._value)}
        self.columns |= {"color": ref(self._color)} if self._color else {}
        if outcome and is_amount:
            self.columns["name"] += f" || printf(' → %.6g', {ref(outcome)})"

    def query(self) -> str:
        return f"""WITH {shaded("picked", self._color is not None)}, means AS MATERIALIZED (
                SELECT panel, name, shade, avg(value) AS value, count(*) AS count FROM shaded GROUP BY ALL
            )
            FROM ({best("means", "abs(value) DESC, name, shade", self.request.top(_MOST_BARS))})
            JOIN shades USING (shade)"""

    def draw(self, rows: list[Row]) -> Panel:
        bars = sorted(rows, key=lambda row: (-row["value"], row["place"]))
        legend = Legend(bars, self._color.name if self._color else None)
        for bar in bars:
            bar["name"] = readable(bar["name"] or "") if self._is_rule else bar["name"]
            bar |= {"start": 0, "end": bar["value"], "text": figure(bar["value"])}
            bar["tip"] = f"{short(bar['name'], 400)}: {figure(bar['value'])}{legend.naming(bar)}"
            bar["text"] += f" ({bar['series']})" if self._color else ""
        is_mean = any(bar["count"] > 1 for bar in bars)
        value = axis("end", "Mean of " * is_mean + self._value.name, zero=True)
        notes = cut_note(len(bars), bars[0]["total"], "The {} longest of {} bars.")
        return Panel([_bar_plot(bars, value, legend.color)], notes)


class Counts(Figure):
    """The histogram of a category."""

    kind = "histogram"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._name, self._color = binned_column(request), request.given("color")
        self.title = f"Rows by {self._name.name}"
        self.columns = {"name": text(self._name)} | ({"color": ref(self._color)} if self._color else {})

    def query(self) -> str:
        return f"""WITH {shaded("picked", self._color is not None)},
            parts AS MATERIALIZED (SELECT panel, name, shade, count(*) AS count FROM shaded GROUP BY ALL),
            wholes AS MATERIALIZED (SELECT panel, name, sum(count) AS whole FROM parts GROUP BY ALL)
            SELECT kept.*, shade, level, count
            FROM ({best("wholes", "whole DESC, name", self.request.top(_MOST_BARS))}) kept
            JOIN parts ON parts.panel = kept.panel AND parts.name IS NOT DISTINCT FROM kept.name
            JOIN shades USING (shade)"""

    def draw(self, rows: list[Row]) -> Panel:
        bars = in_order(rows, "place", "shade")
        legend = Legend(bars, self._color.name if self._color else None)
        lengths: dict[int, int] = {}
        for bar in bars:
            bar["start"] = lengths.get(bar["place"], 0)
            bar["end"] = lengths[bar["place"]] = bar["start"] + bar["count"]
            bar["tip"] = f"{short(bar['name'], 400)}: {counted(bar['count'], 'row')}{legend.naming(bar)}"
            if bar["end"] == bar["whole"]:
                bar["text"] = figure(bar["whole"])
        drawn = _bar_plot(bars, axis("end", "Rows", format=",d", zero=True), legend.color)
        return Panel([drawn], cut_note(len(lengths), bars[0]["total"], "The {} most common of {} values."))


class Drift(Figure):
    kind = "drift"
    signature = ("feature", "psi")
    title = "Drift from the training data"
    required = ("psi",)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        shares = self.numbers(*(name for name in ("unseen", "missing") if request.has(name)))
        self.columns = {"name": text(request.schema.column("feature")), **self.numbers("psi"), **shares}

    def query(self) -> str:
        return best("picked", "psi DESC, name", self.request.top(_MOST_BARS))

    def draw(self, rows: list[Row]) -> Panel:
        verdicts = {"stable: under 0.1": BLUE, "moved: 0.1 to 0.25": ORANGE, "shifted: over 0.25": RED}
        bars = in_order(rows, "place")
        for bar in bars:
            shares = "".join(f", {bar[name]:.1%} {name}" for name in ("unseen", "missing") if bar.get(name))
            bar |= {"start": 0, "end": bar["psi"], "text": f"{bar['psi']:.3f}{shares}"}
            bar["verdict"] = list(verdicts)[(bar["psi"] >= 0.1) + (bar["psi"] > 0.25)]
            bar["tip"] = f"{short(bar['name'], 400)}: {bar['text']}"
        color = {"field": "verdict", "title": None, "scale": {"domain": [*verdicts], "range": [*verdicts.values()]}}
        value = axis("end", "Population stability index", zero=True)
        drawn = _bar_plot(bars, value, color, level("x", 0.1), level("x", 0.25))
        return Panel([drawn], cut_note(len(bars), bars[0]["total"], "The {} that moved most, of {} features."))
