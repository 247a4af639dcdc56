"""Sequences and episodes beside brute force."""

import random
from collections import Counter
from itertools import combinations, groupby, pairwise, permutations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dbmine.patterns import growth, lists

letters = st.sampled_from("ABC")
logs = st.lists(st.tuples(st.integers(-3, 12), letters), min_size=1, max_size=9)
limits = st.none() | st.integers(0, 6)
sizes = st.none() | st.integers(1, 4)
nestings = st.recursive(
    letters,
    lambda parts: st.tuples(st.sampled_from(["()", "{}"]), st.lists(parts, min_size=2, max_size=3)),
    max_leaves=5,
)


@pytest.fixture
def batches(monkeypatch):
    """So small that a few rows fill them, and are shared among threads."""
    monkeypatch.setattr(growth, "_BATCH_PATTERNS", 5)
    monkeypatch.setattr(growth, "_BATCH_OCCURRENCES", 12)
    monkeypatch.setattr(lists, "_LEAST_SHARED_COST", 20)


def selections(rows):
    rows = sorted(rows)
    return (chosen for size in range(1, len(rows) + 1) for chosen in combinations(rows, size))


def windows(log, width, step):
    starts = range(min(log)[0] - width + step, max(log)[0] + 1, step)
    return [[row for row in log if start <= row[0] < start + width] for start in starts]


def episodes_in(window, kind):
    for chosen in selections(window):
        may_cut = [(False, True) if one[0] < other[0] else (False,) for one, other in pairwise(chosen)]
        for cuts in product(*may_cut):
            if (kind == "serial" and not all(cuts)) or (kind == "parallel" and any(cuts)):
                continue
            bounds = [0, *(at + 1 for at, cut in enumerate(cuts) if cut), len(chosen)]
            yield tuple(tuple(sorted(event for _, event in chosen[a:b])) for a, b in pairwise(bounds))


def parts_of(steps):
    events = [(place, event) for place, step in enumerate(steps) for event in step]
    return {as_steps(chosen) for chosen in selections(events)} - {steps}


def as_steps(rows):
    return tuple(tuple(item for _, item in step) for _, step in groupby(rows, lambda row: row[0]))


@given(st.lists(logs, min_size=1, max_size=4), st.integers(1, 3), sizes, limits, limits)
def test_sequences(load, call, batches, sequences, least, max_size, max_gap, max_span):
    def is_within_limits(chosen):
        times = [time for time, _ in chosen]
        gaps_pass = max_gap is None or all(later - time <= max_gap for time, later in pairwise(times))
        return gaps_pass and (max_span is None or times[-1] - times[0] <= max_span) and len(chosen) <= (max_size or 99)

    load("t", "sequence INT, time INT, item VARCHAR", [(n, *row) for n, rows in enumerate(sequences) for row in rows])
    counts = Counter()
    for rows in sequences:
        counts.update({as_steps(chosen) for chosen in selections(set(rows)) if is_within_limits(chosen)})
    got = call("frequent_sequences", "t", min_count=least, max_size=max_size, max_gap=max_gap, max_span=max_span)
    assert sorted(got) == sorted((steps, n, n / len(sequences)) for steps, n in counts.items() if n >= least)


@pytest.mark.parametrize("kind", ["serial", "parallel", "composite"])
@given(logs, st.integers(1, 7), st.integers(1, 3), st.sampled_from([0, 0.1, 0.25]), sizes, st.sampled_from([0, 0.5]))
def test_episodes_and_their_rules(load, call, batches, kind, log, width, step, least, max_size, min_confidence):
    load("t", "time INT, event VARCHAR", log)
    every = windows(log, width, step)
    counts = Counter(episode for window in every for episode in set(episodes_in(window, kind)))
    frequent = [
        (steps, n, n / len(every))
        for steps, n in counts.items()
        if n / len(every) >= least and sum(map(len, steps)) <= (max_size or 99)
    ]
    options = {"kind": kind, "step": step, "min_frequency": least, "max_size": max_size}
    assert sorted(call("frequent_episodes", "t", width, **options)) == sorted(frequent)
    rules = [(part, *row, row[1] / counts[part]) for row in frequent for part in parts_of(row[0])]
    got = call("episode_rules", "t", width, min_confidence=min_confidence, **options)
    assert sorted(got) == sorted(rule for rule in rules if rule[-1] >= min_confidence)


@pytest.mark.parametrize("kind", ["serial", "parallel", "composite"])
def test_mining_agrees_with_counting_where_windows_hold_many_events(load, call, kind):
    draw = random.Random(3)
    load(
        "t", "time INT, event VARCHAR", [(draw.randrange(200), f"e{int(30 * draw.random() ** 2)}") for _ in range(600)]
    )
    found = sorted(call("frequent_episodes", "t", 25, kind=kind, step=2, min_frequency=0.3, max_size=3))
    for steps, *numbers in draw.sample(found, 25):
        episode = written(("()", [("{}", step) for step in steps]))
        assert call("episode_frequency", "t", 25, episode, step=2) == [tuple(numbers)]


def written(node):
    return node if isinstance(node, str) else node[0][0] + ", ".join(map(written, node[1])) + node[0][1]


def times_if_matched(node, rows):
    """Gives the next rows to the node's events, in the order in which they are written."""
    if isinstance(node, str):
        time, event = next(rows)
        return [time] if event == node else None
    parts = [times_if_matched(part, rows) for part in node[1]]
    if None in parts or (node[0] == "()" and any(max(one) >= min(other) for one, other in pairwise(parts))):
        return None
    return [time for part in parts for time in part]


SHARED_TYPES = ("{}", [("()", ["A", "B"]), ("()", ["B", "A"]), "A"])


@pytest.mark.parametrize("fixed", [None, SHARED_TYPES, ("{}", [("()", ["A", "B"]), ("()", ["A", "C"])])], ids=str)
@given(st.lists(st.tuples(st.integers(0, 9), letters), min_size=6, max_size=8), nestings, st.integers(3, 9))
def test_episode_frequency(load, call, fixed, log, nesting, width):
    nesting = fixed or nesting
    load("t", "time INT, event VARCHAR", log)
    names = [letter for letter in written(nesting) if letter.isalpha()]
    matches = [
        (min(rows)[0], max(rows)[0])
        for rows in permutations(log, len(names))
        if [event for _, event in rows] == names and times_if_matched(nesting, iter(rows))
    ]
    starts = range(min(log)[0] - width + 1, max(log)[0] + 1)
    count = sum(any(start <= first and last < start + width for first, last in matches) for start in starts)
    assert call("episode_frequency", "t", width, written(nesting)) == [(count, count / len(starts))]
