"""The arguments that the clustering functions share, and which columns they read."""

from dataclasses import dataclass
from typing import Annotated

from dbmine.bridge import Call, Column, Feed, Label, Range, Reads, Rows, Text, builtin, identifier
from dbmine.clusters.options import ALGORITHMS, AlgorithmName, Given, split_params
from dbmine.features.feeds import feature_columns, feeds_of, named_columns
from dbmine.features.types import family_of, is_textual
from dbmine.runtime import InputError

HASH = "content hash"
_ROLES = ("cluster", "label")


@dataclass(frozen=True)
class _JsonLabel(Label):
    def select(self, sql: str, column: Column) -> str:
        return _json(sql)


@dataclass(frozen=True, kw_only=True)
class _JsonText(Text):
    def select(self, sql: str, column: Column) -> str:
        return _json(sql)


@dataclass(frozen=True, kw_only=True)
class _ContentHash(Feed):
    """Of what several feeds send, whatever the collation."""

    content: tuple[tuple[Feed, Column], ...]
    seed: int

    def select(self, sql: str, column: Column) -> str:
        values = []
        for feed, own in self.content:
            sent = feed.select(f"{sql.partition('.')[0]}.{identifier(own.name)}", own)
            values.append(builtin("encode", sent) if isinstance(feed, Label) else sent)
        return builtin("hash", builtin("xor", builtin("hash", *values), f"{self.seed % 2**64}::UBIGINT"))


def _json(sql: str) -> str:
    return f"{builtin('to_json', sql)}::VARCHAR"


def earlier_results(call: Call) -> list[Column]:
    """`cluster`, and the `distance` that `predict` puts right after it. One elsewhere is the user's own."""
    schema = call.schemas["t"]
    if call.arguments.get("features") or (cluster := schema.find("cluster")) is None:
        return []
    following = schema.columns[schema.columns.index(cluster) + 1 :][:1]
    return [cluster, *(each for each in following if (each.name, each.type) == ("distance", "DOUBLE"))]


def measured_columns(call: Call) -> list[Column]:
    """The features, or the one text or list column that the distance reads whole."""
    metric = split_params(call.arguments.get("params"))[0].metric
    listed = named_columns(call, "t", "features")
    left_out = [column for name in ("exclude", *_ROLES) for column in named_columns(call, "t", name)]
    if not listed:
        left_out += [*call.group_columns, *earlier_results(call)]
    candidates = [column for column in listed or call.schemas["t"].columns if column not in left_out]
    if metric in ("lcs", "jaccard"):
        kind = "text" if metric == "lcs" else "list"
        fitting = [each for each in candidates if (is_textual(each.type) if metric == "lcs" else each.is_list)]
        if len(fitting) != 1 or (listed and len(candidates) > 1):
            raise InputError(f"the metric '{metric}' reads one {kind} column. Name it alone in features")
        return fitting
    lists = [column for column in candidates if column.is_list]
    if lists and (listed or len(candidates) == 1):
        if len(candidates) > 1 or family_of(lists[0].element_type) != "number":
            raise InputError(
                f"'{lists[0].name}' is a list. Name it alone in features, as a vector of numbers, or as a set "
                "with params := {'metric': 'jaccard'}"
            )
        return lists
    if not (columns := [each for each in feature_columns(call, "t", *_ROLES) if each not in left_out]):
        raise InputError("t has no column to take as a feature. Name some in features")
    return columns


def point_feeds(call: Call) -> dict[str, Feed]:
    columns = measured_columns(call)
    feeds = feeds_of(columns, "t")
    if columns[0].is_list:
        return {name: _JsonLabel(name, column=columns[0].name, nullable=True) for name in feeds}
    return feeds


def _stream_feeds(call: Call) -> dict[str, Feed]:
    """Text waits on disk, where a label's values would stay in memory. But only labels can be grouped there."""
    feeds = point_feeds(call)
    content = tuple((feed, call.schemas["t"].column(str(feed.column))) for feed in feeds.values())
    kinds: dict[type, type[Text]] = {} if call.group_columns else {Label: Text, _JsonLabel: _JsonText}
    own = {name: kinds[type(feed)](column=feed.column) if type(feed) in kinds else feed for name, feed in feeds.items()}
    return {**own, HASH: _ContentHash(column=content[0][1].name, content=content, seed=call.arguments["seed"])}


def _spills(call: Call) -> bool:
    return ALGORITHMS[call.arguments["algorithm"]].spills and not measured_columns(call)[0].is_list


Table = Annotated[Rows, Reads(point_feeds), "One row a case."]
Spilling = Annotated[Rows, Reads(point_feeds, spills=_spills)]
Stream = Annotated[Rows, Reads(_stream_feeds, spills=True)]
AlgorithmArgument = Annotated[AlgorithmName, "How to cluster."]
K = Annotated[
    int | None,
    Range(1, 10_000),
    "How many clusters; by default the best silhouette from 2 to 10 decides. 'dbscan' and 'grid' find their own, and "
    "keep the k largest.",
]
Scale = Annotated[bool, "Give every feature the same weight, whatever its unit."]
Params = Annotated[Given, "The algorithm's own settings and the `metric`, as a struct or JSON."]
DistanceParams = Annotated[Given, "The distance, as in `{'metric': 'lcs'}` or `{'metric': 'minkowski', 'p': 3}`."]
