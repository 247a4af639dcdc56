from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dbmine.features.neighbours import Neighbours
from dbmine.runtime.errors import Cancelled, InputError
from dbmine.runtime.work import Work


@pytest.fixture
def work():
    work = Work("test", 2, 1 << 30)
    yield work
    work.close()


def twin(cases, queries, k, weights=None):
    sums = np.zeros((len(queries), len(cases)))
    for column in range(cases.shape[1]):
        gaps = np.abs(queries[:, column, None] - cases[:, column])
        if weights is None:
            sums += gaps * gaps
        else:
            sums += weights[column] * np.fmin(gaps, 1) * ~np.isnan(queries[:, column, None])
    order = np.argsort(sums, axis=1, kind="stable")[:, :k]
    nearest = np.take_along_axis(sums, order, 1)
    return order, np.sqrt(nearest) if weights is None else nearest


SHAPES = {
    "normal": lambda random, shape: random.normal(size=shape),
    "ties": lambda random, shape: random.integers(3, size=shape) / 10,
    "sparse": lambda random, shape: 1.0 * (random.random(shape) < 0.01),
    "far from zero": lambda random, shape: 1e9 + random.normal(size=shape),
    "outliers": lambda random, shape: random.normal(size=shape) * 1e40 ** (random.random(shape) < 0.001),
    "tiny": lambda random, shape: random.normal(size=shape) * 1e-120,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("count", "width"), [(0, 50), (3, 2), (3, 50), (200, 0), (1500, 1), (1500, 4), (900, 20), (300, 90)]
)
def test_the_search_matches_its_twin(work, shape, count, width):
    random = np.random.default_rng(count + width)
    cases, queries = SHAPES[shape](random, (count, width)), SHAPES[shape](random, (70, width))
    queries[0] += 1e50
    index = Neighbours(cases, work)
    for k in (1, 7, 60):
        for found, expected in zip(index.nearest(queries, k, work), twin(cases, queries, k), strict=True):
            np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("seed", range(6))
def test_weighted_mixed_columns_with_gaps_match_the_twin(work, seed):
    random = np.random.default_rng(seed)
    rows = np.hstack([random.random((900, seed % 3)), random.integers(5, size=(900, 1 + seed))])
    rows[random.random(rows.shape) < 0.15] = np.nan
    weights = random.integers(4, size=rows.shape[1]) / 3
    found = Neighbours(rows[100:], work, weights).nearest(rows[:100], 9, work)
    for part, expected in zip(found, twin(rows[100:], rows[:100], 9, weights), strict=True):
        np.testing.assert_array_equal(part, expected)


@pytest.mark.parametrize("width", [3, 50])
def test_threads_share_one_index(work, width):
    rows = np.random.default_rng(0).normal(size=(1200, width))
    index = Neighbours(rows, work)
    with ThreadPoolExecutor(3) as pool:
        parts = list(pool.map(lambda part: index.nearest(part, 1, work).cases, np.split(rows, 3)))
    assert np.concatenate(parts).ravel().tolist() == list(range(1200))


def test_infinite_values_are_refused(work):
    with pytest.raises(InputError, match="infinite"):
        Neighbours(np.array([[np.inf]]), work)


def test_a_cancelled_search_gives_no_answer(work):
    index = Neighbours(np.eye(3), work)
    work.cancel()
    with pytest.raises(Cancelled):
        index.nearest(np.eye(3), 1, work)
