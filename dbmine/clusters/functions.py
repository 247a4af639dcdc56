"""Clusters in SQL: finding and storing them here, and judging them in `report_functions`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import pyarrow as pa

from dbmine.bridge import Call, Context, Reads, Result, Rows, Source, row_function, sql_function, table_function
from dbmine.bridge.source import RowIds, is_stored
from dbmine.clusters import report_functions as report_functions
from dbmine.clusters.feeds import (
    AlgorithmArgument,
    DistanceParams,
    K,
    Params,
    Scale,
    Spilling,
    Stream,
    Table,
    point_feeds,
)
from dbmine.clusters.options import ALGORITHMS, algorithm_options, only_distance
from dbmine.features.feeds import Exclude, Features, Seed
from dbmine.models.model_feeds import model_feeds
from dbmine.models.predict_functions import scoring_query
from dbmine.runtime import InputError, Lists, Range

if TYPE_CHECKING:
    from dbmine.clusters.reading import Reading
    from dbmine.clusters.task import Clustering

_MODEL_COLUMNS = {
    "algorithm": "VARCHAR",
    "task": "VARCHAR",
    "features": "VARCHAR[]",
    "clusters": "INTEGER",
    "rows": "BIGINT",
    "model": "JSON",
}

AnyTable = Annotated[Source, Reads(point_feeds), "One row a case."]


@sql_function()
def cluster(
    call: Call,
    t: AnyTable,
    row_ids: RowIds,
    algorithm: AlgorithmArgument = "kmeans",
    k: K = None,
    features: Features = None,
    exclude: Exclude = None,
    scale: Scale = True,
    params: Params = None,
    seed: Seed = 0,
) -> str:
    """Each row with its `cluster`: from 0, largest first, and NULL for noise.

    Example:
        CREATE TABLE shops AS SELECT i AS id, i % 3 * 40 + i % 7 AS staff, ['town', 'mall', 'web'][i % 3 + 1] AS site
            FROM range(60) r(i);
        FROM cluster('shops', k := 3, exclude := ['id']);
    """
    call.check_beside_groups(["cluster"])
    method = ALGORITHMS[algorithm]
    if not method.streams and (not method.spills or call.group_columns):
        return f"FROM {call.step(_cluster_rows, **call.arguments)}"
    # Learn first and label after, so that nothing is held for each row.
    is_reread = method.streams or is_stored(t, row_ids)
    rows = t.argument if is_reread else "__dbmine_clustered"
    trained = call.step(_train_stream if method.streams else _train_rows, **{**call.arguments, "t": rows})
    return f"""WITH {"" if is_reread else f"{rows} AS MATERIALIZED (FROM {t.sql}),"}
        __dbmine_clusters AS MATERIALIZED (FROM {trained})
        FROM {call.step(_place_rows, model="__dbmine_clusters", t=rows)}"""


@sql_function()
def train_clusters(
    call: Call,
    t: AnyTable,
    algorithm: AlgorithmArgument = "kmeans",
    k: K = None,
    features: Features = None,
    exclude: Exclude = None,
    scale: Scale = True,
    params: Params = None,
    seed: Seed = 0,
) -> str:
    """The clusters of `cluster` as a model, in one row: `algorithm, task, features, clusters, rows, model`.

    `predict` adds `cluster` and `distance` to new rows with it.

    Example:
        CREATE TABLE shops AS SELECT i % 3 * 40 + i % 7 AS staff, ['town', 'mall', 'web'][i % 3 + 1] AS site
            FROM range(60) r(i);
        CREATE TABLE segments AS FROM train_clusters('shops', k := 3);
        FROM predict('segments', '(SELECT 45 AS staff, ''mall'' AS site)');
    """
    return f"FROM {call.step(_train_stream if ALGORITHMS[algorithm].streams else _train_rows, **call.arguments)}"


@row_function({"coordinates": "DOUBLE[]"}, parallel=True)
def embed(
    context: Context,
    t: Table,
    method: Annotated[
        Literal["pca", "factor", "mds", "fastmap"], "'mds' and 'fastmap' need only a distance, of any `metric`."
    ] = "pca",
    dimensions: Annotated[int, Range(1, 1000), "How many coordinates."] = 2,
    features: Features = None,
    exclude: Exclude = None,
    scale: Scale = True,
    params: DistanceParams = None,
    seed: Seed = 0,
) -> Result:
    """Each row with a few `coordinates` that stand for all its features, to plot or to learn from.

    Example:
        CREATE TABLE shops AS SELECT i % 3 * 40 + i % 7 AS staff, i % 3 * 100 + i % 11 AS area, i % 5 AS age
            FROM range(60) r(i);
        SELECT staff, area, coordinates[1] AS x, coordinates[2] AS y FROM embed('shops');
    """
    from dbmine.clusters import embedding
    from dbmine.clusters.points import refuse_many
    from dbmine.clusters.reading import read

    distance = only_distance("embed", params)
    if method in ("pca", "factor") and not distance.is_plain:
        raise InputError(f"'{method}' needs the Euclidean distance. For '{distance.metric}', use 'mds' or 'fastmap'")
    if method == "mds":
        refuse_many(len(t), "'mds'", "'fastmap' or 'pca'", embedding.MAX_SCALED_ROWS)
    context.work.need(24 * len(t) * dimensions, "lower dimensions")
    reading = read(context, t, distance, any_order=True)
    coordinates = reading.restored(getattr(embedding, method)(reading.task, dimensions))
    return {"coordinates": Lists(np.arange(len(t) + 1) * dimensions, coordinates.ravel())}


@row_function({"cluster": "INTEGER"}, parallel=True)
def _cluster_rows(
    context: Context,
    t: Table,
    algorithm: str,
    k: K,
    features: Features,
    exclude: Exclude,
    scale: Scale,
    params: Params,
    seed: Seed,
) -> Result:
    reading, found, _ = _fit(context, t, ALGORITHMS[algorithm].any_order)
    assert found.labels is not None
    labels = reading.restored(found.labels)
    return {"cluster": pa.array(labels, mask=labels < 0)}


@table_function(_MODEL_COLUMNS, parallel=True)
def _train_rows(
    context: Context,
    t: Spilling,
    algorithm: str,
    k: K,
    features: Features,
    exclude: Exclude,
    scale: Scale,
    params: Params,
    seed: Seed,
) -> Result:
    if len(t) == 0 and context.call.name == "cluster":
        return {}
    # Where rows are the exemplars, their order decides ties.
    return _model_row(context, len(t), *_fit(context, t, ALGORITHMS[algorithm].any_order and algorithm != "dbscan"))


@table_function(_MODEL_COLUMNS, parallel=True)
def _train_stream(
    context: Context,
    t: Stream,
    algorithm: str,
    k: K,
    features: Features,
    exclude: Exclude,
    scale: Scale,
    params: Params,
    seed: Seed,
) -> Result:
    if len(t) == 0 and context.call.name == "cluster":
        return {}
    return _model_row(context, len(t), *_fit(context, t, False))


@sql_function(grouped=False)
def _place_rows(call: Call, model: Annotated[Source, Reads(model_feeds)], t: Annotated[Source, Reads()]) -> str:
    """`predict`, but a column called `distance` stays as it is."""
    return scoring_query(call, model, t, {"cluster": "t.__dbmine_answer.first::INTEGER"})


def _fit(context: Context, t: Rows, any_order: bool) -> tuple["Reading", "Clustering", dict[str, Any]]:
    from dbmine.clusters.fitting import fit
    from dbmine.clusters.points import refuse_many
    from dbmine.clusters.reading import read
    from dbmine.clusters.streaming import read_stream

    arguments = context.call.arguments
    algorithm = ALGORITHMS[arguments["algorithm"]]
    distance, options = algorithm_options(algorithm.name, arguments["params"])
    if len(t) == 0:
        raise InputError("t has no rows, so there is nothing to learn from")
    if algorithm.instead:
        refuse_many(len(t), f"'{algorithm.name}'", algorithm.instead)
    reading = (
        read_stream(context, t, distance) if algorithm.streams else read(context, t, distance, any_order=any_order)
    )
    return reading, fit(reading.task, algorithm, arguments["k"], options), options


def _model_row(context: Context, rows: int, reading: "Reading", found: "Clustering", options: dict[str, Any]) -> Result:
    from dbmine.clusters.exemplars import Exemplars
    from dbmine.models.fitting import with_distributions
    from dbmine.models.format import to_json
    from dbmine.models.model import Model, Part

    part = Part(reading.space.encoding, Exemplars(reading.space, found))
    model = Model(context.call.arguments["algorithm"], "clustering", (part,), rows, params=options | found.chosen)
    model = with_distributions(model, reading.raw, reading.task.keys, context.work)
    return {
        **{name: [getattr(model, name)] for name in ("algorithm", "task", "rows")},
        "features": pa.array([model.columns], pa.large_list(pa.large_string())),
        "clusters": [int(found.clusters.max(initial=-1)) + 1],
        "model": pa.array([to_json(model)], pa.large_string()),
    }
