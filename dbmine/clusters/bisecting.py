"""Bisecting k-means."""

from typing import Annotated

import numpy as np

from dbmine.clusters.kmeans import two_means
from dbmine.clusters.task import Clustering, Task
from dbmine.runtime import Range


def bisecting(task: Task, k: int, *, n_init: Annotated[int, Range(1, 1000)] = 3) -> Clustering:
    """Splits the cluster with the greatest squared error in two. Each row then goes to the nearest mean."""
    task.work.need(3 * task.values.nbytes)
    parts, errors = [task], [1.0]
    while len(parts) < k:
        task.work.progress(len(parts), k, "clusters")
        widest = int(np.argmax(errors))
        part, _ = parts.pop(widest), errors.pop(widest)
        _, labels = two_means(part, n_init)
        for side in 0, 1:
            parts.append(part.take(np.flatnonzero(labels == side)))
            errors.append(_squared_error(parts[-1]))
    return Clustering.around(np.array([part.values.mean(axis=0) for part in parts if len(part)]))


def _squared_error(part: Task) -> float:
    """Exactly 0 for equal rows, which cannot be split."""
    if len(part) == 0:
        return -1.0
    gaps = part.values - part.values[part.keys.argmin()]
    return float(np.einsum("ij,ij", gaps, gaps) - (np.einsum("ij->j", gaps) ** 2).sum() / len(part))
