"""Hubs and authorities (Kleinberg, "Authoritative Sources in a Hyperlinked Environment").

The authorities are the limit of a <- A'Aa from all ones. Lanczos' method searches the space that those steps span,
so it finds the same limit, also when two parts of the graph tie, in about the square root of their number.
"""

from functools import partial

import numpy as np
from scipy.linalg import eigh_tridiagonal

from dbmine.links.graph import Block, Links, Neighbours, successors
from dbmine.runtime import Array, InputError, Kept, Work
from dbmine.runtime.kernel import kernel, prefetch, summing_kernel

_BASIS_BYTES = 96 << 20
_BASIS_SIZES = 10, 1000
_MOST_LANES = 4  # each adds into its own array over all nodes
_SAFETY = 3  # the error is an estimate, and the hubs magnify it


def hubs_and_authorities(links: Links, tolerance: float, max_iterations: int, work: Work) -> tuple[Array, Array]:
    count = links.node_count
    if len(links.sources) == 0:
        return np.zeros(count), np.zeros(count)
    step = _Step(successors(links, work), work)
    limit = _leading_vector(step, count, tolerance / _SAFETY, max_iterations, work)
    authorities = np.empty(count)
    step.apply(np.maximum(limit, 0, out=limit), authorities)  # makes a score that must be 0 exactly 0
    return step.hubs / step.hubs.sum(), authorities / authorities.sum()


class _Step:
    """From authorities to hubs and on to new authorities, in one pass over the links."""

    def __init__(self, outgoing: Neighbours, work: Work) -> None:
        self._work = work
        self._ranges = outgoing.ranges(min(work.lanes, _MOST_LANES), work)
        self._blocks = [Kept(partial(outgoing.block, *own)) for own in self._ranges]
        self.hubs = np.empty(len(outgoing.offsets) - 1)

    def apply(self, authorities: Array, result: Array) -> float:
        """Write A'Aa into `result`, and return a'A'Aa."""
        result.fill(0)
        answers = self._work.spread(_step_block, self._blocks, authorities, ahead=1)
        for (first, end), (hubs, sums) in zip(self._ranges, answers, strict=True):
            self.hubs[first:end] = hubs
            result += sums
        return float(np.einsum("n,n", self.hubs, self.hubs))


def _step_block(block: Block, authorities: Array, _work: Work) -> tuple[Array, Array]:
    hubs, sums = np.empty(len(block.offsets) - 1), np.zeros(len(authorities))
    _pull_and_push(block.offsets, block.nodes, block.weights, authorities, hubs, sums)
    return hubs, sums


def _leading_vector(step: _Step, count: int, tolerance: float, max_iterations: int, work: Work) -> Array:
    size = int(np.clip(_BASIS_BYTES // (8 * count), *_BASIS_SIZES))
    work.need(8 * count * (size + 1 + _MOST_LANES))
    basis = np.empty((size + 1, count))
    basis[0] = count**-0.5
    diagonal, beside, sums = np.zeros((3, size + 1))  # the step as a tridiagonal matrix, and each vector's sum
    used, second_value = 0, 0.0
    for done in range(max_iterations):
        work.progress(done, None, "passes")
        if used == 0:
            sums[0] = basis[0].sum()
        diagonal[used] = along = step.apply(basis[used], basis[used + 1])
        behind = beside[used]
        length, residual_l1, residual_sum = _subtract(basis[used + 1], basis[used], along, basis[used - 1], behind)
        used += 1
        values, vectors = eigh_tridiagonal(diagonal[:used], beside[1:used], False, "i", (max(used - 2, 0), used - 1))
        mix = vectors[:, -1] * np.copysign(1, vectors[:, -1] @ sums[:used])
        second_value = max(second_value, values[-2]) if used > 1 else second_value
        gap = values[-1] - second_value if done else 0.0
        # The error is about the residual over the gap to the next eigenvalue. Rounding sets a floor under both.
        settled = abs(mix[-1]) * residual_l1 <= tolerance * gap * (mix @ sums[:used])
        if settled or abs(mix[-1]) * length <= 1e-14 * values[-1]:
            return _mixed(mix, basis)
        if used == size:
            basis[0] = _mixed(mix, basis)
            used = 0
        else:
            basis[used] *= 1 / length
            beside[used], sums[used] = length, residual_sum / length
    raise InputError(f"the scores did not settle in {max_iterations:,} passes. Raise max_iterations or tolerance")


def _mixed(mix: Array, basis: Array) -> Array:
    """A mix of basis vectors, of length 1. Not by BLAS, whose idle threads would spin on the cores that ours need."""
    vector: Array = np.einsum("k,kn->n", mix, basis[: len(mix)])
    vector /= np.einsum("n,n", vector, vector) ** 0.5
    return vector


@kernel
def _pull_and_push(
    offsets: Array, targets: Array, weights: Array, authorities: Array, hubs: Array, sums: Array
) -> None:
    last = np.uint64(len(targets) - 1)
    for node in range(np.uint64(len(hubs))):
        start, stop = offsets[node], offsets[node + np.uint64(1)]
        hub = 0.0
        if len(weights):
            for link in range(start, stop):
                hub += authorities[targets[link]] * weights[link]
            for link in range(start, stop):
                sums[targets[link]] += hub * weights[link]
        else:
            for link in range(start, stop):
                ahead = targets[min(link + np.uint64(48), last)]
                prefetch(authorities, ahead)
                prefetch(sums, ahead)
                hub += authorities[targets[link]]
            for link in range(start, stop):
                sums[targets[link]] += hub
        hubs[node] = hub


@summing_kernel
def _subtract(vector: Array, last: Array, along: float, before: Array, behind: float) -> tuple[float, float, float]:
    """Take the last two basis vectors out of `vector`. Returns what is left's L2 norm, L1 norm and sum."""
    squares = absolute = total = 0.0
    for node in range(len(vector)):
        value = vector[node] - along * last[node] - (behind * before[node] if behind else 0.0)
        vector[node] = value
        squares += value * value
        absolute += abs(value)
        total += value
    return squares**0.5, absolute, total
