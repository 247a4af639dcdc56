import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def homes(con):
    """A table `homes`, and the same as a frame. Its targets are price, sold and grade."""
    random, count = np.random.default_rng(5), 700
    frame = pd.DataFrame(
        {
            "area": random.normal(80, 20, count),
            "year": random.integers(1950, 2020, count).astype(float),
            "city": random.choice(["Bergen", "Oslo", "Tromsø"], count, p=[0.2, 0.5, 0.3]),
            "heat": random.choice(["gas", "wood"], count),
            "w": random.integers(1, 5, count).astype(float),
        }
    )
    worth = (frame.area - 80) / 20 + (frame.year - 1985) / 40 + (frame.city == "Oslo") * frame.area / 100
    frame["price"] = 300 + 50 * worth + random.normal(0, 20, count)
    frame["sold"] = (worth + random.logistic(size=count) > 0.5).astype(int)
    frame["grade"] = np.array(["a", "b", "c"])[np.digitize(worth + random.logistic(size=count), [-0.5, 1])]
    con.from_df(frame).create("homes")
    return frame


@pytest.fixture
def fit(sql):
    """Trains into the table `model`."""

    def train(target, algorithm, more="", rows="homes", features="['area', 'year', 'city', 'heat']"):
        named = f", features := {features}" if rows == "homes" else ""
        sql(f"CREATE OR REPLACE TABLE model AS FROM train(?, '{target}', '{algorithm}' {named} {more})", rows)

    return train


@pytest.fixture
def table(con):
    """The model's coefficients, by term."""
    return lambda: con.sql("FROM coefficients('model')").df().set_index("term")


@pytest.fixture
def predicted(sql):
    """The model's values, or its probabilities."""

    def predict(rows="homes"):
        [(task,)] = sql("SELECT task FROM model")
        column = "prediction" if task == "regression" else "map_values(probabilities)"
        return np.array([row[0] for row in sql(f"SELECT {column} FROM predict('model', ?)", rows)])

    return predict
