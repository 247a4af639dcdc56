"""Short ways to write Vega-Lite. Users' text goes only into data and titles, never into a field or an expression."""

from collections.abc import Sequence
from typing import Any

from dbmine.charts.figure import Row, Spec
from dbmine.charts.words import short

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, SKY, PINK, YELLOW = PALETTE = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#56b4e9",
    "#cc79a7",
    "#d4c520",
)
INK, GREY, PALE = "#1f2933", "#7b8794", "#e4e7eb"
FONT = "Arial, Liberation Sans, Helvetica, sans-serif"
PLAIN_NUMBER = ",.12~g"


def layer(mark: str, rows: Sequence[Row], style: Spec | None = None, **encoding: Any) -> Spec:
    """A channel given as a string takes that field, and a row's `tip` shows under the pointer."""
    channels = {name: {"field": each} if isinstance(each, str) else each for name, each in encoding.items()}
    tips = {"description": {"field": "tip"}} if rows and "tip" in rows[0] else {}
    return {
        "data": {"values": list(rows)},
        "mark": {"type": mark, "aria": bool(tips), **(style or {})},
        "encoding": channels | tips,
    }


def plot(*layers: Spec, **properties: Any) -> Spec:
    return {"layer": [each for each in layers if each["data"]["values"]], **properties}


def axis(field: str, title: str | None, *, is_time: bool = False, format: str = PLAIN_NUMBER, **scale: Any) -> Spec:
    named = {"field": field, "title": title and short(title, 60)}
    if is_time:
        return {**named, "type": "temporal", "scale": {"type": "utc", **scale}, "axis": {"tickCount": 7}}
    ticks = {"format": format, "tickCount": 7, **({"tickMinStep": 1} if format.endswith("d") else {})}
    return {**named, "type": "quantitative", "scale": {"zero": False, **scale}, "axis": ticks}


def share_axis(field: str, title: str) -> Spec:
    return axis(field, title, format=".0%", domain=[0, 1])


def names_axis(field: str, title: str | None, names: Sequence[str], **look: Any) -> Spec:
    return {
        "field": field,
        "title": title and short(title, 60),
        "type": "nominal",
        "scale": {"domain": list(names)},
        "axis": {"ticks": False, "domain": False, "labelPadding": 6, **look},
    }


def along(field: str) -> Spec:
    """A field on an axis that another layer describes."""
    return {"field": field, "type": "quantitative"}


def raw(field: str) -> Spec:
    """A field that already holds pixels, colours or the like."""
    return {"field": field, "type": "quantitative", "scale": None}


def guide(*points: tuple[float, float]) -> Spec:
    """A dashed line to compare with."""
    rows = [{"x": x, "y": y} for x, y in points]
    return layer("line", rows, {"color": GREY, "strokeDash": [5, 4], "strokeWidth": 1}, x=along("x"), y=along("y"))


def level(channel: str, value: float) -> Spec:
    """The same across the whole plot."""
    return layer("rule", [{"at": value}], {"color": GREY, "strokeDash": [5, 4]}, **{channel: along("at")})


def texts(rows: Sequence[Row], style: Spec, **encoding: Any) -> list[Spec]:
    """Each row's `text` over a white outline, so that it can be read on top of lines."""
    outline = {"color": "white", "stroke": "white", "strokeWidth": 3, "strokeJoin": "round", "opacity": 0.9}
    return [layer("text", rows, style | look, text="text", **encoding) for look in (outline, {})]
