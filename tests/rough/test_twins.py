"""Each function beside its definition, worked out over all pairs of rows and all sets of attributes."""

import random
from itertools import combinations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dbmine.rough import comparisons, covers, reducts

POLICIES = st.sampled_from(["any", "value", "drop"])


@st.composite
def tables(draw, most_attributes=7, most_rows=30):
    width, height = draw(st.integers(1, most_attributes)), draw(st.integers(1, most_rows))
    values = [*range(draw(st.integers(2, 3)))] * 2 + [None] * draw(st.integers(0, 2))
    decisions, chance = draw(st.sampled_from([2, 3, 5, 1])), random.Random(draw(st.integers()))
    return [(*chance.choices(values, k=width), chance.randrange(decisions)) for _ in range(height)]


def kept(rows, missing):
    return [row for row in rows if missing != "drop" or None not in row]


def apart(one, other, missing):
    cells = enumerate(zip(one[:-1], other[:-1], strict=True))
    return frozenset(index for index, (x, y) in cells if x != y and (missing == "value" or None not in (x, y)))


def comparisons_of(some, rows, missing):
    return {apart(one, other, missing) for one in some for other in rows if one[-1] != other[-1]} - {frozenset()}


def minimal_covers(sets):
    """Multiply the sums out, and absorb."""
    found = {frozenset()}
    for each in sorted(sets, key=len):
        done = {cover for cover in found if cover & each}
        grown = {cover | {element} for cover in found - done for element in each}
        found = done | {cover for cover in grown if not any(other < cover for other in done)}
    return found


def named(attributes):
    return [f"a{index:03}" for index in sorted(attributes)]


def check_reducts(sql, rows, missing):
    rows = kept(rows, missing)
    expected = minimal_covers(comparisons_of(rows, rows, missing)) if rows else set()
    everything = sorted((named(each), len(each)) for each in expected)
    least = min(map(len, expected), default=0)
    query = "FROM reducts('t', 'd', missing := ?, kind := ?)"
    assert sorted(sql(query, missing, "all")) == everything
    assert sorted(sql(query, missing, "shortest")) == [each for each in everything if each[1] == least]
    one = sql(query, missing, "one")
    assert len(one) == bool(rows)
    assert all(each in everything for each in one)
    core = named(frozenset.intersection(*expected)) if rows else []
    assert [name for (name,) in sql("FROM core_attributes('t', 'd', missing := ?)", missing)] == core


@given(tables(), POLICIES)
def test_reducts_and_core(sql, load, rows, missing):
    load(rows)
    check_reducts(sql, rows, missing)


@pytest.mark.parametrize("width", [64, 65, 128, 129, 256, 270])
def test_reducts_of_many_attributes(sql, load, width):
    chance = random.Random(width)
    used = [*chance.sample(range(width - 1), 11), width - 1]
    rows = [
        (*(chance.choice([0, 1, 2, None]) if at in used else 0 for at in range(width)), row % 3) for row in range(14)
    ]
    load(rows)
    check_reducts(sql, rows, chance.choice(["any", "value"]))


@pytest.mark.parametrize("split_cost", [0, 0.05, 1])
@pytest.mark.parametrize("seed", range(8))
def test_the_way_of_tall_tables_gives_the_same_reducts(sql, load, monkeypatch, seed, split_cost):
    for name, value in {"_FEW_PAIRS": 4, "_SAMPLE": 3, "SPLIT_COST": split_cost}.items():
        monkeypatch.setattr(comparisons, name, value)
    for name, value in {"_PAIRS_COMPARED_AT_ONCE": 0, "SPLIT_COST": split_cost}.items():
        monkeypatch.setattr(reducts, name, value)
    chance = random.Random(seed)
    values = [*range(3 + seed % 4)] * 3 + [None] * (seed % 2)
    rows = [(*chance.choices(values, k=9), chance.randrange(2 + seed % 3)) for _ in range(chance.choice([60, 150]))]
    load(rows)
    check_reducts(sql, rows, "any")


def test_a_search_that_keeps_running_out_of_room_loses_nothing(sql, load, monkeypatch):
    monkeypatch.setattr(covers, "_COVER_WORDS", 1)
    monkeypatch.setattr(covers, "_STACK_WORDS", 1)
    chance = random.Random(1)
    rows = [(*chance.choices([0, 0, 0, 0, 0, 1], k=18), row % 2) for row in range(14)]
    load(rows)
    check_reducts(sql, rows, "any")


def test_attributes_with_many_values(sql, load):
    chance = random.Random(2)
    rows = [(row, chance.randrange(255), *chance.choices([*range(30), None], k=4), row % 2) for row in range(300)]
    load(rows)
    check_reducts(sql, rows, "any")
    check_rules(sql, rows, "value")


