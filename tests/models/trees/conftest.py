import json

import numpy as np
import pyarrow as pa
import pytest


@pytest.fixture
def table(con):
    """Stores columns as the table `t`, with NULL for NaN."""

    def store(name="t", **columns):
        arrays = {key: pa.array(values, from_pandas=True) for key, values in columns.items()}
        con.execute(f"DROP TABLE IF EXISTS {name}")
        con.from_arrow(pa.table(arrays)).create(name)

    return store


@pytest.fixture
def fit(sql):
    """Trains on `t` to predict `y`, into the table `model`, and returns the stored shape."""

    def train(algorithm, more="", rows="t", **params):
        call = f"train(?, 'y', '{algorithm}', params := ?{more})"
        sql(f"CREATE OR REPLACE TABLE model AS FROM {call}", rows, json.dumps(params))
        return json.loads(sql("SELECT model FROM model")[0][0])["parts"][0]["shape"]

    return train


@pytest.fixture
def scored(sql):
    def score(column="prediction", rows="t"):
        return np.array([value for (value,) in sql(f"SELECT {column} FROM predict('model', ?)", rows)])

    return score


@pytest.fixture
def tennis(sql):
    """The weather table of Quinlan's "Induction of Decision Trees", with its numbers as in C4.5."""
    sql("""CREATE TABLE t AS FROM (VALUES
        ('sunny', 85, 85, false, 'no'), ('sunny', 80, 90, true, 'no'), ('overcast', 83, 86, false, 'yes'),
        ('rain', 70, 96, false, 'yes'), ('rain', 68, 80, false, 'yes'), ('rain', 65, 70, true, 'no'),
        ('overcast', 64, 65, true, 'yes'), ('sunny', 72, 95, false, 'no'), ('sunny', 69, 70, false, 'yes'),
        ('rain', 75, 80, false, 'yes'), ('sunny', 75, 70, true, 'yes'), ('overcast', 72, 90, true, 'yes'),
        ('overcast', 81, 75, false, 'yes'), ('rain', 71, 91, true, 'no')) v(outlook, heat, humidity, windy, y)""")
