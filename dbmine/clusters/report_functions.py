"""Choosing, judging and describing clusters in SQL."""

from typing import Annotated, Any

import numpy as np
import pyarrow as pa

from dbmine.bridge import Call, Context, Feed, Key, KeyOf, Range, Reads, Result, Rows, table_function
from dbmine.clusters.feeds import AlgorithmArgument, DistanceParams, Params, Scale, Table, earlier_results, point_feeds
from dbmine.clusters.options import ALGORITHMS, Linkage, algorithm_options, only_distance
from dbmine.features.feeds import Exclude, Features, Seed, feature_columns, feeds_of, raw_table
from dbmine.runtime import Array, InputError

ClusterColumn = Annotated[str, "The column of each row's cluster, of any type. Rows where it is NULL are left out."]


def _nullable(values: Array) -> Any:
    return pa.array(values, pa.float64(), from_pandas=True)


@table_function({"k": "INTEGER", "sse": "DOUBLE", "silhouette": "DOUBLE"}, parallel=True)
def choose_k(
    context: Context,
    t: Table,
    max_k: Annotated[int, Range(1, 1000), "The most clusters to try."] = 10,
    algorithm: AlgorithmArgument = "kmeans",
    features: Features = None,
    exclude: Exclude = None,
    scale: Scale = True,
    params: Params = None,
    seed: Seed = 0,
    min_k: Annotated[int, Range(1, 1000), "The fewest clusters to try. One cluster has no silhouette."] = 2,
) -> Result:
    """The squared error and the mean silhouette for each number of clusters, up to the number of distinct rows.

    Take the k with the greatest silhouette, or the one after which the error falls slowly.

    Example:
        CREATE TABLE shops AS SELECT i % 3 * 40 + i % 7 AS staff, i % 3 * 100 + i % 11 AS area FROM range(60) r(i);
        FROM choose_k('shops', max_k := 5);
    """
    from dbmine.clusters.fitting import count_distinct, labels_of
    from dbmine.clusters.points import refuse_many
    from dbmine.clusters.quality import EXACT_ROWS, silhouettes, squared_errors
    from dbmine.clusters.reading import read
    from dbmine.features.shuffling import rows_with_least

    method, (distance, options) = ALGORITHMS[algorithm], algorithm_options(algorithm, params)
    if method.finds_k:
        raise InputError(f"'{algorithm}' finds its own number of clusters. Choose another algorithm")
    if min_k > max_k:
        raise InputError(f"min_k is {min_k}, which is above max_k. Lower it")
    if method.instead:
        refuse_many(len(t), f"'{algorithm}'", method.instead)
    if len(t) == 0:
        return {}
    task = read(context, t, distance, any_order=method.any_order).task
    tried, sample = range(min_k, count_distinct(task, max_k) + 1), rows_with_least(task.keys, EXACT_ROWS)
    errors, labellings = [], []
    for k in tried:
        context.work.progress(k, max_k, "numbers of clusters")
        labels = labels_of(task, method.run(task, k, **options))
        errors.append(squared_errors(task, labels).sum())
        labellings.append(labels[sample])
    if not tried:
        return {}
    scores = silhouettes(task.points.take(sample), labellings, context.work).mean(axis=1)
    return {"k": np.array(tried), "sse": np.array(errors), "silhouette": _nullable(scores)}


@table_function({"position": "BIGINT", "distance": "DOUBLE"}, parallel=True)
def k_distances(
    context: Context,
    t: Table,
    k: Annotated[int, Range(1, 10_000), "Which neighbour: one less than DBSCAN's `min_points`."] = 4,
    features: Features = None,
    exclude: Exclude = None,
    scale: Scale = True,
    params: DistanceParams = None,
) -> Result:
    """Each row's distance to the kth nearest other row, in rising order. Where it turns upward is a good `eps`.

    Example:
        CREATE TABLE shops AS SELECT i % 3 * 40 + i % 7 AS staff, i % 3 * 100 + i % 11 AS area FROM range(60) r(i);
        FROM k_distances('shops', 4);
    """
    from dbmine.clusters.knee import kth_distances
    from dbmine.clusters.points import is_euclidean, refuse_many
    from dbmine.clusters.reading import read

    distance = only_distance("k_distances", params)
    if len(t) == 0:
        return {}
    if k >= len(t):
        raise InputError(f"k is {k}, but a row of t has only {len(t) - 1} others. Lower k")
    context.work.need_rows(len(t))
    points = read(context, t, distance, any_order=True).task.points
    if not is_euclidean(points):
        refuse_many(len(t), f"the metric '{distance.metric}'", "'euclidean' or 'cosine'")
    return {"position": np.arange(1, len(t) + 1), "distance": kth_distances(points, points, k, context.work)}


