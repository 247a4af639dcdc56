"""Trees beside LightGBM and scikit-learn.

python benchmarks/trees.py [tree] [boosting] [forest] [--rows N] [--threads N]
"""

import argparse
import os
import time

import lightgbm
import numpy as np
import pyarrow as pa
from harness import print_table
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import dbmine

FEATURES = [f"x{index}" for index in range(20)]


def make_table(con, name, rows, seed):
    """Normal features, of which eight decide the class, with products, a wave and noise."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(len(FEATURES), rows))
    signal = x[0] + x[1] * x[2] + np.sin(2 * x[3]) + 0.5 * (np.abs(x[4]) - 0.8) + 0.4 * (x[5] - x[6]) + 0.5 * (x[7] > 1)
    labels = (signal + 0.5 * random.normal(size=rows) > 0).astype(np.int32)
    con.from_arrow(pa.table({**dict(zip(FEATURES, x, strict=True)), "y": labels})).create(name)


def arrays(con, table):
    columns = con.execute(f"FROM {table}").fetchnumpy()
    return np.column_stack([columns[name] for name in FEATURES]), columns["y"]


class Ours:
    def __init__(self, con, algorithm, params="NULL"):
        self.con, self.call = con, f"train('t', 'y', '{algorithm}', params := {params})"

    def train(self):
        self.con.execute(f"CREATE OR REPLACE TABLE model AS FROM {self.call}")

    def score(self):
        self.con.execute("CREATE OR REPLACE TABLE scored AS SELECT y, prediction, score FROM predict('model', 't')")

    def accuracy(self):
        return self.con.execute("SELECT avg((prediction = y)::INT) FROM predict('model', 'unseen')").fetchall()[0][0]


class Peer:
    """`fit` takes arrays, and returns a function from features to the probability of class 1."""

    def __init__(self, con, fit, ready=None):
        self.con, self.fit, self.ready = con, fit, ready

    def train(self):
        self.x, self.y = self.ready or arrays(self.con, "t")
        self.predict = self.fit(self.x, self.y)

    def score(self):
        scores = self.predict(self.x)
        scored = pa.table({"y": self.y, "prediction": (scores > 0.5).astype(np.int32), "score": scores})
        self.con.execute("DROP TABLE IF EXISTS scored")
        self.con.from_arrow(scored).create("scored")

    def accuracy(self):
        x, y = arrays(self.con, "unseen")
        return np.mean((self.predict(x) > 0.5) == y)


def with_lightgbm(rounds, **settings):
    def fit(x, y):
        booster = lightgbm.train({"objective": "binary", "verbosity": -1, **settings}, lightgbm.Dataset(x, y), rounds)
        return lambda rows: booster.predict(rows, num_threads=settings["num_threads"])

    return fit


def with_scikit_learn(estimator):
    def fit(x, y):
        estimator.fit(x, y)
        return lambda rows: estimator.predict_proba(rows)[:, 1]

    return fit


def race(title, entrants):
    """The entrants take turns, each as often as its second entry says, and keep their best run."""
    best, accuracy = {}, {}
    for turn in range(max(turns for _, turns in entrants.values())):
        for name, (entrant, turns) in entrants.items():
            if turn < turns:
                start, used = time.perf_counter(), time.process_time()
                entrant.train()
                middle = time.perf_counter()
                entrant.score()
                run = time.perf_counter() - start, middle - start, time.process_time() - used
                best[name], accuracy[name] = min(best.get(name, run), run), entrant.accuracy()
    print_table(
        [title, "Train", "Score", "Both", "CPU", "Accuracy on unseen rows"],
        [
            (name, *(f"{each:.2f} s" for each in (train, both - train, both, cpu)), f"{accuracy[name]:.4f}")
            for name, (both, train, cpu) in best.items()
        ],
    )


def tree(con, rows, threads):
    one_tree = with_lightgbm(1, max_depth=10, num_leaves=1024, learning_rate=1.0, num_threads=threads)
    entrants = {
        "dbmine 'cart'": (Ours(con, "cart", "{max_depth: 10}"), 4),
        "LightGBM": (Peer(con, one_tree), 4),
        "scikit-learn": (Peer(con, with_scikit_learn(DecisionTreeClassifier(max_depth=10))), 1),
    }
    race(f"One tree of depth 10, {rows:,} rows", entrants)


def boosting(con, rows, threads):
    entrants = {
        "dbmine 'boosting'": (Ours(con, "boosting", "{n_estimators: 100}"), 2),
        "LightGBM on ready arrays": (Peer(con, with_lightgbm(100, num_threads=threads), arrays(con, "t")), 2),
    }
    race(f"100 rounds of 31 leaves, {rows:,} rows", entrants)


def forest(con, rows, threads):
    peer = RandomForestClassifier(100, min_samples_leaf=10, n_jobs=threads, random_state=0)
    entrants = {
        "dbmine 'forest'": (Ours(con, "forest", "{min_samples_leaf: 10, max_features: 4}"), 2),
        "scikit-learn": (Peer(con, with_scikit_learn(peer)), 1),
    }
    race(f"A forest of 100 trees, {rows:,} rows", entrants)


def main():
    jobs = {"tree": (tree, 1_000_000), "boosting": (boosting, 1_000_000), "forest": (forest, 100_000)}
    parser = argparse.ArgumentParser()
    parser.add_argument("jobs", nargs="*", help=", ".join(jobs))
    parser.add_argument("--rows", type=int)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    given = parser.parse_args()
    for job, rows in (jobs[name] for name in given.jobs or jobs):
        with dbmine.connect() as con:
            con.execute(f"SET threads = {given.threads}")
            make_table(con, "t", given.rows or rows, 0)
            make_table(con, "unseen", 200_000, 1)
            job(con, given.rows or rows, given.threads)


if __name__ == "__main__":
    main()
