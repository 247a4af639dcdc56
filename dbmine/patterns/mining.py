"""What callers ask of a search for itemsets, whether its baskets are in memory or in parts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dbmine.runtime import Array, InputError, Lists, Work

ADVICE = "set max_size or top, or raise min_support or min_count"


@dataclass(frozen=True)
class Itemsets:
    items: Lists
    counts: Array

    def take(self, rows: Array) -> "Itemsets":
        return Itemsets(self.items.take(rows), self.counts[rows])


class Census(Protocol):
    """How many baskets there are, and how many hold each item."""

    item_count: int
    counts: Array
    ancestors: Lists

    def __len__(self) -> int: ...


class Mining(ABC):
    baskets: Census
    work: Work
    min_count: int
    frequent: Array  # the items, rarest first

    @abstractmethod
    def mine(self, limit: int, max_size: int | None, kind: str = "all", wanted: Array | None = None) -> Itemsets:
        """The frequent sets, or those with a `wanted` item. Raises TooMany past `limit`."""

    @abstractmethod
    def best(self, top: int, max_size: int | None, kind: str) -> Itemsets:
        """The most frequent sets, smaller ones first."""

    @abstractmethod
    def count(self, sets: Lists, totals: Array | None = None) -> Array:
        """How many baskets hold each set of frequent items. Adds the amounts of its lines in them to `totals`."""

    @abstractmethod
    def basket_sizes(self) -> Array:
        """How many baskets hold 0, 1, 2 and more frequent items."""

    def explosion(self, limit: int, patterns: str = "itemsets") -> InputError:
        """The error for a search that found too much."""
        return self._blame(f"more than {limit:,} {patterns} are in at least {self.min_count:,} of the baskets")

    def _blame(self, problem: str) -> InputError:
        """Names the baskets that are the cause."""
        baskets = self.basket_sizes()
        median = np.searchsorted(baskets.cumsum(), baskets.sum() / 2)
        sizes = np.flatnonzero(baskets)
        sizes = sizes[sizes >= max(20, 4 * median)]
        large, mend = baskets[sizes].sum(), ADVICE.capitalize()
        if large >= self.min_count:
            problem += (
                f": {large:,} large baskets hold {sizes[0]:,} to {sizes[-1]:,} frequent items each, "
                "and every subset of what they share is frequent"
            )
            mend += f" (above {large:,}), or leave those baskets out"
        return InputError(f"{problem}. {mend}. To get them all, raise max_results")
