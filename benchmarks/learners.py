"""`train` from table to table, beside scikit-learn on arrays that are already scaled: python benchmarks/learners.py

With `large`, dbmine alone on a million rows.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
import pyarrow as pa
from harness import best_seconds, print_table
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC, LinearSVC

import dbmine

COLUMNS, NEW_ROWS = 20, 10_000


def load(con, count):
    """The tables t and new, and the same as arrays."""
    random = np.random.default_rng(0)
    x = random.normal(size=(count + NEW_ROWS, COLUMNS))
    y = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + x[:, 3] + random.normal(size=len(x)) / 2 > 0
    con.register("made", pa.table({**{f"x{at}": column for at, column in enumerate(x.T)}, "y": y}))
    con.execute(f"CREATE OR REPLACE TABLE t AS FROM made LIMIT {count}")
    con.execute(f"CREATE OR REPLACE TABLE new AS FROM made OFFSET {count}")
    return x[:count], y[:count], x[count:], y[count:]


def rbf_network(x, y):
    centres = KMeans(400, init="random", n_init=1, max_iter=10, random_state=0).fit(x[:16_000]).cluster_centers_
    return make_pipeline(FunctionTransformer(partial(rbf_kernel, Y=centres, gamma=0.02)), RidgeClassifier()).fit(x, y)


def perceptron(x, y):
    settings = {"alpha": 0.01, "batch_size": 512, "learning_rate_init": 0.002, "early_stopping": True}
    return MLPClassifier((64, 32), random_state=0, **settings).fit(x.astype(np.float32), y)


def tuned_neighbours(x, y):
    counts = {"n_neighbors": [1, 2, 3, 5, 7, 10, 15, 20, 30, 45, 70, 100]}
    held_out = ShuffleSplit(1, test_size=2000, random_state=0)
    return GridSearchCV(KNeighborsClassifier(), counts, cv=held_out, scoring="neg_brier_score").fit(x, y)


PEERS = [
    ("svm", None, 4000, "calibrated SVC", CalibratedClassifierCV(SVC(), cv=3, ensemble=False).fit),
    ("svm", None, 50_000, "Nystroem, LinearSVC", make_pipeline(Nystroem(n_components=500), LinearSVC()).fit),
    ("mlp", None, 100_000, "MLPClassifier", perceptron),
    ("rbf", None, 100_000, "KMeans, RidgeClassifier", rbf_network),
    ("knn", None, 100_000, "grid search for k", tuned_neighbours),
    ("knn", {"n_neighbors": 20}, 100_000, "KNeighborsClassifier", KNeighborsClassifier(20).fit),
]


def train(con, algorithm, params=None):
    con.execute("CREATE OR REPLACE TABLE m AS FROM train('t', 'y', ?, params := ?)", [algorithm, params])


def scored(con):
    """Seconds to score the new rows, and the accuracy."""
    start = time.perf_counter()
    [(accuracy,)] = con.execute("SELECT avg((prediction = y)::INT) FROM predict('m', 'new')").fetchall()
    return f"{time.perf_counter() - start:.2f}", f"{accuracy:.3f}"


def beside_peers(con):
    for algorithm, params, count, name, fit in PEERS:
        x, y, new, truth = load(con, count)
        own, theirs = [], []
        for _ in range(2):
            own.append(best_seconds(partial(train, con, algorithm, params), 1))
            start = time.perf_counter()
            peer = fit(x, y)
            theirs.append(time.perf_counter() - start)
        start = time.perf_counter()
        accuracy = (peer.predict(new) == truth).mean()
        figures = [f"{min(theirs):.2f}", f"{time.perf_counter() - start:.2f}", f"{accuracy:.3f}"]
        yield [algorithm + ", k given" * bool(params), f"{count:,}", f"{min(own):.2f}", *scored(con), name, *figures]


def large(con):
    for algorithm in "svm", "rbf", "mlp", "rules", "knn":
        load(con, 1000)
        train(con, algorithm)
        load(con, 1_000_000)
        seconds = best_seconds(partial(train, con, algorithm), 1)
        [(size,)] = con.execute("SELECT strlen(model) FROM m").fetchall()
        yield [algorithm, f"{seconds:.1f}", *scored(con), f"{size / 1e6:.2f}"]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    measures = ["Train s", "Predict s", "Accuracy"]
    if sys.argv[1:] == ["large"]:
        print_table(["Algorithm", *measures, "Model MB"], large(dbmine.connect()))
    else:
        print_table(["Algorithm", "Rows", *measures, "scikit-learn", *measures], beside_peers(dbmine.connect()))
