"""Reduced rank extrapolation: jumping ahead of a slowly converging linear iteration.

Closed sites make PageRank's error shrink by only 1 - tax a pass. The mix of the last few iterates whose steps cancel
best leaves those slow parts out.
"""

import numpy as np

from dbmine.runtime import Array, Work
from dbmine.runtime.kernel import kernel, summing_kernel

STEPS = 6


def extrapolate(scores: Array, steps: Array, blocks: list[tuple[int, int]], work: Work) -> None:
    """Move `scores`, which the rows of `steps` led to in turn, toward their limit."""
    products = np.zeros((len(blocks), STEPS, STEPS))
    work.map(lambda index: _add_products(steps, *blocks[index], products[index]), range(len(blocks)))
    gram = products.sum(axis=0)
    scale = np.sqrt(gram.diagonal())
    # The ridge is the rounding of the steps, which are float32. It also makes dependent steps solvable.
    mix = np.linalg.solve(gram / np.outer(scale, scale) + 1e-13 * np.eye(STEPS), 1 / scale) / scale
    undone = (np.cumsum(mix) - mix) / mix.sum()
    work.map(lambda block: _undo(scores, steps, undone, *block), blocks)


@kernel
def _add_products(steps: Array, first: int, end: int, products: Array) -> None:
    for start in range(first, end, 2048):  # in pieces that stay in the cache
        for row in range(STEPS):
            for column in range(row + 1):
                stop = min(start + 2048, end)
                products[row, column] += _dot(steps[row][start:stop], steps[column][start:stop])
                products[column, row] = products[row, column]


@summing_kernel
def _dot(left: Array, right: Array) -> float:
    total = 0.0
    for index in range(len(left)):
        total += np.float64(left[index]) * right[index]
    return total


@kernel
def _undo(scores: Array, steps: Array, shares: Array, first: int, end: int) -> None:
    for node in range(np.uint64(first), np.uint64(end)):
        score = scores[node]
        for step in range(STEPS):
            score -= shares[step] * steps[step, node]
        scores[node] = max(score, 0.0)
