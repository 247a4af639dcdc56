"""Tables in colour: the confusion matrix and the Polano grid. Each cell also says its value."""

import re

from dbmine.bridge import identifier
from dbmine.charts.figure import Figure, Panel, Row, Spec, best, cut_note, in_order
from dbmine.charts.marks import INK, layer, names_axis, plot, raw
from dbmine.charts.request import Request, number, ref, text
from dbmine.charts.words import counted, distinct, figure, short
from dbmine.runtime import InputError

_TEXT_FIELD = re.compile(r'("(?:[^"]|"")*"|[^\s(,"]+) VARCHAR')
_GRADES = {"good": ("#0072b2", "▲"), "fair": ("#f3eec2", "●"), "poor": ("#e69f00", "▼"), "NULL": ("#f5f7fa", "")}


def _grid(cells: list[Row], titles: tuple[str | None, str | None], color: Spec, size: tuple[int, int]) -> Spec:
    """Each cell has a `column`, a `row`, a `text` and its `ink`."""
    columns, rows = (list(dict.fromkeys(cell[key] for cell in cells)) for key in ("column", "row"))
    slanted = {"labelAngle": -40, "labelAlign": "left"} if max(map(len, columns)) * 6.2 > size[0] else {"labelAngle": 0}
    x, y = names_axis("column", titles[0], columns, orient="top", **slanted), names_axis("row", titles[1], rows)
    return plot(
        layer("rect", cells, {"stroke": "white", "strokeWidth": 2}, x=x, y=y, fill=color),
        layer("text", cells, {"fontSize": 12}, x=x, y=y, text="text", color=raw("ink") | {"type": "nominal"}),
        width=size[0] * len(columns),
        height=size[1] * len(rows),
    )


