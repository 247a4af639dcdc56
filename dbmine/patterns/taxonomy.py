"""Product hierarchies: one numbering for items and the groups above them, in the order of their names."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.patterns.lists import as_sets
from dbmine.runtime import Array, InputError, Lists


@dataclass(frozen=True)
class Level:
    name: str
    values: Any  # Arrow text
    codes: Array  # the value in each row of the product table, or -1


@dataclass(frozen=True)
class Taxonomy:
    labels: Any
    ancestors: Lists
    item_codes: Array  # the label of each value of the finest level
    term_codes: Array  # the label of each term


def build(levels: Sequence[Level], terms: Any) -> Taxonomy:
    """`terms` are labels from elsewhere, such as rules, which need not be in the hierarchy."""
    names = [levels[0].values, *(_prefixed(level) for level in levels[1:])]
    everything = pa.concat_arrays([*names, terms])
    labels = pc.unique(everything).sort()
    codes = np.array(pc.index_in(everything, labels))
    uses = np.bincount(codes[: len(codes) - len(terms)], minlength=1)
    if uses.max() > 1:
        raise InputError(f"'{labels[int(uses.argmax())]}' names both an item and a group. Rename the level's column")
    *by_level, term_codes = np.split(codes, np.cumsum([len(each) for each in names]))
    columns = [np.append(own, -1)[level.codes] for own, level in zip(by_level, levels, strict=True)]
    pairs = [np.empty((2, 0), np.int64)]
    for (depth, finer), (_, coarser) in combinations(enumerate(columns), 2):
        linked = (finer >= 0) & (coarser >= 0)
        if depth:  # a name such as 'other' may recur in several categories, and is then under none of them
            some = np.full(len(labels) + 1, -1)
            some[finer] = coarser
            linked &= ~np.isin(finer, finer[some[finer] != coarser])
        pairs.append(np.array([finer[linked], coarser[linked]]))
    below, above = np.concatenate(pairs, axis=1)
    return Taxonomy(labels, as_sets(below, above, len(labels)), by_level[0], term_codes)


def _prefixed(level: Level) -> Any:
    name, equals = (pa.scalar(text, pa.large_string()) for text in (level.name, "="))
    return pc.binary_join_element_wise(name, level.values, equals)
