"""From a list of links to each node's distinct neighbours."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from dbmine.runtime import Array, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.kernel import kernel

LINKS_A_TASK = 1 << 18
_BUCKET_BITS = 8  # few enough buckets that writing to all of them at once stays in the cache

NO_WEIGHTS = np.empty(0)
"""Stands for weights that are all 1, so that each kernel is compiled once."""


@dataclass(frozen=True)
class Links:
    node_count: int
    sources: Array
    targets: Array
    weights: Array | None


@dataclass(frozen=True)
class Neighbours:
    """Node i's neighbours are `nodes[offsets[i]:offsets[i + 1]]`. Both are unsigned, which Numba indexes fastest."""

    offsets: Array
    nodes: Array
    weights: Array

    def blocks(self, count: int) -> list[tuple[int, int]]:
        """At most `count` ranges of nodes with about equal work, fewer if that would be little."""
        node_count, link_count = len(self.offsets) - 1, len(self.nodes)
        count = min(count, 1 << (link_count // LINKS_A_TASK).bit_length())  # a power of two shares out evenly
        if count <= 1:
            return [(0, node_count)]
        inner = np.searchsorted(self.offsets, np.linspace(0, link_count, count + 1)[1:-1].astype(np.uint64))
        bounds = sorted({0, *inner.tolist(), node_count})
        return list(pairwise(bounds))


def successors(links: Links, work: Work) -> Neighbours:
    return _neighbours(links.sources, links.targets, links, work)


def predecessors(links: Links, work: Work) -> Neighbours:
    return _neighbours(links.targets, links.sources, links, work)


def _neighbours(owners: Array, others: Array, links: Links, work: Work) -> Neighbours:
    """A counting sort in two steps, first into buckets of owners and then inside each, merging repeated links."""
    count, weights = len(owners), NO_WEIGHTS if links.weights is None else links.weights
    work.need(8 * count + 2 * weights.nbytes + 64 * links.node_count)
    owners, others = owners.view(np.uint32), others.view(np.uint32)
    chunks = [slice(start, start + LINKS_A_TASK) for start in range(0, count, LINKS_A_TASK)]
    shift = max(0, links.node_count.bit_length() - (_BUCKET_BITS if len(chunks) > 1 else 0))
    bucket_count = (links.node_count >> shift) + 1

    cursors = np.zeros((len(chunks), bucket_count), np.uint64)
    work.map(lambda index: _count_buckets(owners[chunks[index]], shift, cursors[index]), range(len(chunks)))
    bucket_starts = offsets_of(cursors.sum(axis=0, dtype=np.int64))
    cursors = np.cumsum(cursors, axis=0) - cursors + bucket_starts[:-1].astype(np.uint64)
    bucketed = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty_like(weights)

    def distribute(index: int) -> None:
        chunk = chunks[index]
        _distribute(owners[chunk], others[chunk], weights[chunk], shift, cursors[index], *bucketed)

    work.map(distribute, range(len(chunks)))
    degrees = np.zeros(links.node_count, np.int64)
    lanes = min(work.threads, len(chunks), 4)  # each needs an array over all nodes

    def merge(lane: int) -> None:
        last_place = np.zeros(links.node_count, np.uint32 if count < 2**32 else np.uint64)
        for bucket in range(lane, bucket_count, lanes):
            work.check()
            first, start, end = bucket << shift, bucket_starts[bucket], bucket_starts[bucket + 1]
            own_degrees = degrees[first : first + (1 << shift)]
            places = np.zeros(len(own_degrees) + 1, np.uint64)
            scratch = np.empty(end - start, np.uint32), np.empty_like(weights[start:end])
            _merge_bucket(*bucketed, start, first, own_degrees, places, *scratch, last_place)

    work.map(merge, range(lanes))
    offsets = offsets_of(degrees)
    kept = np.diff(offsets[np.minimum(np.arange(bucket_count + 1) << shift, links.node_count)])
    close_gaps = partial(_close_gaps, starts=bucket_starts.tolist(), lengths=kept.tolist())
    return Neighbours(offsets.view(np.uint64), close_gaps(bucketed[1]), close_gaps(bucketed[2]))


def _close_gaps(values: Array, starts: list[int], lengths: list[int]) -> Array:
    end = 0
    for start, length in zip(starts[:-1], lengths, strict=True):
        values[end : end + length] = values[start : start + length]
        end += length
    return values[:end]


@kernel
def _count_buckets(owners: Array, shift: int, counts: Array) -> None:
    for link in range(len(owners)):
        counts[np.uint64(owners[link] >> shift)] += np.uint64(1)


@kernel
def _distribute(
    owners: Array,
    others: Array,
    weights: Array,
    shift: int,
    cursors: Array,
    to_owners: Array,
    to_others: Array,
    to_weights: Array,
) -> None:
    for link in range(len(owners)):
        bucket = np.uint64(owners[link] >> shift)
        place = cursors[bucket]
        cursors[bucket] = place + np.uint64(1)
        to_owners[place] = owners[link]
        to_others[place] = others[link]
        if len(weights):
            to_weights[place] = weights[link]


@kernel
def _merge_bucket(
    owners: Array,
    others: Array,
    weights: Array,
    start: int,
    first_owner: int,
    degrees: Array,
    places: Array,
    sorted_others: Array,
    sorted_weights: Array,
    last_place: Array,
) -> None:
    """Rewrite a bucket from its start, by owner and without repeats. `last_place` is one past a node's last copy."""
    one, begin, base = np.uint64(1), np.uint64(start), np.uint64(first_owner)
    end = begin + np.uint64(len(sorted_others))
    for link in range(begin, end):
        places[owners[link] - base + one] += one
    for owner in range(len(degrees)):
        places[owner + 1] += places[owner]
    for link in range(begin, end):
        place = places[owners[link] - base]
        places[owners[link] - base] = place + one
        sorted_others[place] = others[link]
        if len(weights):
            sorted_weights[place] = weights[link]
    written, read = begin, np.uint64(0)
    for owner in range(len(degrees)):
        row_start = written
        for link in range(read, places[owner]):
            other = sorted_others[link]
            if last_place[other] <= row_start:
                others[written] = other
                if len(weights):
                    weights[written] = sorted_weights[link]
                written += one
                last_place[other] = written
            elif len(weights):
                weights[last_place[other] - one] += sorted_weights[link]
        read = places[owner]
        degrees[owner] = written - row_start
