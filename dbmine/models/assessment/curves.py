"""What acting on every row down to some score would bring."""

import numpy as np

from dbmine.runtime import Array


def running_totals(scores: Array, *amounts: Array) -> tuple[Array, list[Array]]:
    """Each distinct score from the highest down, and each amount's total over the rows that score at least that."""
    order = np.argsort(scores)[::-1]
    falling = scores[order]
    ends = np.flatnonzero(np.append(falling[1:] != falling[:-1], True))
    return falling[ends], [np.cumsum(amount[order], dtype=np.float64)[ends] for amount in amounts]


def roc_points(scores: Array, is_positive: Array, costs: Array, revenues: Array) -> dict[str, Array]:
    """A row costs whoever it is, and brings its revenue if it is positive."""
    amounts = is_positive, ~is_positive, revenues * is_positive - costs
    thresholds, (hits, misses, profit) = running_totals(scores, *amounts)
    with np.errstate(invalid="ignore"):
        rates = {"true_positive_rate": hits / hits[-1], "false_positive_rate": misses / misses[-1]}
    return {"threshold": thresholds, **rates, "precision": hits / (hits + misses), "profit": profit}


def gains_bins(scores: Array, is_positive: Array, costs: Array, revenues: Array, bins: int) -> dict[str, Array]:
    """Bins of equal size, the larger first. Rows that tie across a boundary share all that they bring evenly."""
    count, bins = len(scores), min(bins, len(scores))
    sizes = count // bins + (np.arange(bins) < count % bins)
    ends = np.cumsum(sizes)
    _, (reached, *totals) = running_totals(scores, np.ones(count, bool), is_positive, costs, revenues * is_positive)
    hits, spent, earned = (np.interp(ends, np.append(0, reached), np.append(0, total)) for total in totals)
    positives, rate = np.diff(hits, prepend=0), hits[-1] / count
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = {"gain": hits / hits[-1], "lift": positives / sizes / rate, "cumulative_lift": hits / ends / rate}
        money = {"profit": earned - spent, "roi": np.where(spent != 0, (earned - spent) / spent, np.nan)}
    return {"bin": np.arange(1, bins + 1), "rows": sizes, "positives": positives, **shares, **money}
