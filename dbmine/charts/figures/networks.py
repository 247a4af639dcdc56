"""Links and rules as arrows, the stronger thicker. Of a large network, the part that holds its strongest links."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from dbmine.charts.figure import Figure, Panel, Row, Spec, best, cut_note, in_order
from dbmine.charts.figures.layout import place_nodes
from dbmine.charts.marks import BLUE, GREY, ORANGE, layer, plot, raw, texts
from dbmine.charts.request import Request, number, ref, text
from dbmine.charts.words import counted, figure, short, without_site

_LINKS_A_NODE = 3
_LABEL_HEIGHT = 14


@dataclass(frozen=True)
class Node:
    label: str | None  # a junction has none
    radius: float
    tip: str


@dataclass(frozen=True)
class Arrow:
    start: int
    end: int
    strength: float
    tip: str


class Links(Figure):
    kind = "network"
    title = "Links"
    required = ("source", "target", "weight")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        source, target = request.named("source"), request.named("target")
        weight = request.given("weight") or request.first("weight")
        self._measure = weight.name if weight else "Rows"
        spell = ref if source.type == target.type else text
        self.columns = {"source": spell(source), "target": spell(target), "weight": number(weight) if weight else "1"}

    def query(self) -> str:
        """Among links of equal weight, those between well-linked nodes come first."""
        order = "weight DESC, least(source_links, target_links) DESC, source_links + target_links DESC, source, target"
        return f"""WITH links AS MATERIALIZED (
                SELECT panel, source, target, sum(weight) AS weight FROM picked GROUP BY ALL
            ), nodes AS MATERIALIZED (
                SELECT panel, node, count(*) AS degree, sum(arrives) AS arriving FROM (
                    SELECT panel, source AS node, 0 AS arrives FROM links UNION ALL SELECT panel, target, 1 FROM links
                ) GROUP BY ALL
            ), rated AS (
                SELECT links.*, s.degree AS source_links, t.degree AS target_links,
                    s.arriving AS source_arriving, t.arriving AS target_arriving
                FROM links JOIN nodes s ON s.panel = links.panel AND s.node = source
                JOIN nodes t ON t.panel = links.panel AND t.node = target
            )
            SELECT * REPLACE (source::VARCHAR AS source, target::VARCHAR AS target)
            FROM ({best("rated", order, 50 * self._most_nodes, counted="links")})
            JOIN (SELECT panel, count(*) AS node_count FROM nodes GROUP BY panel) USING (panel)"""

    @property
    def _most_nodes(self) -> int:
        return self.request.top(40)

    def draw(self, rows: list[Row]) -> Panel:
        links = self._legible(in_order(rows, "place"))
        facts = {
            row[end]: (row[f"{end}_arriving"], row[f"{end}_links"]) for row in links for end in ("source", "target")
        }
        most = max(arriving for arriving, _ in facts.values())
        nodes = [
            Node(
                short(label, 26),
                4 + 8 * math.sqrt(arriving / most),
                f"{short(name, 300)}: {counted(arriving, 'link')} in, {degree - arriving:,} out",
            )
            for label, (name, (arriving, degree)) in zip(without_site(list(facts)), facts.items(), strict=True)
        ]
        index = {name: position for position, name in enumerate(facts)}
        arrows = [
            Arrow(
                index[row["source"]],
                index[row["target"]],
                row["weight"],
                f"{short(row['source'], 150)} → {short(row['target'], 150)}: {figure(row['weight'])}",
            )
            for row in links
        ]
        notes = ["A larger node has more links in."]
        notes += cut_note(len(links), rows[0]["total"], "Drawn: {} of {} links, the strongest and most central.")
        notes += cut_note(len(nodes), rows[0]["node_count"], "They join {} of {} nodes.")
        return Panel([_network(nodes, arrows, self._measure)], notes)

    def _legible(self, rows: list[Row]) -> list[Row]:
        """In a dense network, a link is drawn only if it is among the best few of one of its ends."""
        is_dense = len(rows) > _LINKS_A_NODE * self._most_nodes
        drawn: Counter[str] = Counter()
        kept = []
        for row in rows:
            ends = {row["source"], row["target"]}
            is_needed = not is_dense or any(drawn[end] < _LINKS_A_NODE for end in ends)
            if is_needed and len(drawn) + len(ends - drawn.keys()) <= self._most_nodes:
                drawn.update(ends)
                kept.append(row)
        return kept


class Rules(Figure):
    kind = "network"
    signature = ("antecedent", "consequent")
    title = "Association rules"
    required = ("antecedent", "consequent", "weight")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        weight = request.given("weight") or request.first("lift", "confidence", "support", "count")
        self._measure = weight.name if weight else "weight"
        self._shown = [name for name in ("support", "confidence", "lift") if request.has(name)]
        sides = {name: request.schema.column(name) for name in self.signature}
        self.columns = {name: ref(side) if side.is_list else f"[{ref(side)}]" for name, side in sides.items()}
        self.columns |= {"weight": number(weight) if weight else "1", **self.numbers(*self._shown)}

    def query(self) -> str:
        order = ", ".join(
            ["weight DESC", "len(antecedent)", *(f"{name} DESC" for name in self._shown), *self.signature]
        )
        return f"""SELECT * REPLACE (antecedent::VARCHAR[] AS antecedent, consequent::VARCHAR[] AS consequent)
            FROM ({best("picked", order, self.request.top(20))})"""

    def draw(self, rows: list[Row]) -> Panel:
        rows = in_order(rows, "place")
        items = list(dict.fromkeys(item for row in rows for item in row["antecedent"] + row["consequent"]))
        nodes = [Node(short(item, 26), 7, short(item, 300)) for item in items]
        arrows = []
        for row in rows:
            starts, ends = ([items.index(item) for item in row[side]] for side in self.signature)
            rule = " → ".join(", ".join(short(item, 60) for item in row[side]) for side in self.signature)
            tip = "; ".join([rule, *(f"{name} {figure(row[name])}" for name in self._shown)])
            pairs = [(starts[0], ends[0])] if len(starts) == len(ends) == 1 else []
            if not pairs:
                pairs = [(start, len(nodes)) for start in starts] + [(len(nodes), end) for end in ends]
                nodes.append(Node(None, 4.5, tip))
            arrows += [Arrow(start, end, row["weight"], tip) for start, end in pairs]
        notes = ["Items that act together meet at a small diamond."] * (len(nodes) > len(items))
        notes += cut_note(len(rows), rows[0]["total"], "The {} strongest of {} rules.")
        return Panel([_network(nodes, arrows, self._measure)], notes)


def _network(nodes: list[Node], arrows: list[Arrow], measure: str) -> Spec:
    """A node's box holds its disc, its label and room for its arrows. The label takes the side with fewer of them."""
    links = [(arrow.start, arrow.end) for arrow in arrows]
    boxes = np.array([(max(6.2 * len(node.label or ""), 2 * node.radius), 2 * node.radius) for node in nodes])
    boxes += [(10, 4 + 2 * _LABEL_HEIGHT * (node.label is not None)) for node in nodes]
    boxes += np.minimum(3 * np.bincount(np.ravel(links), minlength=len(nodes)), 45)[:, None]
    side = max(115 * math.sqrt(len(nodes)), 300)
    canvas = side + boxes[:, 0].max(), side * 0.8
    middles = place_nodes(links, boxes, canvas)
    downward = np.zeros(len(nodes))
    for start, end in links:
        across, down = middles[end] - middles[start]
        steepness = (down / (math.hypot(across, down) or 1)) ** 3
        downward[start] += steepness - 100 * (start == end)  # a loop stands above its node
        downward[end] -= 2 * steepness
    spots = [
        {"x": x, "y": y, "tip": node.tip, "size": 4 * node.radius**2}
        for node, (x, y) in zip(nodes, middles.round(1).tolist(), strict=True)
    ]
    discs = [spot for spot, node in zip(spots, nodes, strict=True) if node.label is not None]
    junctions = [spot for spot, node in zip(spots, nodes, strict=True) if node.label is None]
    labels = [
        spot | {"y": spot["y"] + (node.radius + 8) * (-1 if crowding > 0 else 1), "text": node.label}
        for spot, node, crowding in zip(spots, nodes, downward, strict=True)
        if node.label is not None
    ]
    at, solid = {"x": raw("x"), "y": raw("y")}, {"filled": True, "opacity": 1, "stroke": "white", "strokeWidth": 1}
    return plot(
        *_arrows(nodes, spots, arrows, measure),
        layer("point", discs, {**solid, "color": BLUE}, size=raw("size"), **at),
        layer("point", junctions, {**solid, "color": ORANGE, "shape": "diamond", "size": 130}, **at),
        *texts(labels, {}, **at),
        width=round(canvas[0]),
        height=round(canvas[1]),
    )


