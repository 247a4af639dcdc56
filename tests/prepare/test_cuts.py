"""The discretizers against slow twins that follow their definitions."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dbmine.prepare.boolean_cuts import boolean_cuts
from dbmine.prepare.cuts import between, bins_of
from dbmine.prepare.entropy_cuts import entropy_cuts
from dbmine.prepare.kmeans_cuts import kmeans_cuts
from dbmine.runtime import Work

SEEDS = st.integers(0, 10**6)


def work():
    return Work("test", 2, 1 << 40)


def entropy(classes):
    return -sum(n / len(classes) * math.log2(n / len(classes)) for n in Counter(classes).values())


def slow_entropy_cuts(rows):
    values, classes = zip(*rows, strict=True)
    costs = {
        at: at * entropy(classes[:at]) + (len(rows) - at) * entropy(classes[at:])
        for at in range(1, len(rows))
        if values[at - 1] < values[at]
    }
    if not costs:
        return []
    at = min(costs, key=lambda place: round(costs[place], 5))
    whole, left, right = (len(set(part)) * entropy(part) for part in (classes, classes[:at], classes[at:]))
    price = math.log2(len(rows) - 1) + math.log2(3 ** len(set(classes)) - 2) - (whole - left - right)
    if len(rows) * entropy(classes) - costs[at] <= price:
        return []
    return [*slow_entropy_cuts(rows[:at]), (values[at - 1] + values[at]) / 2, *slow_entropy_cuts(rows[at:])]


@given(SEEDS)
def test_entropy_cuts_match_the_definition(seed):
    random = np.random.default_rng(seed)
    values = random.integers(0, 30, random.integers(1, 150)).astype(float)
    classes = np.where(random.random(len(values)) < 0.1, 0, values // 7 % 3).astype(int)
    expected = slow_entropy_cuts(sorted(zip(values.tolist(), classes.tolist(), strict=True)))
    values, classes = np.append(values, [np.nan, 3]), np.append(classes, [1, -1])
    assert entropy_cuts(values, classes, work()).tolist() == expected
    assert set(entropy_cuts(values, classes, work(), 2)) <= set(expected)
    assert len(entropy_cuts(values, classes, work(), 2)) == min(len(expected), 1)


def pairs_apart(columns, classes):
    rows = np.nan_to_num(np.column_stack(columns), nan=-7)
    return (rows[:, None] != rows).any(axis=2) & (classes[:, None] != classes)


@given(SEEDS, st.sampled_from([3, 8, 1000]))
def test_boolean_cuts_keep_all_pairs_apart_and_none_is_needless(seed, levels):
    random = np.random.default_rng(seed)
    count = random.integers(1, 160)
    choices = [np.nan, np.inf, -np.inf, *range(levels)]
    columns = [random.choice(choices, count) for _ in range(random.integers(1, 4))]
    classes, apart = random.integers(0, 3, count), random.integers(0, 2, count)

    def separated(cuts):
        return pairs_apart([apart, *map(bins_of, columns, cuts)], classes)

    cuts, wanted = boolean_cuts(columns, classes, work(), apart), pairs_apart([apart, *columns], classes)
    assert (separated(cuts) == wanted).all()
    for index, own in enumerate(cuts):
        for place in random.permutation(len(own))[:5]:
            assert (separated([*cuts[:index], np.delete(own, place), *cuts[index + 1 :]]) != wanted).any()
    order = random.permutation(count)
    shuffled = boolean_cuts([column[order] for column in columns], classes[order], work(), apart[order])
    assert [*map(list, shuffled)] == [*map(list, cuts)]


def test_boolean_cuts_find_the_thresholds_behind_the_classes():
    columns = list(np.random.default_rng(0).integers(0, 100, (8, 20_000)).astype(float))
    cuts = boolean_cuts(columns, ((columns[2] > 30) & (columns[5] > 60)).astype(int), work())
    assert [*map(list, cuts)] == [[], [], [30.5], [], [], [60.5], [], []]


def squared_error(values, cuts):
    bins = bins_of(values, np.array(cuts))
    return sum(values[bins == each].var() * (bins == each).sum() for each in np.unique(bins))


@given(st.lists(st.integers(-50, 50), min_size=1, max_size=10), st.integers(2, 4))
def test_kmeans_cuts_are_optimal(numbers, bins):
    values, places = np.array(numbers, float), sorted(set(numbers))[:-1]
    best = min(squared_error(values, cuts) for cuts in itertools.combinations(places, min(bins - 1, len(places))))
    cuts = kmeans_cuts(np.append(values, [np.nan, np.inf]), bins, work())
    assert squared_error(values, cuts) == pytest.approx(best)


def test_kmeans_cuts_of_many_values_find_a_small_far_cluster():
    random = np.random.default_rng(0)
    values = np.concatenate([random.normal(0, 1, 9000), random.normal(20, 1, 9000), random.normal(900, 1, 3)])
    assert np.bincount(bins_of(values, kmeans_cuts(values, 3, work()))).tolist() == [9000, 9000, 3]


def test_a_cut_separates_neighbouring_and_infinite_values():
    low, high = np.array([-np.inf, -np.inf, 1, 1e308, 5]), np.array([np.inf, 0, np.nextafter(1, 2), 1.7e308, np.inf])
    assert ((low <= between(low, high)) & (between(low, high) < high)).all()
