"""Searching an algorithm's params. A point of the space has a coordinate from 0 to 1 for each param."""

import itertools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dbmine.runtime import Array, InputError

MAX_GRID = 10_000
_GRID_STEPS = 5
_MUTATION_SPREAD = 0.2
_BARREN_DRAWS = 200  # this many repeats in a row mean that the space is used up

Judge = Callable[[list[dict[str, Any]]], list[float]]
"""Gives each setting's fitness, where more is better."""


@dataclass(frozen=True)
class Choice:
    values: Sequence[Any]

    def at(self, place: float) -> Any:
        return self.values[min(int(place * len(self.values)), len(self.values) - 1)]

    def grid(self) -> list[Any]:
        return list(self.values)


@dataclass(frozen=True)
class Span:
    least: float
    most: float
    is_log: bool
    is_whole: bool

    def at(self, place: float) -> float:
        value = (
            self.least * (self.most / self.least) ** place
            if self.is_log
            else self.least + place * (self.most - self.least)
        )
        return round(value) if self.is_whole else min(max(float(f"{value:.4g}"), self.least), self.most)

    def grid(self) -> list[Any]:
        return list(dict.fromkeys(self.at(place) for place in np.linspace(0, 1, _GRID_STEPS)))


Space = Mapping[str, Choice | Span]


def dimension(name: str, given: Any, is_whole: bool) -> Choice | Span:
    """A list of values, one value, or `{'min': a, 'max': b}` with an optional `'log': true`."""
    if not isinstance(given, dict):
        if given == []:
            raise InputError(f"space.{name} is an empty list. Give it values to try")
        return Choice(given if isinstance(given, list) else [given])
    least, most, is_log = given.get("min"), given.get("max"), given.get("log", False)
    if given.keys() - {"min", "max", "log"} or not (isinstance(least, int | float) and isinstance(most, int | float)):
        raise InputError(
            f"space.{name} must be a list of values, or a range such as {{'min': 1, 'max': 9, 'log': true}}"
        )
    if least > most or (is_log and least <= 0):
        raise InputError(f"space.{name} needs a min that is at most its max, and above 0 on a log scale")
    return Span(least, most, bool(is_log), is_whole)


def grid_search(space: Space, judge: Judge) -> None:
    axes = [axis.grid() for axis in space.values()]
    if (size := math.prod(map(len, axes))) > MAX_GRID:
        raise InputError(f"the grid has {size:,} points, and the limit is {MAX_GRID:,}. Use method := 'genetic'")
    settings = (dict(zip(space, values, strict=True)) for values in itertools.product(*axes))
    judge(list({json.dumps(setting): setting for setting in settings}.values()))


def random_search(space: Space, judge: Judge, trials: int, random: np.random.Generator) -> None:
    Population(space, judge).add(lambda: random.random(len(space)), trials)


def genetic_search(space: Space, judge: Judge, trials: int, random: np.random.Generator) -> None:
    """The fittest so far breed by tournament, uniform crossover and mutation, a generation at a time."""
    population, size = Population(space, judge), max(4, min(trials // 4, 20))
    population.add(lambda: random.random(len(space)), min(size, trials))

    def child(parents: list[Array]) -> Array:
        mother, father = (parents[random.integers(len(parents), size=2).min()] for _ in range(2))
        genes = np.where(random.random(len(space)) < 0.5, mother, father)
        mutates = random.random(len(space)) < 1 / len(space)
        is_jump = random.random(len(space)) < 0.25  # a small step would never reach a distant choice
        nudged = np.clip(genes + random.normal(0, _MUTATION_SPREAD, len(space)), 0, 1)
        return np.where(mutates, np.where(is_jump, random.random(len(space)), nudged), genes)

    while len(population) < trials:
        if not population.add(partial(child, population.fittest(size)), min(size // 2, trials - len(population))):
            return


class Population:
    """Every point judged so far. No setting is judged twice."""

    def __init__(self, space: Space, judge: Judge) -> None:
        self._space = space
        self._judge = judge
        self._tried: set[str] = set()
        self._judged: list[tuple[float, Array]] = []

    def __len__(self) -> int:
        return len(self._judged)

    def add(self, draw: Callable[[], Array], count: int) -> int:
        points: list[Array] = []
        settings, barren = [], 0
        while len(points) < count and barren < _BARREN_DRAWS:
            point = draw()
            setting = {name: axis.at(place) for (name, axis), place in zip(self._space.items(), point, strict=True)}
            barren = barren + 1 if (key := json.dumps(setting)) in self._tried else 0
            if not barren:
                self._tried.add(key)
                points.append(point)
                settings.append(setting)
        self._judged += zip(self._judge(settings), points, strict=True)
        return len(points)

    def fittest(self, count: int) -> list[Array]:
        return [point for _, point in sorted(self._judged, key=lambda each: -each[0])[:count]]