def _arrows(nodes: list[Node], spots: list[Row], arrows: list[Arrow], measure: str) -> list[Spec]:
    strengths = [arrow.strength for arrow in arrows]
    weakest, strongest = min(strengths), max(strengths)
    widths = [1.0, 5.0] if strongest > weakest else [1.2, 1.2]
    pairs = {(arrow.start, arrow.end) for arrow in arrows}
    shafts, heads, loops = [], [], []
    for arrow in arrows:
        start, end = (complex(spots[index]["x"], spots[index]["y"]) for index in (arrow.start, arrow.end))
        facts = {"strength": arrow.strength, "tip": arrow.tip}
        if arrow.start == arrow.end:
            loops.append({"x": start.real, "y": start.imag - nodes[arrow.start].radius - 4, **facts})
            continue
        thickness = float(np.interp(arrow.strength, [weakest, strongest], widths))
        way = (end - start) / (abs(end - start) or 1)
        aside = way * 1j * (2 + thickness / 2) * ((arrow.end, arrow.start) in pairs)
        head = (7 + 1.5 * thickness) * (nodes[arrow.end].label is not None)
        start, end = start + aside, end + aside - way * (nodes[arrow.end].radius + 1 + head / 2) * bool(head)
        shafts.append({"x": start.real, "y": start.imag, "x2": end.real, "y2": end.imag, **facts})
        angle = (math.degrees(math.atan2(way.imag, way.real)) + 90) % 360
        heads += [{"x": end.real, "y": end.imag, "angle": angle, "size": head**2}] * bool(head)
    stroke = {
        "field": "strength",
        "type": "quantitative",
        "title": short(measure),
        "scale": {"domain": [weakest, strongest], "range": widths, "zero": False},
        "legend": {"symbolType": "stroke", "symbolSize": 400, "tickCount": 4} if strongest > weakest else None,
    }
    at, color = {"x": raw("x"), "y": raw("y")}, "#9aa5b1"
    tip_style = {"shape": "M0,-1L0.75,1L-0.75,1Z", "filled": True, "color": GREY, "opacity": 1}
    return [
        layer("rule", shafts, {"color": color}, x2="x2", y2="y2", strokeWidth=stroke, **at),
        layer("point", loops, {"color": color, "size": 260, "opacity": 1}, strokeWidth=stroke, **at),
        layer("point", heads, tip_style, angle=raw("angle"), size=raw("size"), **at),
    ]
