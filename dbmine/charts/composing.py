"""Putting the panels, their titles and their notes on one sheet."""

import json
import re
import textwrap
from collections.abc import Iterable
from typing import Any

from dbmine.charts.figure import Figure, Panel, Row, Spec, cut_note, in_order
from dbmine.charts.frame import group_columns
from dbmine.charts.marks import BLUE, FONT, INK, PALE
from dbmine.charts.picture import Chart
from dbmine.charts.words import counted, short, visible
from dbmine.runtime import InputError

# Vega looks text up in JavaScript objects, which all have these names already. A space after one is not seen.
_INHERITED = re.compile(
    r"constructor|to(Locale)?String|valueOf|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|__\w+__"
)
_SOFT_INK = "#52606d"
_OWN_LEGENDS = {
    "scale": dict.fromkeys(["color", "fill", "shape", "strokeDash", "strokeWidth", "opacity"], "independent")
}


def compose(figure: Figure, lines: Iterable[str]) -> Chart:
    """The chart of the JSON that `frame.reduced` gives, in whatever order."""
    rows = [json.loads(line) for line in sorted(lines)]
    groups = in_order([row for row in rows if "is_group" in row], "panel")
    drawn = [row for row in rows if "is_group" not in row]
    if not groups or groups[0]["all_rows"] == 0:
        raise InputError("t has no rows, so there is nothing to draw")
    if not drawn:
        raise InputError(f"no row has all the values that a chart of kind '{figure.kind}' needs")
    panels = [_panel(figure, group, [row for row in drawn if row["panel"] == group["panel"]]) for group in groups]
    names = [column.name for column in group_columns(figure)]
    title = short(figure.request.options["title"] or figure.title, 100)
    if names:
        notes = cut_note(len(groups), groups[0]["panel_count"], "The first {} of {} groups.")
        headings = [
            ", ".join(f"{short(name)} = {short(key)}" for name, key in zip(names, group["keys"], strict=True))
            for group in groups
        ]
        sheet = _small_multiples(headings, panels)
        remarks = [f"{name}: {' '.join(each.notes)}" for name, each in zip(headings, panels, strict=True) if each.notes]
    else:
        notes, remarks = panels[0].notes, []
        sheet = {"concat": panels[0].plots, "columns": 2}
    size = (560, 360) if len(panels) == 1 and len(panels[0].plots) == 1 else (340, 240)
    spec = {**sheet, "title": _heading(title, notes, 100), "resolve": _OWN_LEGENDS, "config": _config(*size)}
    note = " ".join(notes + remarks) or None
    return Chart(figure.kind, title, int(groups[0]["all_rows"]), note, _showable(spec))


def _panel(figure: Figure, group: Row, rows: list[Row]) -> Panel:
    nothing = {"data": {"values": [{}]}, "mark": {"type": "text", "text": "Nothing to draw", "aria": False}}
    panel = figure.draw(rows) if rows else Panel([nothing | {"width": 200, "height": 60}])
    left_out = [f"Left out: {counted(group['unusable'], 'row')} with a missing or infinite value."]
    return Panel(panel.plots, panel.notes + left_out * bool(group["unusable"]))


def _small_multiples(headings: list[str], panels: list[Panel]) -> Spec:
    widths = [
        sum(each.get("width", 300 * min(len(each.get("concat", ())), 3) or 340) for each in panel.plots)
        for panel in panels
    ]
    cells = [
        {
            "hconcat": panel.plots,
            "title": {**_heading(heading, panel.notes, 60), "fontSize": 13},
            "resolve": _OWN_LEGENDS,
        }
        for heading, panel in zip(headings, panels, strict=True)
    ]
    columns = 2 if len(panels) == 4 and max(widths) <= 600 else max(1, min(3, int(1300 // max(widths))))
    return {"concat": cells, "columns": columns}


def _heading(title: str, notes: list[str], width: int) -> Spec:
    return {"text": title, **({"subtitle": textwrap.wrap(" ".join(notes), width)} if notes else {})}


def _config(width: int, height: int) -> Spec:
    labels = {"labelFontSize": 11, "labelColor": INK, "titleFontSize": 12, "titleColor": _SOFT_INK, "labelLimit": 0}
    return {
        "font": FONT,
        "padding": 16,
        "concat": {"spacing": 32},
        "view": {"continuousWidth": width, "continuousHeight": height, "stroke": None},
        "title": {"anchor": "start", "fontSize": 16, "color": INK, "subtitleColor": _SOFT_INK, "offset": 14},
        "axis": {**labels, "titlePadding": 8, "gridColor": PALE, "domainColor": "#9aa5b1", "tickColor": "#9aa5b1"},
        "axisQuantitative": {"labelSeparation": 8},
        "legend": {**labels, "symbolOpacity": 1},
        "mark": {"color": BLUE},
        "text": {"color": INK, "fontSize": 11},
    }


def _showable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _showable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_showable(item) for item in value]
    return visible(value) + " " * bool(_INHERITED.fullmatch(value)) if isinstance(value, str) else value
