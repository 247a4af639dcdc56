"""How a feature or a prediction was spread in training, and how far other rows have moved from that."""

from dataclasses import dataclass

import numpy as np

from dbmine.runtime import Array

SAMPLE_ROWS = 10_000
_BINS = 10
_LEAST_SHARE = 1e-4  # stands in for an empty bin, whose logarithm is infinite
_RARE_SHARE = 0.005


@dataclass(frozen=True)
class Distribution:
    """The share of rows in each bin. Bin i ends at `cuts[i]`; then come one above the last cut, and one for NaN."""

    cuts: Array
    shares: Array

    @classmethod
    def of_numbers(cls, values: Array) -> "Distribution":
        finite = np.sort(values[np.isfinite(values)])
        deciles = np.unique(finite[np.arange(1, _BINS) * len(finite) // _BINS]) if len(finite) else finite
        # A cut just below a value that fills whole bins keeps it apart from the smaller ones.
        starts = np.searchsorted(finite, deciles)
        is_heavy = (np.searchsorted(finite, deciles, "right") - starts) * _BINS > len(finite)
        cuts = np.union1d(deciles, finite[starts[is_heavy & (starts > 0)] - 1])
        return cls(cuts, _shares(cuts, values))

    @classmethod
    def of_levels(cls, places: Array, levels: int) -> "Distribution":
        cuts = np.arange(levels - 1, dtype=np.float64)
        return cls(cuts, _shares(cuts, places))

    def stability_index(self, values: Array) -> float:
        """The population stability index: the sum over bins of (now - then) * ln(now / then)."""
        both = np.stack([self.shares, _shares(self.cuts, values)])
        is_rare = np.append(self.shares[:-1] < _RARE_SHARE, False)  # pooled, since each alone is mostly noise
        then, now = np.maximum(np.column_stack([both[:, ~is_rare], both[:, is_rare].sum(axis=1)]), _LEAST_SHARE)
        return float(np.sum((now - then) * np.log(now / then)))


def _shares(cuts: Array, values: Array) -> Array:
    bins = np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values))
    return np.bincount(bins, minlength=len(cuts) + 2) / max(len(values), 1)
