import json

import numpy as np
import pyarrow as pa
import pytest


@pytest.fixture
def table(con):
    """Store a matrix as the columns x0, x1, ..., beside any others."""

    def store(name, matrix, **others):
        columns = {f"x{index}": column for index, column in enumerate(np.asarray(matrix).T)}
        con.register("arriving", pa.table({"id": np.arange(len(matrix)), **columns, **others}))
        con.execute(f"CREATE OR REPLACE TABLE {name} AS FROM arriving")

    return store


@pytest.fixture
def train(sql):
    """Train on t, and return the stored shape."""

    def run(algorithm, weight=None, **params):
        call = "train('t', 'y', ?, exclude := ['id'], weight := ?, params := ?)"
        sql(f"CREATE OR REPLACE TABLE m AS FROM {call}", algorithm, weight, json.dumps(params))
        return json.loads(sql("SELECT model FROM m")[0][0])["parts"][0]["shape"]

    return run


@pytest.fixture
def predicted(sql):
    return lambda column="prediction", rows="new": np.array(
        [value for (value,) in sql(f"SELECT {column} FROM predict('m', '{rows}') ORDER BY id")]
    )


@pytest.fixture
def random():
    return np.random.default_rng(7)
