"""From a task to numbered clusters: choosing k, and putting the largest cluster first."""

from dataclasses import replace
from typing import Any

import numpy as np

from dbmine.clusters.options import Algorithm
from dbmine.clusters.quality import silhouettes
from dbmine.clusters.task import BATCH_ROWS, NOISE, Clustering, Task
from dbmine.runtime import Array, InputError
from dbmine.runtime.disk import is_on_disk, pieces_of

_TRIAL_ROWS = 5000
_PAIRED_TRIAL_ROWS = 2000  # for an algorithm that compares every pair
_MOST_TRIED = 10


def fit(task: Task, algorithm: Algorithm, k: int | None, options: dict[str, Any]) -> Clustering:
    """The result has `labels`, unless the task streams or waits on disk."""
    is_map = "rows" in options or "columns" in options  # whose units are then the clusters
    if k is None and not algorithm.finds_k and not is_map:
        k = _best_k(task, algorithm, options)
    elif k is not None and not algorithm.finds_k and (distinct := count_distinct(task, k)) < k:
        raise InputError(
            f"k is {k}, but {'the sample of ' * bool(task.stream)}t has only {distinct} "
            f"distinct row{'s' * (distinct > 1)} of features. Lower k"
        )
    found = algorithm.run(task, k, **options)
    count = found.clusters.max(initial=NOISE) + 1
    if task.stream:
        sizes = sum(_sizes(found.place(batch, task.work)[0], count) for batch in task.batches())
    else:
        found = replace(found, labels=labels_of(task, found))
        sizes = sum(_sizes(own, count) for own in pieces_of(found.labels))
        found = replace(found, labels=None) if is_on_disk(found.labels) else found
    largest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)][:k]
    numbers = np.full(count, NOISE)
    numbers[largest] = np.arange(len(largest))
    found = found.renumbered(numbers)
    if found.reach is None and (found.clusters == NOISE).any():  # no row is nearest to these
        used = np.flatnonzero(found.clusters != NOISE)
        return replace(found, exemplars=found.exemplars.take(used), clusters=found.clusters[used])
    return found


def _sizes(labels: Any, count: int) -> Any:
    return np.bincount(labels + 1, minlength=count + 1)[1:]


def labels_of(task: Task, found: Clustering) -> Array:
    return found.place(task.points, task.work)[0] if found.labels is None else found.labels


def count_distinct(task: Task, enough: int) -> int:
    """How many distinct points there are, up to `enough`."""
    seen = task.points.take(slice(0))
    for rows in (
        slice(first := 4 * enough + 60),
        *(slice(at, at + BATCH_ROWS) for at in range(first, len(task), BATCH_ROWS)),
    ):
        task.work.check()
        seen = seen.joined([task.points.take(rows)])
        seen = seen.take(np.unique(seen.ranks(), return_index=True)[1])
        if len(seen) >= enough:
            break
    return min(len(seen), enough)


def _best_k(task: Task, algorithm: Algorithm, options: dict[str, Any]) -> int:
    size = _PAIRED_TRIAL_ROWS if algorithm.instead or algorithm.name == "cure" else _TRIAL_ROWS
    trial = task if len(task) <= size and not task.stream and not is_on_disk(task.keys) else task.sample(size)
    tried = range(2, count_distinct(trial, _MOST_TRIED) + 1)
    if not tried:
        return count_distinct(task, 2)
    labellings = [labels_of(trial, algorithm.run(trial, k, **options)) for k in tried]
    scores = np.nan_to_num(silhouettes(trial.points, labellings, task.work).mean(axis=1), nan=-1)
    return tried[int(scores.round(12).argmax())]
