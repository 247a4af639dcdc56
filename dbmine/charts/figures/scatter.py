"""Two numbers against each other: a point for each row, or for many rows a grid that counts them."""

from dbmine.bridge import Column
from dbmine.charts.figure import Figure, Panel, Row, Spec
from dbmine.charts.figures.binning import extents
from dbmine.charts.marks import axis, layer, level, plot, texts
from dbmine.charts.request import Request, is_time, number, ref, text
from dbmine.charts.shading import NULL_SHADE, Legend, shaded
from dbmine.charts.words import counted, figure, place, short
from dbmine.runtime import InputError

MOST_POINTS = 3000
_CELLS = {"x": 100, "y": 64}
_MOST_LEVELS = 20
_MOST_NAMED = 30
_RAMP = {"scheme": {"name": "viridis", "extent": [0.88, 0]}}  # without the yellow that is lost on white


class Cloud(Figure):
    """Draws rows that have `x` and `y`, and perhaps `color` and `label`."""

    _timed = (False, False)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._color = request.given("color") or request.first("cluster")
        self._is_graded = self._color is not None and self._color.is_number and not self._color.is_integer
        names = [each for each in request.labels if each.type == "VARCHAR" and each != self._color]
        label = request.given("label") or request.first("node") or next(iter(names), None)
        self.columns = {"label": text(label) if label else "NULL::VARCHAR", "grade": "NULL::DOUBLE"}
        if self._color:
            self.columns |= {"grade": number(self._color)} if self._is_graded else {"color": ref(self._color)}

    def _cells(self, source: str) -> str:
        """A row for each point, or for each shade in each cell of the grid. Outside the grid, `x` is NULL."""
        steps = ", ".join(
            f"""IF({name}_high > {name}_low, ({name}_high - {name}_low) / {count}, 1) AS {name}_fine,
            IF({name}_whole, ceil({name}_fine), {name}_fine) AS {name}_step,
            IF({name}_whole, floor({name}_low) - 0.5, {name}_low) AS {name}_start"""
            for name, count in _CELLS.items()
        )
        inside = "x BETWEEN x_low AND x_high AND y BETWEEN y_low AND y_high"
        x, y = (f"{name}_start + floor(({name} - {name}_start) / {name}_step) * {name}_step" for name in _CELLS)
        return f"""{shaded(source, "color" in self.columns, _MOST_LEVELS)},
            sized AS MATERIALIZED (SELECT *, {steps} FROM ({extents(source, "x", "y")})),
            cells AS (
                SELECT panel, shade, IF({inside}, {x}, NULL) AS x, IF({inside}, {y}, NULL) AS y,
                    count(*) AS count, avg(grade) AS grade, x_step, y_step
                FROM shaded JOIN sized USING (panel) WHERE size > {MOST_POINTS} GROUP BY ALL
            ), cloud AS (
                SELECT * REPLACE (sum(count) OVER (PARTITION BY panel, x, y) AS count) FROM cells
                QUALIFY row_number() OVER (PARTITION BY panel, x, y ORDER BY cells.count DESC, shade) = 1
                UNION ALL BY NAME
                SELECT panel, shade, x, y, grade, left(label, 200) AS label FROM shaded
                WHERE panel IN (SELECT panel FROM sized WHERE size <= {MOST_POINTS})
            )"""

    def _draw(self, rows: list[Row], names: tuple[str, str], *more: Spec) -> Panel:
        is_dense = rows[0]["count"] is not None
        outside = sum(row["count"] for row in rows if row["x"] is None)
        rows = [row for row in rows if row["x"] is not None]
        legend = Legend(rows, self._color.name if self._color and not self._is_graded else None)
        for row in rows:
            where = ", ".join(
                f"{short(name)}: {place(row[key], timed) if timed else figure(row[key])}"
                for key, name, timed in zip("xy", names, self._timed, strict=True)
            )
            what = counted(row["count"], "row") + " near " if is_dense else ""
            named = f"{short(row['label'], 100)}; " if row["label"] is not None else ""
            graded = f"; {short(self._color.name)}: {figure(row['grade'])}" if self._color and self._is_graded else ""
            row["tip"] = f"{what}{named}{where}{legend.naming(row)}{graded}"
        x, y = (
            axis(key, name, is_time=timed, nice=False, padding=12)
            for key, name, timed in zip("xy", names, self._timed, strict=True)
        )
        marks = self._grid(rows, legend, x, y) if is_dense else self._points(rows, legend, x, y)
        notes = ["Each cell has the colour of most of its rows."] * (is_dense and "color" in self.columns)
        notes += [f"Left out: {counted(outside, 'row')} far from the rest."] * bool(outside)
        return Panel([plot(marks, *more, *self._captions(rows, x, y))], notes)

    def _points(self, rows: list[Row], legend: Legend, x: Spec, y: Spec) -> Spec:
        style = {"filled": True, "size": 60 if len(rows) < 500 else 24, "opacity": 0.8 if len(rows) < 500 else 0.6}
        return layer("point", rows, style, x=x, y=y, color=self._gradient() or legend.color, shape=legend.shape)

    def _grid(self, rows: list[Row], legend: Legend, x: Spec, y: Spec) -> Spec:
        for row in rows:
            row |= {"x2": row["x"] + row["x_step"], "y2": row["y"] + row["y_step"]}
        counts = {"field": "count", "type": "quantitative", "title": "Rows"}
        if "color" in self.columns:
            fading = {**counts, "scale": {"type": "log", "range": [0.35, 1]}, "legend": None}
            looks = {"color": legend.color, "opacity": fading}
        else:
            by_count = {**counts, "scale": {"type": "log", **_RAMP}}
            looks = {"color": self._gradient() or by_count | {"legend": {"format": ",d"}}}
        return layer("rect", rows, x=x, x2="x2", y=y, y2="y2", **looks)

    def _gradient(self) -> Spec | None:
        if not (self._color and self._is_graded):
            return None
        return {"field": "grade", "type": "quantitative", "title": short(self._color.name), "scale": _RAMP}

    def _captions(self, rows: list[Row], x: Spec, y: Spec) -> list[Spec]:
        """A few points carry their names. Else each colour does, so that it need not be told from the others."""
        if len(rows) <= _MOST_NAMED and any(row["label"] is not None for row in rows):
            spots = {(row["x"], row["y"]): short(row["label"], 24) for row in rows}
            named = [{"x": at[0], "y": at[1], "text": name} for at, name in spots.items()]
            return texts(named, {"dy": -11}, x=x, y=y)
        series: dict[str, list[Row]] = {}
        for row in rows:
            if "color" in self.columns and row["shade"] < NULL_SHADE and len(rows) > _MOST_NAMED:
                series.setdefault(row["series"], []).append(row)
        named = [{**_middle(members), "text": name} for name, members in series.items()]
        return texts(named, {"fontWeight": "bold", "fontSize": 12}, x=x, y=y)


