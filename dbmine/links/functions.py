"""Link analysis in SQL."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from dbmine.bridge import Column, Context, Key, KeyOf, Number, Range, Reads, Result, Rows, table_function
from dbmine.runtime import Array, InputError
from dbmine.runtime.disk import blocks, joined

if TYPE_CHECKING:
    from dbmine.links.graph import Links


@dataclass(frozen=True, kw_only=True)
class _Weight(Number):
    """NULL adds nothing, as in SUM."""

    def select(self, sql: str, column: Column) -> str:
        return f"COALESCE({super().select(sql, column)}, 0)"


_FAVOURED = Reads(node=Key("node", lookup=True), weight=_Weight(column="weight", optional=True))

_LINK: dict[str, Any] = {"source": Key("node"), "target": Key("node"), "weight": _Weight()}

Edges = Annotated[Rows, Reads(spills=True, **_LINK), "One row a link."]
Source = Annotated[str, "The column where a link starts."]
Target = Annotated[str, "The column where a link ends."]
Weight = Annotated[str | None, "A column of link weights. Repeated links add up; without it they count once."]
Nodes = Annotated[Rows | None, Reads(node=Key("node")), "A `node` column of more nodes, which need have no links."]
Tolerance = Annotated[float, Range(1e-13, 1), "The most that the scores may differ from the true ones, summed."]
MaxIterations = Annotated[int, Range(1), "Fail if the scores have not settled after this many passes."]
_TAX = "The share of every score that is spread over the teleport set."


@table_function({"node": KeyOf("node"), "score": "DOUBLE"})
def pagerank(
    context: Context,
    edges: Edges,
    source: Source = "source",
    target: Target = "target",
    weight: Weight = None,
    tax: Annotated[float, Range(0, 1), _TAX] = 0.15,
    teleport: Annotated[
        Rows | None, _FAVOURED, "The teleport set, by default all nodes: a `node` column, and perhaps `weight`."
    ] = None,
    nodes: Nodes = None,
    tolerance: Tolerance = 1e-7,
    max_iterations: MaxIterations = 1000,
) -> Result:
    """How important each node is, judged by the importance of the nodes that link to it.

    A node splits its score among its successors. The share `tax` of every score, and all of a dead end's, goes to
    the teleport set. Scores sum to 1. Teleport nodes that are not in the graph are ignored.

    Example:
        CREATE TABLE links AS
            FROM (VALUES ('n', 'n'), ('n', 'a'), ('m', 'm'), ('a', 'n'), ('a', 'm')) t(source, target);
        CREATE TABLE favourites AS SELECT 'n' AS node;
        FROM pagerank('links', tax := 0.2, teleport := 'favourites') ORDER BY score DESC;
    """
    from dbmine.links.pagerank import Surfer

    links = _links(context, edges)
    if links.node_count == 0:
        return {}
    shares = None if teleport is None else _teleport_shares("teleport", teleport, links.node_count)
    scores = Surfer(links, tax, context.work).scores(shares, tolerance, max_iterations)
    return {"node": _all_nodes(links), "score": scores}


@table_function({"node": KeyOf("node"), "hub": "DOUBLE", "authority": "DOUBLE"})
def hits(
    context: Context,
    edges: Edges,
    source: Source = "source",
    target: Target = "target",
    weight: Weight = None,
    nodes: Nodes = None,
    tolerance: Tolerance = 1e-7,
    max_iterations: MaxIterations = 1000,
) -> Result:
    """Hubs and authorities: a good hub links to good authorities, and a good authority is linked to by good hubs.

    Each column sums to 1, or is all 0 in a graph without links.

    Example:
        CREATE TABLE links AS
            FROM (VALUES ('n', 'n'), ('n', 'm'), ('n', 'a'), ('m', 'a'), ('a', 'n'), ('a', 'm')) t(source, target);
        FROM hits('links') ORDER BY hub DESC;
    """
    from dbmine.links.hits import hubs_and_authorities

    links = _links(context, edges)
    hubs, authorities = hubs_and_authorities(links, tolerance, max_iterations, context.work)
    return {"node": _all_nodes(links), "hub": hubs, "authority": authorities}


@table_function({"node": KeyOf("node"), "pagerank": "DOUBLE", "trustrank": "DOUBLE", "spam_mass": "DOUBLE"})
def spam_mass(
    context: Context,
    edges: Edges,
    trusted: Annotated[Rows, _FAVOURED, "The trusted nodes: a `node` column, and perhaps `weight`."],
    source: Source = "source",
    target: Target = "target",
    weight: Weight = None,
    tax: Annotated[float, Range(above=0, most=1), _TAX] = 0.15,
    nodes: Nodes = None,
    tolerance: Tolerance = 1e-7,
    max_iterations: MaxIterations = 1000,
) -> Result:
    """How much of each node's PageRank does not come from trusted nodes.

    TrustRank is PageRank that teleports to the trusted nodes only, and spam mass is
    (pagerank - trustrank) / pagerank. Near 1 it marks a link farm.

    Example:
        CREATE TABLE links AS FROM (VALUES
            ('news', 'blog'), ('blog', 'news'), ('farm', 'shop'), ('shop', 'farm')) t(source, target);
        CREATE TABLE known AS SELECT 'news' AS node;
        FROM spam_mass('links', 'known') ORDER BY spam_mass DESC;
    """
    from dbmine.links.pagerank import Surfer

    links = _links(context, edges)
    if links.node_count == 0:
        return {}
    shares = _teleport_shares("trusted", trusted, links.node_count)
    surfer = Surfer(links, tax, context.work)
    rank, trust = (surfer.scores(each, tolerance, max_iterations) for each in (None, shares))
    return {"node": _all_nodes(links), "pagerank": rank, "trustrank": trust, "spam_mass": (rank - trust) / rank}


@table_function({"node": KeyOf("node"), "kind": "VARCHAR", "trap": "INTEGER"})
def link_traps(
    context: Context,
    edges: Annotated[Rows, Reads(**_LINK), "One row a link."],
    source: Source = "source",
    target: Target = "target",
    weight: Weight = None,
    nodes: Nodes = None,
) -> Result:
    """The nodes that a surfer cannot leave by following links.

    A 'dead end' links nowhere. A 'spider trap' is a strongly connected group with links inside, none out, and some
    node outside it. `trap` numbers the spider traps from 1, largest first, and is NULL for a dead end.

    Example:
        CREATE TABLE links AS
            FROM (VALUES ('home', 'end'), ('home', 'ping'), ('ping', 'pong'), ('pong', 'ping')) t(source, target);
        FROM link_traps('links');
    """
    import pyarrow as pa

    from dbmine.links.traps import stuck_nodes

    stuck, traps = stuck_nodes(_links(context, edges), context.work)
    kinds = pa.DictionaryArray.from_arrays((traps > 0).astype(np.int8), ["dead end", "spider trap"])
    return {"node": stuck, "kind": kinds, "trap": pa.array(traps, mask=traps == 0)}


def _links(context: Context, edges: Rows) -> "Links":
    from dbmine.links.graph import Links

    node_count, weights = len(context.keys["node"]), edges["weight"]
    if weights is None:
        return Links(node_count, edges["source"], edges["target"], None)
    name, parts = f"weight column '{context.call.arguments['weight']}'", list(blocks(len(edges)))
    greatest = max((_greatest(weights[part], name) for part in parts), default=0) or 1

    def weighty(column: Any, divisor: float | None = None) -> Any:
        pieces = (column[part][weights[part] / greatest > 0] for part in parts)
        scaled = (piece / divisor if divisor else piece for piece in pieces)
        return joined(scaled, column[:0], context.work, on_disk=edges.is_on_disk)

    return Links(node_count, weighty(edges["source"]), weighty(edges["target"]), weighty(weights, greatest))


def _greatest(weights: Array, name: str) -> float:
    """Weights are divided by it, so that no sum of them overflows."""
    bad = weights[~((weights >= 0) & (weights < np.inf))]
    if len(bad):
        raise InputError(f"{name} holds {bad[0]}. Weights must be finite and not negative")
    return float(weights.max(initial=0))


def _teleport_shares(argument: str, favoured: Rows, node_count: int) -> Array:
    in_graph = favoured["node"] >= 0
    shares = np.zeros(node_count)
    if favoured["weight"] is None:
        shares[favoured["node"][in_graph]] = 1
    else:
        weights = favoured["weight"] / (_greatest(favoured["weight"], f"the weight column of {argument}") or 1)
        np.add.at(shares, favoured["node"][in_graph], weights[in_graph])
    if not shares.any():
        lack = "has a weight above 0" if in_graph.any() else "is in the graph"
        raise InputError(f"no node of {argument} {lack}. Check its rows against the edges")
    return shares / float(shares.sum())


def _all_nodes(links: "Links") -> Array:
    return np.arange(links.node_count, dtype=np.int32)
