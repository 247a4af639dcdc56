"""Sums of terms on a million rows: dbmine from table to table, and libraries on ready arrays.

python benchmarks/linear.py [train | others | predict]
"""

import sys
import time
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import statsmodels.api as sm
from harness import best_seconds, print_table
from scipy.sparse import csr_array, hstack
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB

import dbmine

ROWS = 1_000_000
LEVELS = (10, 50, 200, 1000)

random = np.random.default_rng(0)
numbers = (random.normal(size=(ROWS, 20)) + random.normal(size=(ROWS, 1))) / np.sqrt(2)
codes = [(random.random(ROWS) ** 2 * count).astype(np.int32) for count in LEVELS]
signal = numbers[:, :16] @ random.normal(0, 0.3, 16) + np.abs(numbers[:, 0]) - 0.8
signal += sum(random.normal(0, 0.3, count)[own] for count, own in zip(LEVELS, codes, strict=True))
targets = {"amount": signal + random.normal(size=ROWS), "won": signal + random.logistic(size=ROWS) > 0}

con = dbmine.connect()
columns = {f"x{at}": numbers[:, at] for at in range(20)}
con.from_arrow(pa.table(columns | targets)).create("numbers")
levels = {f"x{16 + at}": pa.array([f"level {n}" for n in range(1000)]).take(own) for at, own in enumerate(codes)}
con.from_arrow(pa.table(columns | levels | targets)).create("levels")


def train(table: str, target: str, algorithm: str, params: str = "NULL") -> None:
    call = f"train('{table}', '{target}', '{algorithm}', features := {list(columns)}, params := {params})"
    con.execute(f"CREATE OR REPLACE TABLE model AS FROM {call}")


def in_turns(*jobs: Callable[[], object]) -> list[float]:
    """The best of three, or of as many as fit in five seconds."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(3):
        for job, own in zip(jobs, times, strict=True):
            if sum(own) < 5:
                own.append(best_seconds(job, 1))
                time.sleep(0.1)  # lets a library's idle threads stop spinning
    return [min(own) for own in times]


def training() -> Iterator[list[str]]:
    with_ones = sm.add_constant(numbers)
    one_hot = [csr_array((np.ones(ROWS), own, np.arange(ROWS + 1))) for own in codes]
    sparse = hstack([csr_array(numbers[:, :16]), *one_hot], format="csr")
    amount, won, gaussian = targets["amount"], targets["won"], "{'numbers': 'gaussian'}"
    cases = [
        (("numbers", "amount", "linear"), LinearRegression(), lambda: sm.OLS(amount, with_ones).fit().bse),
        (("numbers", "won", "logistic"), LogisticRegression(), lambda: sm.Logit(won, with_ones).fit(disp=0).bse),
        (("numbers", "won", "lda"), LinearDiscriminantAnalysis(solver="lsqr"), None),
        (("numbers", "won", "qda"), QuadraticDiscriminantAnalysis(), None),
        (("numbers", "won", "naive_bayes", gaussian), GaussianNB(), None),
        (("levels", "amount", "linear"), LinearRegression(), None),
        (("levels", "won", "logistic"), LogisticRegression(max_iter=1000), None),
    ]
    for call, learner, with_errors in cases:
        design, target = numbers if call[0] == "numbers" else sparse, targets[call[1]]
        jobs = [lambda call=call: train(*call), lambda own=(learner, design, target): own[0].fit(*own[1:])]
        ours, *theirs = in_turns(*jobs, *filter(None, [with_errors]))
        times = [f"{seconds:.2f} s" for seconds in (ours, *theirs)]
        yield [f"`{call[2]}`", call[0], *[*times, ""][:3], f"{min(theirs) / ours:.1f}x"]


def others() -> Iterator[list[str]]:
    for algorithm in "gam", "mars":
        yield [
            f"`{algorithm}`",
            *(f"{best_seconds(lambda own=(y, algorithm): train('numbers', *own), 1):.1f} s" for y in targets),
        ]


def scoring() -> Iterator[list[str]]:
    for table, target, algorithm in [
        ("numbers", "amount", "linear"),
        ("numbers", "won", "logistic"),
        ("levels", "won", "logistic"),
        ("numbers", "won", "naive_bayes"),
        ("numbers", "won", "qda"),
        ("numbers", "amount", "gam"),
        ("numbers", "amount", "mars"),
    ]:
        train(f"(FROM {table} LIMIT 50000)", target, algorithm)
        query = f"SELECT sum(prediction::DOUBLE) FROM predict('model', '{table}')"
        seconds = best_seconds(lambda query=query: con.execute(query).fetchall())
        yield [f"`{algorithm}`", table, f"{ROWS / seconds / 1e6:.1f} million"]


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["train", "others", "predict"]
    if "train" in wanted:
        print_table(["Algorithm", "Table", "dbmine", "scikit-learn", "statsmodels", "Speed-up"], training())
    if "others" in wanted:
        print_table(["Algorithm", "A number", "Two classes"], others())
    if "predict" in wanted:
        print_table(["Algorithm", "Table", "Rows scored a second"], scoring())
