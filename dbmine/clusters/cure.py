"""CURE, after Guha, Rastogi and Shim: clusters of any shape, each known by a few scattered points."""

from typing import Annotated

import numpy as np

from dbmine.clusters.fitting import count_distinct
from dbmine.clusters.merging import Merging
from dbmine.clusters.points import Vectors
from dbmine.clusters.task import Clustering, Task
from dbmine.runtime import Array, InputError, Range
from dbmine.runtime.kernel import summing_kernel

_SAMPLE_ROWS = 2500
_ROWS_A_CLUSTER = 40
_MOST_SAMPLED = 20_000
_ROWS_FOR_OUTLIERS = 20  # a cluster, on average: among fewer, a lone point says nothing


def cure(
    task: Task,
    k: int,
    *,
    representatives: Annotated[int, Range(1, 1000)] = 30,
    shrink: Annotated[float, Range(0, 1)] = 0.2,
    sample: Annotated[int | None, Range(1, _MOST_SAMPLED)] = None,
) -> Clustering:
    size = sample or min(max(_SAMPLE_ROWS, _ROWS_A_CLUSTER * k), _MOST_SAMPLED)
    _, firsts, copies = np.unique(task.points.take(slice(size)).ranks(), return_index=True, return_counts=True)
    if len(firsts) < k and sample is None and count_distinct(task, k) == k:  # rare values, which the sample missed
        _, firsts, copies = np.unique(task.points.ranks(), return_index=True, return_counts=True)
    if len(firsts) < k:
        raise InputError(f"the sample has fewer than {k} distinct rows. Raise params.sample or lower k")
    rows, work = task.values[firsts], task.work
    work.need(4 * len(rows) ** 2 + representatives * rows.nbytes, "lower params.sample")
    scale = 2.0 ** -np.frexp(np.ptp(rows, axis=0).max())[1]  # so that distances fit float32
    merging = Merging(Vectors(rows * scale).matrix(work, np.float32))
    members, sizes, weights = [np.array([row]) for row in range(len(rows))], copies.copy(), copies.astype(np.float64)
    chosen, counts = np.empty((len(rows), representatives, rows.shape[1])), np.ones(len(rows), np.int64)
    chosen[:, 0] = rows
    # Outliers merge slowly, so clusters that are still small a third of the way down, and near the end, are dropped.
    checks = {len(rows) // 3: 2.0, 3 * k: sizes.sum() / (30 * k)} if len(rows) >= _ROWS_FOR_OUTLIERS * k else {}
    while merging.count > k:
        work.progress(len(rows) - merging.count, len(rows) - k, "merges")
        remaining = merging.remaining
        if least := checks.pop(merging.count, None):
            smallest = remaining[np.argsort(sizes[remaining], kind="stable")][: -k - 1]
            for outlier in smallest[sizes[smallest] < least]:
                merging.drop(outlier)
            checks = {min(count, merging.count): own for count, own in checks.items()}
            continue
        one, other, _ = merging.closest()
        members[one], members[other] = np.concatenate([members[one], members[other]]), members[other][:0].copy()
        sizes[one] += sizes[other]
        counts[one] = _scatter(rows, weights, members[one], shrink, chosen[one])
        merging.merge(one, other, _gaps(chosen, counts, one, remaining) * scale)
    kept = merging.remaining
    points = np.concatenate([chosen[cluster, : counts[cluster]] for cluster in kept])
    return Clustering(Vectors(points), np.arange(len(kept)).repeat(counts[kept]))


@summing_kernel
def _scatter(rows: Array, weights: Array, members: Array, shrink: float, chosen: Array) -> int:
    """Pick the member furthest from the mean, then each time the one furthest from those picked; shrink them."""
    width, count, total = rows.shape[1], min(len(chosen), len(members)), 0.0
    mean, squares = np.zeros(width), np.empty(len(members))
    for member in members:
        total += weights[member]
        for column in range(width):
            mean[column] += (rows[member, column] - mean[column]) * weights[member] / total
    last = mean
    for pick in range(count):
        furthest = 0
        for at in range(len(members)):
            square = 0.0
            for column in range(width):
                square += (rows[members[at], column] - last[column]) ** 2
            squares[at] = square if pick < 2 else min(square, squares[at])
            furthest = at if squares[at] > squares[furthest] else furthest
        last = rows[members[furthest]]
        for column in range(width):
            chosen[pick, column] = last[column] + shrink * (mean[column] - last[column])
    return count


@summing_kernel
def _gaps(chosen: Array, counts: Array, cluster: int, others: Array) -> Array:
    """The least distance between a cluster's representatives and those of each other."""
    gaps = np.zeros(len(chosen))
    for other in others:
        least = np.inf
        for theirs in range(counts[other]):
            for own in range(counts[cluster]):
                square = 0.0
                for column in range(chosen.shape[2]):
                    square += (chosen[cluster, own, column] - chosen[other, theirs, column]) ** 2
                least = min(least, square)
        gaps[other] = np.sqrt(least)
    return gaps
