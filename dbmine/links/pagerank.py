"""PageRank with taxation (Page, Brin, Motwani and Winograd, "The PageRank Citation Ranking")."""

from functools import partial

import numpy as np

from dbmine.links.extrapolation import STEPS, extrapolate
from dbmine.links.graph import LINKS_A_TASK, Links, predecessors
from dbmine.runtime import Array, InputError, Work
from dbmine.runtime.kernel import kernel

# Fixed, so that the scores do not depend on the number of threads.
_BLOCKS = 16


class Surfer:
    """A graph made ready for PageRank, with any teleport set.

    A large graph is swept in place, block by block (Gauss-Seidel), which takes about half the passes. A small one is
    updated all at once, so that nodes in like positions tie exactly.
    """

    def __init__(self, links: Links, tax: float, work: Work) -> None:
        self._tax = tax
        self._work = work
        self._count = count = links.node_count
        self._incoming = incoming = predecessors(links, work)
        self._blocks = incoming.blocks(_BLOCKS)
        outflow = np.zeros(count)
        _add_outflow(incoming.nodes, incoming.weights, outflow)
        if len(incoming.weights):
            incoming.weights[:] /= outflow[incoming.nodes]
            outflow = np.sign(outflow)
        self._dead_ends = np.flatnonzero(outflow == 0)
        self._share_a_link = np.divide(1, outflow, out=outflow, where=outflow > 0)
        self._in_place = tax > 0 and len(incoming.nodes) >= LINKS_A_TASK
        if self._in_place:
            work.map(lambda block: _point_inside(incoming.offsets, incoming.nodes, *block, count), self._blocks)

    def scores(self, teleport: Array | None, tolerance: float, max_iterations: int) -> Array:
        tax, count, incoming = self._tax, self._count, self._incoming
        scores = np.full(count, 1 / count) if teleport is None else teleport.copy()
        shares = np.full(1, 1 / count) if teleport is None else teleport
        sent = np.empty(2 * count)  # what each node sends along a link: as of the last pass, then as of now
        steps = np.empty((STEPS, count), np.float32)
        # Without tax, staying put half the time damps cycles and leaves the limit as it is.
        staying, extrapolating = (0.0, True) if tax else (0.5, False)
        changes: list[float] = []

        def restart() -> tuple[float, float]:
            np.multiply(scores, self._share_a_link, out=sent[count:])
            return float(scores.sum()), float(scores[self._dead_ends].sum())

        def sweep(block: tuple[int, int], step: Array, teleported: float) -> tuple[float, float, float]:
            arrays = incoming.offsets, incoming.nodes, incoming.weights, self._share_a_link, shares, scores, sent, step
            return _sweep(*arrays, *block, 1 - tax, teleported, staying)

        total, dead = restart()
        for done in range(max_iterations):
            self._work.progress(done, None, "passes")
            sent[:count] = sent[count:]
            one_pass = partial(sweep, step=steps[done % STEPS], teleported=tax * total + (1 - tax) * dead)
            change, total, dead = map(sum, zip(*self._work.map(one_pass, self._blocks), strict=True))
            changes.append(change / total)
            if _error(changes, tax) <= tolerance:
                return scores / total
            if extrapolating and len(changes) % STEPS == 0:
                # Plain passes always converge, so go back to them if a jump has not paid.
                extrapolating = len(changes) == STEPS or changes[-1] < changes[-1 - STEPS] * (1 - tax) ** (STEPS / 2)
                if extrapolating:
                    extrapolate(scores, steps, self._blocks, self._work)
                    total, dead = restart()
        raise InputError(
            f"the scores did not settle in {max_iterations:,} passes. Raise max_iterations, tolerance or tax"
        )


def _error(changes: list[float], tax: float) -> float:
    """A bound on the L1 distance from the true vector. Without tax there is none, so estimate it from the trend."""
    if tax or changes[-1] < 1e-15:
        return changes[-1] / tax if tax else 0
    span = len(changes) // 4
    shrinking = 1 - (changes[-1] / changes[-1 - span]) ** (1 / span) if span >= 4 else 0
    return float(10 * changes[-1] / shrinking) if shrinking > 0 else np.inf


@kernel
def _add_outflow(sources: Array, weights: Array, outflow: Array) -> None:
    for link in range(len(sources)):
        outflow[sources[link]] += weights[link] if len(weights) else 1.0


@kernel
def _point_inside(offsets: Array, sources: Array, first: int, end: int, count: int) -> None:
    """Make links that start in their own block read the second half of `sent`."""
    for link in range(offsets[first], offsets[end]):
        sources[link] += count if first <= sources[link] < end else 0


@kernel
def _sweep(
    offsets: Array,
    sources: Array,
    weights: Array,
    share_a_link: Array,
    teleport: Array,
    scores: Array,
    sent: Array,
    step: Array,
    first: int,
    end: int,
    followed: float,
    teleported: float,
    staying: float,
) -> tuple[float, float, float]:
    """Update a block's scores. Returns their L1 change, their sum, and the sum over dead ends."""
    change = total = dead = 0.0
    count = np.uint64(len(scores))
    for node in range(np.uint64(first), np.uint64(end)):
        received = 0.0
        if len(weights):
            for link in range(offsets[node], offsets[node + np.uint64(1)]):
                received += sent[sources[link]] * weights[link]
        else:
            for link in range(offsets[node], offsets[node + np.uint64(1)]):
                received += sent[sources[link]]
        score = followed * received + teleported * (teleport[node] if len(teleport) > 1 else teleport[0])
        score += staying * (scores[node] - score)
        change += abs(score - scores[node])
        total += score
        dead += score * (share_a_link[node] == 0)
        step[node] = score - scores[node]
        scores[node] = score
        sent[count + node] = score * share_a_link[node]
    return change, total, dead
