"""Chi-square tests in kernels. They give logarithms, since on a large table the p-values themselves round to 0."""

import math

import numpy as np

from dbmine.runtime import Array
from dbmine.runtime.kernel import kernel


@kernel
def log_tail(statistic: float, freedom: int) -> float:
    """The logarithm of the chance that a chi-square variable exceeds the statistic, by its finite series."""
    half = statistic / 2
    if freedom < 1 or not half > 0:
        return 0.0
    total = -np.inf
    if freedom % 2:
        root = math.sqrt(half)
        total = math.log(math.erfc(root)) if half < 600 else -half - math.log(root * math.sqrt(math.pi)) - 0.5 / half
    for step in range(freedom // 2):
        power = step + freedom % 2 / 2
        total = log_sum(total, power * math.log(half) - half - math.lgamma(power + 1))
    return min(total, 0.0)


@kernel
def log_sum(first: float, second: float) -> float:
    """log(exp(first) + exp(second))."""
    high = max(first, second)
    return high if high == -np.inf else high + math.log1p(math.exp(min(first, second) - high))


@kernel
def log_independence(stats: Array, rows: Array) -> float:
    """The log p-value of Pearson's test that these rows of stats have the same shares of classes."""
    whole, statistic, classes = 0.0, 0.0, 0
    for row in rows:
        whole += stats[row, 0]
    for column in range(1, stats.shape[1]):
        share = 0.0
        for row in rows:
            share += stats[row, column] / whole
        if share > 0:
            classes += 1
            for row in rows:
                statistic += (stats[row, column] - share * stats[row, 0]) ** 2 / (share * stats[row, 0])
    return log_tail(statistic, (len(rows) - 1) * (classes - 1))
