import numpy as np
import pyarrow as pa
import pytest

import dbmine


@pytest.fixture(scope="module")
def shared_con():
    with dbmine.connect() as connection:
        yield connection


@pytest.fixture
def con(shared_con):
    """Connecting takes longer than most of these tests."""
    yield shared_con
    shared_con.execute("DROP TABLE IF EXISTS t; DROP TABLE IF EXISTS model; RESET threads")


@pytest.fixture
def load(con):
    """Make the table `t` of points in the columns x0, x1, ..., with an `id` and any other columns."""

    def make(points, **others):
        columns = {f"x{index}": column for index, column in enumerate(np.asarray(points, float).T)}
        table = pa.table({"id": np.arange(len(points)), **columns, **others})
        con.from_arrow(table).query("given", "CREATE OR REPLACE TABLE t AS FROM given")

    return make


@pytest.fixture
def labels(sql):
    """The clusters of `t`, in the order of its ids, with -1 for noise."""

    def run(arguments, *parameters):
        call = f"cluster('t', {arguments}, exclude := ['id'])"
        return np.array(sql(f"SELECT coalesce(cluster, -1) FROM {call} ORDER BY id", *parameters))[:, 0]

    return run


@pytest.fixture
def blobs(load):
    """Load well-separated round groups of these sizes, one after the other. Returns each row's group."""

    def make(*sizes):
        truth = np.arange(len(sizes)).repeat(sizes)
        angles = truth[:, None] * 2 * np.pi / len(sizes) + [0.5, 0.5 + np.pi / 2]
        load(8 * len(sizes) * np.sin(angles) + np.random.default_rng(0).normal(size=angles.shape))
        return truth

    return make
