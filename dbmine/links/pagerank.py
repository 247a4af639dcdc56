"""PageRank with taxation (Page, Brin, Motwani and Winograd, "The PageRank Citation Ranking")."""

from functools import partial

import numpy as np

from dbmine.links.extrapolation import STEPS, extrapolate
from dbmine.links.graph import LINKS_A_TASK, Block, Links, predecessors
from dbmine.runtime import Array, InputError, Kept, Work
from dbmine.runtime.disk import blocks, is_on_disk
from dbmine.runtime.kernel import kernel, summing_kernel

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
        incoming = predecessors(links, work)
        self._ranges = incoming.ranges(_BLOCKS, work)
        work.need(80 * count)
        outflow = np.zeros(count)
        for block in blocks(len(incoming.nodes)):
            work.check()
            _add_outflow(incoming.nodes[block], incoming.weights[block], outflow)
        for block in blocks(len(incoming.weights)):
            incoming.weights[block] = incoming.weights[block] / outflow[incoming.nodes[block]]
        outflow = np.sign(outflow) if len(incoming.weights) else outflow
        self._share_a_link = np.divide(1, outflow, out=outflow, where=outflow > 0)
        self._in_place = tax > 0 and len(incoming.nodes) >= LINKS_A_TASK
        self._incoming = incoming

    def scores(self, teleport: Array | None, tolerance: float, max_iterations: int) -> Array:
        tax, count, work = self._tax, self._count, self._work
        scores = np.full(count, 1 / count) if teleport is None else teleport.copy()
        sent = np.empty(count)  # along each link of a node
        steps = np.empty((STEPS, count), np.float32)
        # Without tax, staying put half the time damps cycles and leaves the limit as it is.
        staying, extrapolating = (0.0, True) if tax else (0.5, False)
        changes: list[float] = []

        def load(first: int, end: int) -> tuple[Block, Array, Array]:
            shares = np.full(1, 1 / count) if teleport is None else teleport[first:end]
            return (
                self._incoming.block(first, end),
                shares,
                self._share_a_link[first : end if self._in_place else first],
            )

        def restart() -> tuple[float, float]:
            np.multiply(scores, self._share_a_link, out=sent)
            return float(scores.sum()), float(scores[self._share_a_link == 0].sum())

        def absorb(step: Array, swept: tuple[tuple[int, int], Array]) -> tuple[float, float, float]:
            own = slice(*swept[0])
            return _absorb(swept[1], staying, self._share_a_link[own], scores[own], sent[own], step[own])

        waits = is_on_disk(self._incoming.nodes)
        parts = [Kept(partial(load, *own)) if waits else Kept.of(load(*own)) for own in self._ranges]
        total, dead = restart()
        for done in range(max_iterations):
            work.progress(done, None, "passes")
            swept = work.spread(_sweep_block, parts, (sent, 1 - tax, tax * total + (1 - tax) * dead))
            sums = work.map(partial(absorb, steps[done % STEPS]), list(zip(self._ranges, swept, strict=True)))
            change, total, dead = map(sum, zip(*sums, strict=True))
            changes.append(change / total)
            if _error(changes, tax) <= tolerance:
                return scores / total
            if extrapolating and len(changes) % STEPS == 0:
                # Plain passes always converge, so go back to them if a jump has not paid.
                extrapolating = len(changes) == STEPS or changes[-1] < changes[-1 - STEPS] * (1 - tax) ** (STEPS / 2)
                if extrapolating:
                    extrapolate(scores, steps, self._ranges, work)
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


def _sweep_block(part: tuple[Block, Array, Array], state: tuple[Array, float, float], _work: Work) -> Array:
    block, teleport, share_a_link = part
    return _sweep(block.first, block.offsets, block.nodes, block.weights, teleport, share_a_link, *state)


@kernel
def _sweep(
    first: int,
    offsets: Array,
    sources: Array,
    weights: Array,
    teleport: Array,
    share_a_link: Array,
    sent: Array,
    followed: float,
    teleported: float,
) -> Array:
    """A block's next scores. Given its `share_a_link`, a link inside it already carries its source's new score."""
    scores, base, outside = np.empty(len(offsets) - 1), np.uint64(first), np.uint64(len(share_a_link))
    more_sent = np.zeros(len(share_a_link) + 1)  # the last stays 0, for every link from outside
    for node in range(np.uint64(len(scores))):
        received = 0.0
        if len(weights):
            for link in range(offsets[node], offsets[node + np.uint64(1)]):
                received += (sent[sources[link]] + more_sent[min(sources[link] - base, outside)]) * weights[link]
        else:
            for link in range(offsets[node], offsets[node + np.uint64(1)]):
                received += sent[sources[link]] + more_sent[min(sources[link] - base, outside)]
        scores[node] = score = followed * received + teleported * (teleport[node] if len(teleport) > 1 else teleport[0])
        if outside:
            more_sent[node] = score * share_a_link[node] - sent[base + node]
    return scores


@summing_kernel
def _absorb(
    swept: Array, staying: float, share_a_link: Array, scores: Array, sent: Array, step: Array
) -> tuple[float, float, float]:
    """Take over a block's next scores. Returns their L1 change, their sum, and the sum over dead ends."""
    change = total = dead = 0.0
    for node in range(len(scores)):
        score = staying * scores[node] + (1 - staying) * swept[node]
        change += abs(score - scores[node])
        total += score
        dead += score if share_a_link[node] == 0 else 0.0
        step[node] = score - scores[node]
        scores[node] = score
        sent[node] = score * share_a_link[node]
    return change, total, dead