@given(tables(4), POLICIES)
def test_approximations(sql, load, rows, missing):
    load(rows)
    rows = kept(rows, missing)
    possible = [{other[-1] for other in rows if not apart(row, other, missing)} for row in rows]
    expected = []
    for decision in sorted({row[-1] for row in rows}):
        lower, upper = possible.count({decision}), sum(decision in each for each in possible)
        expected.append((decision, lower, upper, lower / upper, sum(len(each) == 1 for each in possible) / len(rows)))
    assert sql("FROM approximations('t', 'd', missing := ?) ORDER BY decision", missing) == expected


def rules_of(rows, missing):
    """Each minimal rule as a result row, with the rows of its decision that it matches."""
    rules = {}
    for row in rows:
        for cover in minimal_covers(comparisons_of([row], rows, missing)):
            tests = [f'"a{at:03}" ' + ("IS NULL" if row[at] is None else f"= {row[at]}") for at in sorted(cover)]
            matched = [other for other in rows if all(other[at] == row[at] for at in cover)]
            right = [other for other in matched if other[-1] == row[-1]]
            rules[" AND ".join(tests) or "true", row[-1], len(cover), len(matched), len(right) / len(matched)] = right
    return rules


def check_rules(sql, rows, missing):
    rows = kept(rows, missing)
    expected = rules_of(rows, missing)
    query = "FROM decision_rules('t', 'd', missing := ?, kind := ?, min_matches := ?)"
    assert sorted(sql(query, missing, "all", 1)) == sorted(expected)
    assert sorted(sql(query, missing, "all", 3)) == sorted(rule for rule in expected if rule[3] >= 3)
    assert all(rule in expected and rule[3] >= 3 for rule in sql(query, missing, "cover", 3))
    cover = [set(expected[rule]) for rule in sql(query, missing, "cover", 1)]
    assert set().union(*cover) == set(rows)
    for index, matched in enumerate(cover):
        assert matched - set().union(*cover[:index], *cover[index + 1 :])


@given(tables(6), POLICIES)
def test_rules(sql, load, rows, missing):
    load(rows)
    check_rules(sql, rows, missing)


def test_rules_of_more_than_64_attributes(sql, load):
    chance = random.Random(3)
    rows = [(*(chance.randrange(3) if at % 13 == 0 else 0 for at in range(140)), row % 2) for row in range(12)]
    load(rows)
    check_rules(sql, rows, "any")


def test_covering_rules_of_a_tall_noisy_table_are_minimal(sql, load):
    chance = random.Random(4)
    rows = [(*chance.choices([*range(9), None], k=6), chance.randrange(2)) for _ in range(2500)]
    load(rows)
    rules = sql("SELECT condition, decision, matches FROM decision_rules('t', 'd')")
    matched = set()
    for number, (condition, decision, matches) in enumerate(rules):
        tests = {int(test[2:5]): int(test[9:]) for test in condition.split(" AND ")}
        own = rows
        for at, value in tests.items():
            own = [row for row in own if row[at] == value]
        assert len(own) == matches
        matched.update(own := [row for row in own if row[-1] == decision])
        if number % 100 == 0:
            assert any(frozenset(tests) in minimal_covers(comparisons_of([row], rows, "any")) for row in own)
    assert matched == set(rows)


def fewest_colours(vertices, edges):
    def can_colour(colours, limit):
        if len(colours) == len(vertices):
            return True
        taken = {colour for vertex, colour in colours.items() if (vertex, vertices[len(colours)]) in edges}
        free = set(range(min(limit, max(colours.values(), default=-1) + 2))) - taken
        return any(can_colour({**colours, vertices[len(colours)]: colour}, limit) for colour in free)

    return next(limit for limit in range(len(vertices) + 1) if can_colour({}, limit))


def check_concepts(sql, rows, missing, bound):
    rows = kept(rows, missing)
    conflicts = {
        (one[:bound], other[:bound])
        for one, other in product(rows, rows)
        if one[-1] != other[-1] and one[:bound] != other[:bound] and not apart(one[bound:], other[bound:], missing)
    }
    result = sql("FROM decompose('t', 'd', ?, missing := ?)", named(range(bound)), missing)
    concepts = {row[:-1]: row[-1] for row in result}
    assert len(result) == len(concepts)
    assert set(concepts) == {row[:bound] for row in rows}
    assert all(concepts[one] != concepts[other] for one, other in conflicts)
    assert set(concepts.values()) == set(range(fewest_colours(list(concepts), conflicts)))


@given(tables(5).filter(lambda rows: len(rows[0]) > 2), POLICIES, st.integers(1, 2))
def test_decompose(sql, load, rows, missing, bound):
    load(rows)
    check_concepts(sql, rows, missing, bound)


@pytest.mark.parametrize("seed", range(40))
def test_decompose_colours_any_graph_with_the_fewest_colours(sql, load, seed):
    chance = random.Random(seed)
    edges = [edge for edge in combinations(range(16), 2) if chance.random() < 0.2 + seed % 4 / 10]
    rows = [(vertex, number, side) for number, edge in enumerate(edges) for side, vertex in enumerate(edge)]
    load(rows)
    check_concepts(sql, rows, "any", 1)