class Confusion(Figure):
    """Draws a matrix, or counts one from predictions."""

    kind = "confusion"
    signature: tuple[str, ...] = ("actual", "predicted", "count")
    title = "Confusion matrix"
    required = ("actual", "predicted", "count")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        is_matrix = request.has(*self.signature)
        self.signature = self.signature if is_matrix else ()
        actual, predicted = request.named("actual"), request.first("predicted") or request.schema.column("prediction")
        as_text = "" if actual.type == predicted.type or (actual.is_number and predicted.is_number) else "::VARCHAR"
        self.columns = {"actual": ref(actual) + as_text, "predicted": ref(predicted) + as_text}
        self.columns |= self.numbers("count") if is_matrix else {"count": "1"}
        self.columns |= self.numbers("value") if is_matrix and request.has("value") else {"value": "NULL::DOUBLE"}

    def query(self) -> str:
        return f"""WITH cells AS MATERIALIZED (
                SELECT panel, actual, predicted, sum(count) AS count, sum(value) AS value FROM picked GROUP BY ALL
            ), classes AS MATERIALIZED (
                SELECT panel, class, sum(count) AS size, sum(own) AS actual_rows FROM (
                    SELECT panel, actual AS class, count, count AS own FROM cells
                    UNION ALL SELECT panel, predicted, count, 0 FROM cells
                ) GROUP BY ALL
            ), kept AS MATERIALIZED (
                SELECT *, row_number() OVER (PARTITION BY panel ORDER BY class) AS position
                FROM ({best("classes", "size DESC, class", self.request.top(20))})
            ), summed AS (
                SELECT panel, sum(count) FILTER (actual = predicted) AS hits, sum(count) AS all_rows,
                    sum(value) AS worth
                FROM cells GROUP BY panel
            )
            SELECT a.panel, a.position AS down, p.position AS across, a.class::VARCHAR AS actual, a.total,
                a.actual_rows, COALESCE(count, 0) AS count, COALESCE(hits, 0) AS hits, all_rows, worth
            FROM kept a JOIN kept p USING (panel) JOIN summed USING (panel)
            LEFT JOIN cells ON cells.panel = a.panel AND cells.actual = a.class AND cells.predicted = p.class"""

    def draw(self, rows: list[Row]) -> Panel:
        cells, first = in_order(rows, "down", "across"), rows[0]
        names = distinct((cell["actual"] for cell in cells if cell["across"] == 1), 24)
        for cell in cells:
            share = cell["count"] / (cell["actual_rows"] or 1)
            cell |= {"row": names[cell["down"] - 1], "column": names[cell["across"] - 1], "share": share}
            cell |= {"text": figure(cell["count"]), "ink": "white" if share > 0.62 else INK}
            cell["tip"] = f"{cell['row']} predicted as {cell['column']}: {counted(cell['count'], 'row')}, {share:.1%}"
        color = {
            "field": "share",
            "type": "quantitative",
            "title": ["Share of the", "actual class"],
            "scale": {"domain": [0, 1], "scheme": {"name": "blues", "extent": [-0.2, 1.1]}},
            "legend": {"format": ".0%", "gradientLength": 110},
        }
        width = max(min(96, 420 // len(names)), 12 + 7 * max(len(cell["text"]) for cell in cells), 30)
        notes = [f"{first['hits'] / (first['all_rows'] or 1):.1%} of {counted(first['all_rows'], 'row')} are right."]
        notes += [f"They are worth {figure(first['worth'])} in all."] * (first["worth"] is not None)
        notes += cut_note(len(names), first["total"], "The {} largest of {} classes.")
        return Panel(
            [_grid(cells, ("Predicted", "Actual"), color, (width, max(28, min(width, 380 // len(names)))))], notes
        )


class Polano(Figure):
    kind = "polano"
    title = "Options by criterion"
    required = ("grades",)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        grades = request.schema.column("grades")
        fields = _TEXT_FIELD.findall(grades.type) if grades.type.startswith("STRUCT(") and not grades.is_list else []
        if not fields:
            raise InputError(f"column 'grades' must be the struct that polano returns, not {grades.type}")
        self._criteria = [field[1:-1].replace('""', '"') if field[0] == '"' else field for field in fields]
        own = [request.schema.find(name) for name in self._criteria]
        others = [each for each in request.free if each != grades and each not in own]
        label = request.given("label") or next((each for each in others if each.type == "VARCHAR"), None)
        label = label or next(iter(others), None)
        values = (number(each) if each and each.is_number else "NULL::DOUBLE" for each in own)
        self.columns = {
            "name": text(label) if label else "'option'",
            "grades": f"[{', '.join(f'{ref(grades)}.{identifier(name)}' for name in self._criteria)}]",
            "amounts": f"[{', '.join(values)}]",
        }

    def query(self) -> str:
        poor, good = (f"len(list_filter(grades, lambda grade: grade = '{each}'))" for each in ("poor", "good"))
        return best("picked", f"{poor}, {good} DESC, name, amounts", self.request.top(30))

    def draw(self, rows: list[Row]) -> Panel:
        rows, cells = in_order(rows, "place"), []
        for row, name in zip(rows, distinct(row["name"] for row in rows), strict=True):
            for criterion, given, amount in zip(distinct(self._criteria), row["grades"], row["amounts"], strict=True):
                grade = given if given in _GRADES else "NULL"
                shown = f"{_GRADES[grade][1]} {(given or '') if amount is None else figure(amount)}"
                cell = {"row": name, "column": criterion, "grade": f"{_GRADES[grade][1]} {grade}", "text": shown}
                cells.append(cell | {"ink": "white" if grade == "good" else INK})
                cells[-1]["tip"] = f"{short(row['name'], 200)}, {criterion}: {grade}"
        present = {cell["grade"] for cell in cells}
        looks = {f"{sign} {grade}": color for grade, (color, sign) in _GRADES.items() if sign or " NULL" in present}
        color = {"field": "grade", "title": None, "scale": {"domain": [*looks], "range": [*looks.values()]}}
        notes = ["Fewest poor grades first.", *cut_note(len(rows), rows[0]["total"], "The first {} of {} options.")]
        return Panel([_grid(cells, (None, None), color, (92, 28))], notes)
