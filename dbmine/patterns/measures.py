"""Rules, and the measures that follow from their counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dbmine.patterns.lists import as_sets, lengths, owners, stacked
from dbmine.runtime import Array, Lists, Work
from dbmine.runtime.kernel import kernel

_PIECE = 1 << 14


@dataclass(frozen=True)
class Rules:
    antecedents: Lists
    consequents: Lists
    counts: Array  # three rows: baskets with both sides, with the antecedent, and with the consequent

    def __len__(self) -> int:
        return len(self.antecedents)

    def take(self, rows: Array) -> "Rules":
        return Rules(self.antecedents.take(rows), self.consequents.take(rows), self.counts.take(rows, axis=1))

    @property
    def sizes(self) -> Array:
        return np.add(lengths(self.antecedents), lengths(self.consequents))

    def lifts(self, total: int) -> Array:
        both, antecedent, consequent = self.counts
        return np.asarray(both * total / (antecedent * consequent))


def joined(parts: Sequence[Rules]) -> Rules:
    antecedents, consequents = [part.antecedents for part in parts], [part.consequents for part in parts]
    return Rules(stacked(antecedents), stacked(consequents), np.concatenate([part.counts for part in parts], axis=1))


def both_sides(antecedents: Lists, consequents: Lists, work: Work) -> Lists:
    work.need(40 * (len(antecedents.values) + len(consequents.values)), "pass fewer rules")
    rows = np.concatenate([owners(antecedents), owners(consequents)])
    return as_sets(rows, np.concatenate([antecedents.values, consequents.values]), len(antecedents))


def measures(rules: Rules, total: int, work: Work) -> Array:
    """A row each for support, confidence, lift, leverage, conviction and p-value. NaN where there is none."""
    work.need(48 * len(rules), "set top")
    values = np.empty((6, len(rules)))
    work.map(lambda start: _measure(rules.counts, total, start, values), range(0, len(rules), _PIECE))
    return values


@kernel
def _measure(counts: Array, total: int, start: int, values: Array) -> None:
    for rule in range(start, min(start + _PIECE, counts.shape[1])):
        both, antecedent, consequent = counts[0, rule], counts[1, rule], counts[2, rule]
        values[0, rule] = both / total
        values[1, rule] = both / antecedent
        values[2, rule] = both * total / (antecedent * consequent)
        values[3, rule] = (both * total - antecedent * consequent) / (total * total)
        conviction = antecedent * (total - consequent) / (total * (antecedent - both))
        values[4, rule] = math.inf if 0 < both == antecedent else conviction
        values[5, rule] = _fisher(both, antecedent, consequent, total)


@kernel
def _fisher(both: int, antecedent: int, consequent: int, total: int) -> float:
    """The chance of `both` or more. It sums the tail whose terms fall, which is short and keeps tiny values exact."""
    neither = total - antecedent - consequent + both
    if both == 0 or neither == 0:
        return 1.0
    a, b, c, d = float(both), float(antecedent - both), float(consequent - both), float(neither)
    is_upper = both * total > antecedent * consequent
    if not is_upper:  # the lower tail from one less is the upper tail of the table with its columns swapped
        a, b, c, d = b + 1, a - 1, d - 1, c + 1
    margins = math.lgamma(a + b + 1) + math.lgamma(c + d + 1) + math.lgamma(a + c + 1) + math.lgamma(b + d + 1)
    cells = math.lgamma(a + 1) + math.lgamma(b + 1) + math.lgamma(c + 1) + math.lgamma(d + 1)
    log_first = margins - cells - math.lgamma(total + 1.0)
    term = tail = 1.0
    while term > 1e-14 * tail:
        a, d = a + 1, d + 1
        term *= b * c / (a * d)
        b, c = b - 1, c - 1
        tail += term
    tail = min(tail * math.exp(log_first), 1.0)
    return tail if is_upper else 1 - tail
