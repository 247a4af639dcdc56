"""What a branch asks of a row, as SQL. Two conditions on one feature merge into one."""

import math
from dataclasses import dataclass
from typing import Self, TypeAlias

from dbmine.features import sql
from dbmine.features.encoding import Encoding, Feature
from dbmine.models.trees.nodes import OBLIQUE, Nodes


@dataclass(frozen=True)
class Interval:
    """A number above `low` and at most `high`, where None is no bound; or, if `missing`, none."""

    feature: Feature
    low: float | None
    high: float | None
    missing: bool

    def __and__(self, other: Self) -> "Interval":
        low = max((each for each in (self.low, other.low) if each is not None), default=None)
        high = min((each for each in (self.high, other.high) if each is not None), default=None)
        return Interval(self.feature, low, high, self.missing and other.missing)

    def __str__(self) -> str:
        feature, high = self.feature, math.inf if self.high is None else self.high
        if self.low is not None and self.low >= high:
            return sql.is_missing(feature) if self.missing else "false"
        bounds = [(cut, above) for cut, above in ((self.low, True), (high, False)) if cut not in (None, math.inf)]
        if not bounds:
            return "true" if self.missing else sql.is_known(feature)
        if len(bounds) == 1:
            return sql.beside(feature, bounds[0][0] or 0.0, above=bounds[0][1], missing=self.missing)
        both = " AND ".join(sql.beside(feature, cut or 0.0, above=above) for cut, above in bounds)
        return f"({both} OR {sql.is_missing(feature)})" if self.missing else both


@dataclass(frozen=True)
class Levels:
    """One of the levels at these places; or, if `unseen`, one that the feature does not know."""

    feature: Feature
    places: frozenset[int]
    unseen: bool

    def __and__(self, other: Self) -> "Levels":
        return Levels(self.feature, self.places & other.places, self.unseen and other.unseen)

    def __str__(self) -> str:
        return sql.among(self.feature, self.places, unseen=self.unseen)


Condition: TypeAlias = Interval | Levels | str


def branch_conditions(nodes: Nodes, split: int, encoding: Encoding) -> list[Condition]:
    """One for each branch. Exactly one holds on any row that the split does not spread."""
    cuts, levels, terms = (slice(*each) for each in nodes.starts[:, split : split + 2].tolist())
    if nodes.features[split] == OBLIQUE:
        products = [
            f"{sql.double(coefficient)} * {sql.filled(encoding.features[term])}"
            for term, coefficient in zip(nodes.terms[terms], nodes.coefficients[terms], strict=True)
        ]
        return [f"{' + '.join(products)} {sign} {sql.double(nodes.cuts[cuts][0])}" for sign in ("<=", ">")]
    feature, otherwise = encoding.features[nodes.features[split]], int(nodes.otherwise[split])
    branches, bounds = range(nodes.branches[nodes.splits[split]]), [None, *nodes.cuts[cuts].tolist(), None]
    if feature.kind in ("number", "word"):
        is_number = feature.kind == "number"
        return [Interval(feature, bounds[at], bounds[at + 1], at == otherwise and is_number) for at in branches]
    places = range(len(feature.levels))
    if feature.is_category:
        listed = dict(zip(nodes.levels[levels].tolist(), nodes.routes[levels].tolist(), strict=True))
        routes = [listed.get(place, otherwise) for place in places]
    else:
        routes = nodes.cuts[cuts].searchsorted(places).tolist()
    members: list[list[int]] = [[] for _ in range(len(branches) + 1)]  # the last is for levels that are spread
    for place, route in enumerate(routes):
        members[route].append(place)
    return [Levels(feature, frozenset(members[at]), at == otherwise) for at in branches]
