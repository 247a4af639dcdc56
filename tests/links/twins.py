"""Slow, obvious link analysis on a dense matrix, and the graphs to compare it on."""

import numpy as np
import pyarrow as pa
from hypothesis import strategies as st

nodes = st.integers(0, 7)
links = st.lists(st.tuples(nodes, nodes, st.sampled_from([0.0, 0.5, 1.0, 3.0])), min_size=1, max_size=20)


def load(con, rows):
    con.register("links", pa.table(list(zip(*rows, strict=True)), ["source", "target", "weight"]))


def matrix(rows, weighted=False, more_nodes=()):
    names = sorted({node for row in rows for node in row[:2]} | set(more_nodes))
    dense = np.zeros((len(names), len(names)))
    for source, target, weight in rows:
        cell = names.index(source), names.index(target)
        dense[cell] = dense[cell] + weight if weighted else 1
    return names, dense


def pagerank(dense, tax, teleport=None):
    teleport = np.ones(len(dense)) if teleport is None else np.array(teleport, float)
    teleport /= teleport.sum()
    moves = np.array([row / row.sum() if row.any() else teleport for row in dense])
    return np.linalg.solve(np.eye(len(dense)) - (1 - tax) * moves.T, tax * teleport)


def hits(dense):
    """Squaring the step 30 times takes a billion steps from all ones."""
    steps = dense.T @ dense
    for _ in range(30):
        steps = steps @ steps
        steps /= steps.max()
    authorities = steps.sum(axis=1)
    hubs = dense @ authorities
    return hubs / hubs.sum(), authorities / authorities.sum()


def traps(dense):
    """The dead ends, and the spider traps as sets."""
    count = len(dense)
    reaches = np.linalg.matrix_power(np.eye(count) + (dense > 0), count) > 0
    groups = {frozenset(np.flatnonzero(reaches[node]).tolist()) for node in range(count) if dense[node].any()}
    closed = {group for group in groups if len(group) < count and reaches[np.ix_([*group], [*group])].all()}
    return {node for node in range(count) if not dense[node].any()}, closed


def distance(found, expected):
    return np.abs(np.array(found) - expected).sum()