@table_function(
    {"cluster": KeyOf("cluster"), "rows": "BIGINT", "sse": "DOUBLE", "silhouette": "DOUBLE", "conductance": "DOUBLE"},
    parallel=True,
)
def cluster_quality(
    context: Context,
    t: Annotated[Rows, Reads(point_feeds, cluster=Key("cluster")), "Rows with their clusters."],
    cluster: ClusterColumn = "cluster",
    features: Features = None,
    exclude: Exclude = None,
    scale: Scale = True,
    params: DistanceParams = None,
    seed: Seed = 0,
) -> Result:
    """How tight and how separate each cluster is. A silhouette near 1 and a conductance near 0 are good.

    Example:
        CREATE TABLE shops AS SELECT i % 3 * 40 + i % 7 AS staff, i % 3 * 100 + i % 11 AS area FROM range(60) r(i);
        CREATE TABLE segments AS FROM cluster('shops', k := 3);
        FROM cluster_quality('segments');
    """
    from dbmine.clusters.quality import EXACT_ROWS, cluster_silhouettes, conductances, squared_errors
    from dbmine.clusters.reading import read
    from dbmine.features.shuffling import rows_with_least

    distance, count = only_distance("cluster_quality", params), _cluster_count(context)
    if len(t) == 0:
        return {}
    reading = read(context, t, distance, any_order=True, ties=t["cluster"])
    task, labels = reading.task, t["cluster"][reading.order].astype(np.int64)
    sample = rows_with_least(task.keys, EXACT_ROWS)
    return {
        "cluster": np.arange(count),
        "rows": np.bincount(labels),
        "sse": squared_errors(task, labels),
        "silhouette": _nullable(cluster_silhouettes(task, labels)),
        "conductance": _nullable(conductances(task.points.take(sample), labels[sample], count, context.work)),
    }


def _cluster_count(context: Context) -> int:
    if (count := len(context.keys["cluster"])) > 10_000:
        name = context.call.arguments["cluster"]
        raise InputError(f"'{name}' has {count:,} clusters, and the limit is 10,000. Set cluster to the right column")
    return count


def _profile_feeds(call: Call) -> dict[str, Feed]:
    left_out = earlier_results(call)
    columns = [column for column in feature_columns(call, "t", "cluster") if column not in left_out]
    return {"cluster": Key("cluster"), **feeds_of(columns, "t")}


@table_function(
    {"cluster": KeyOf("cluster"), "feature": "VARCHAR", **dict.fromkeys(["value", "overall", "difference"], "DOUBLE")},
    parallel=True,
)
def cluster_profile(
    context: Context,
    t: Annotated[Rows, Reads(_profile_feeds), "Rows with their clusters."],
    cluster: ClusterColumn = "cluster",
    features: Features = None,
    exclude: Exclude = None,
) -> Result:
    """Each cluster's mean of each feature beside that of all rows, in the feature's own unit.

    A category gives the share of each level, as the feature 'site=mall'. What sets a cluster apart most comes first.

    Example:
        CREATE TABLE shops AS SELECT i % 3 * 40 + i % 7 AS staff, ['town', 'mall', 'web'][i % 3 + 1] AS site
            FROM range(60) r(i);
        CREATE TABLE segments AS FROM cluster('shops', k := 3);
        FROM cluster_profile('segments');
    """
    from dbmine.clusters.profiles import profile
    from dbmine.features.encoding import Encoded
    from dbmine.features.learning import learn_encoding

    if len(t) == 0:
        return {}
    raw = raw_table(context, "t", t)
    rows = Encoded(learn_encoding(raw, context.work, keep_all=features is not None), raw)
    clusters, names, values, overall = profile(rows, t["cluster"], _cluster_count(context))
    numbers = {"value": values, "overall": overall, "difference": values - overall}
    return {"cluster": clusters, "feature": names, **{name: _nullable(each) for name, each in numbers.items()}}


def _dendrogram_columns(call: Call) -> dict[str, str | KeyOf]:
    own = {"step": "INTEGER", "first": "INTEGER", "second": "INTEGER", "distance": "DOUBLE", "rows": "BIGINT"}
    return {**own, **dict.fromkeys(["first_label", "second_label"] if call.arguments["label"] else [], KeyOf("label"))}


@table_function(_dendrogram_columns, parallel=True)
def dendrogram(
    context: Context,
    t: Annotated[Rows, Reads(point_feeds, label=Key("label", nullable=True)), "One row a case."],
    linkage: Annotated[Linkage, "How far apart two clusters are."] = "ward",
    features: Features = None,
    exclude: Exclude = None,
    scale: Scale = True,
    params: DistanceParams = None,
    label: Annotated[str | None, "A column that names each row. It adds `first_label` and `second_label`."] = None,
) -> Result:
    """The merges of hierarchical clustering: `step` (from 1), `first`, `second`, `distance` and `rows`.

    The n rows are numbered from 0, in the order of `label` and then of their features. Step s makes number n + s - 1.

    Example:
        CREATE TABLE towns AS FROM (VALUES ('Ayr', 0, 0), ('Bath', 1, 0), ('Cork', 7, 2), ('Deal', 9, 2)) t(name, x, y);
        FROM dendrogram('towns', 'average', label := 'name', scale := false);
    """
    from dbmine.clusters.hierarchical import merges
    from dbmine.clusters.points import refuse_many
    from dbmine.clusters.reading import read

    distance = only_distance("dendrogram", params)
    refuse_many(len(t), "it", "cluster with 'cure' or 'bisecting'")
    if len(t) < 2:
        return {}
    reading = read(context, t, distance, ties=t["label"])
    points = reading.task.points
    labels = t["label"][reading.order] if label else np.zeros(len(t), np.int32)
    steps = merges(points, linkage, context.work)
    leaves = np.lexsort((points.ranks(), labels.astype(np.uint32)))
    numbers = np.append(np.argsort(leaves), np.arange(len(t), 2 * len(t)))
    first, second = np.sort(numbers[steps[:, :2].astype(np.int64)], axis=1).T
    names = np.append(labels[leaves], np.full(len(t), -1))
    own = {"step": np.arange(1, len(t)), "first": first, "second": second, "distance": steps[:, 2]}
    return {**own, "rows": steps[:, 3].astype(np.int64), "first_label": names[first], "second_label": names[second]}