def _middle(rows: list[Row]) -> Row:
    """The median in x, and in y among the rows near it, which lies on a ring or an arc too."""
    by_x = sorted(rows, key=lambda row: (row["x"], row["y"]))
    near = sorted(by_x[len(rows) * 2 // 5 : len(rows) * 3 // 5 + 1], key=lambda row: row["y"])
    return {key: near[len(near) // 2][key] for key in "xy"}


class Scatter(Cloud):
    kind = "scatter"
    required = ("x", "y")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        coordinates = request.schema.find("coordinates")
        if coordinates and coordinates.is_list and not (request.given("x") or request.given("y")):
            element = Column(coordinates.name, coordinates.element_type)
            self._names = ("First coordinate", "Second coordinate")
            self.title = "Rows by their coordinates"
            x_sql, y_sql = (number(element, f"{ref(coordinates)}[{index}]") for index in (1, 2))
            self.columns |= {"x": x_sql, "y": f"IF(len({ref(coordinates)}) = 1, 0, {y_sql})"}
            return
        is_hits = request.has("node", "hub", "authority")
        numbers = [each for each in request.measures if each != self._color]
        if is_hits:
            self.signature, numbers = ("node",), [request.schema.column(name) for name in ("hub", "authority")]
        x = request.pick("x", [*request.times[: len(numbers) < 2 and not request.given("y")], *numbers], "number")
        y = request.pick("y", [each for each in numbers if each != x], "second number")
        self._names, self._timed = (x.name, y.name), (is_time(x), is_time(y))
        self.title = f"{y.name} against {x.name}"
        self.columns |= {"x": number(x), "y": number(y)}

    def query(self) -> str:
        return f"WITH {self._cells('picked')} FROM cloud JOIN shades USING (shade)"

    def draw(self, rows: list[Row]) -> Panel:
        return self._draw(rows, self._names)


class Residuals(Cloud):
    """`predict` does not say which column its model learnt. Unless told, it is the one that the predictions explain."""

    kind = "residuals"
    title = "Residuals"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        prediction = request.first("predicted") or request.schema.column("prediction")
        actual = request.given("actual") or request.first("actual")
        others = [each for each in request.free if each.is_number and each != prediction]
        self._candidates = [actual] if actual else others
        self._is_guessed = actual is None
        if not self._candidates:
            raise InputError(self._NO_ACTUAL)
        self.columns |= {"x": number(prediction)}
        self.columns |= {f"actual_{index}": number(each) for index, each in enumerate(self._candidates)}
        self.required = ("x",) if self._is_guessed else ("x", "actual_0")

    _NO_ACTUAL = (
        "no column is close to the predictions. Set actual to the column of true values, or choose another kind"
    )

    def query(self) -> str:
        indices = range(len(self._candidates))
        errors = ", ".join(f"avg(pow(actual_{index} - x, 2)) / var_pop(actual_{index})" for index in indices)
        actual = " ".join(f"WHEN {index} THEN actual_{index}" for index in indices)
        return f"""WITH closest AS MATERIALIZED (
                SELECT list_min(errors) < 1 AS explains,
                    COALESCE(list_position(errors, list_min(errors)), 1) - 1 AS choice
                FROM (SELECT [{errors}] AS errors FROM picked)
            ), compared AS NOT MATERIALIZED (SELECT picked.*, CASE choice {actual} END - x AS y FROM picked, closest),
            residuals AS NOT MATERIALIZED (FROM compared WHERE y IS NOT NULL),
            {self._cells("residuals")}
            FROM cloud JOIN shades USING (shade) CROSS JOIN closest JOIN (
                SELECT panel, sqrt(avg(y * y)) AS rmse, count(*) - count(y) AS unknown FROM compared GROUP BY panel
            ) USING (panel)"""

    def draw(self, rows: list[Row]) -> Panel:
        first = rows[0]
        if self._is_guessed and not first["explains"]:
            raise InputError(self._NO_ACTUAL)
        name = short(self._candidates[first["choice"]].name)
        panel = self._draw(rows, ("Prediction", f"{name} minus prediction"), level("y", 0))
        notes = [f"Root mean squared error {figure(first['rmse'])}."]
        notes += [f"Left out: {counted(first['unknown'], 'row')} without {name}."] * bool(first["unknown"])
        return Panel(panel.plots, notes + panel.notes)
