"""What sets each cluster apart, in the columns' own units."""

from collections.abc import Iterator

import numpy as np

from dbmine.features.encoding import Encoded
from dbmine.runtime import Array


def profile(rows: Encoded, labels: Array, count: int) -> tuple[Array, list[str], Array, Array]:
    """Cluster, feature, value and overall value, with each cluster's greatest differences first.

    Differences are ranked in standard deviations. A mean of no values is NaN.
    """
    found = [each for index in range(len(rows.features)) for each in _summaries(rows, index, labels, count)]
    names = [name for name, *_ in found]
    values = np.array([each[1] for each in found]).reshape(len(found), count).T
    overall, deviations = (np.array([each[at] for each in found]) for at in (2, 3))
    strengths = np.abs(values - overall) / np.where(deviations > 0, deviations, 1)
    order = np.argsort(-strengths.round(9), axis=1, kind="stable")
    clusters, columns = np.arange(count).repeat(len(found)), order.ravel()
    return clusters, [names[column] for column in columns], values[clusters, columns], overall[columns]


def _summaries(rows: Encoded, index: int, labels: Array, count: int) -> Iterator[tuple[str, Array, float, float]]:
    """A name, each cluster's mean, the overall mean and the deviation: of a number, or of having each level."""
    feature, values = rows.features[index], rows.column(index)
    is_known = np.isfinite(values)
    if feature.kind == "number":
        sizes = np.bincount(labels, is_known, count)
        sums = np.bincount(labels, np.where(is_known, values, 0), count)
        means = np.divide(sums, sizes, out=np.full(count, np.nan), where=sizes > 0)
        yield feature.name, means, feature.mean if sizes.any() else np.nan, feature.scale
        return
    width = len(feature.levels) + 1
    places = np.where(is_known, values, width - 1).astype(np.int64)
    table = np.bincount(labels.astype(np.int64) * width + places, minlength=count * width).reshape(count, width)
    sizes = table.sum(axis=1)
    for level, own in zip([*feature.levels, "(other)" if feature.is_category else None], table.T, strict=True):
        if share := own.sum() / len(labels):
            yield f"{feature.name}={'NULL' if level is None else level}", own / sizes, share, (share - share**2) ** 0.5
