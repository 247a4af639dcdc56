"""The episode functions on 10M timestamped events of 200 types, from table to table. Arguments pick CALLS by number."""

import sys
from functools import partial

import numpy as np
import pyarrow as pa
from harness import best_seconds, print_table

import dbmine

EVENTS = 10_000_000
CALLS = [
    "frequent_episodes('log', INTERVAL 60 SECOND)",
    "frequent_episodes('log', INTERVAL 60 SECOND, kind := 'parallel')",
    "frequent_episodes('log', INTERVAL 60 SECOND, kind := 'composite')",
    "episode_rules('log', INTERVAL 60 SECOND, min_confidence := 0.2)",
    "episode_frequency('log', INTERVAL 5 MINUTE, '(e1, {e2, e3}, {(e4, e5), (e6, e7)})')",
]


def alarm_log(seed=0):
    """An event every three seconds for about a year, with a long tail of types. A third set off a follower."""
    random = np.random.default_rng(seed)
    weights = 1 / (np.arange(200) + 5)
    events = random.choice(200, EVENTS * 3 // 4, p=weights / weights.sum())
    times = random.integers(3 * EVENTS, size=len(events))
    causes = random.integers(len(events), size=EVENTS // 4)
    times = np.concatenate([times, times[causes] + random.integers(1, 20, len(causes))])
    return pa.table({"second": times, "type": np.concatenate([events, random.permutation(200)[events[causes]]])})


def measure(con, call):
    seconds = best_seconds(partial(con.execute, f"CREATE OR REPLACE TABLE ours AS FROM {call}"), 1)
    return f"`{call}`", f"{con.table('ours').shape[0]:,}", f"{seconds:.1f}"


if __name__ == "__main__":
    con = dbmine.connect()
    con.register("made", alarm_log())
    con.execute(
        "CREATE TABLE log AS SELECT TIMESTAMP '2024-01-01' + to_seconds(second) AS time, 'e' || type AS event FROM made"
    )
    for call in CALLS:  # loads the kernels
        con.execute("FROM " + call.replace("'log'", "'(FROM log LIMIT 40000)'"))
    chosen = [CALLS[int(number)] for number in sys.argv[1:]] or CALLS
    print_table(["Call", "Rows", "Seconds"], (measure(con, call) for call in chosen))
