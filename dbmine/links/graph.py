"""From a list of links to each node's distinct neighbours."""

from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from typing import Any

import numpy as np

from dbmine.runtime import Array, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.disk import DiskArray, blocks, is_on_disk
from dbmine.runtime.kernel import kernel

LINKS_A_TASK = 1 << 18
_BYTES_A_LOADED_LINK = 160  # leaves room for the copies that sorting makes, and for the scores
_MOST_LANES = 4  # each needs an array over all nodes
_BUCKET_BITS = 8  # few enough buckets that writing to all of them at once stays in the cache

NO_WEIGHTS = np.empty(0)
"""Stands for weights that are all 1, so that each kernel is compiled once."""


@dataclass(frozen=True)
class Links:
    """The columns are NumPy arrays, or else all `DiskArray`s."""

    node_count: int
    sources: Any
    targets: Any
    weights: Any


@dataclass(frozen=True)
class Block:
    """The neighbours of the nodes from `first` on, in memory, with offsets from 0."""

    first: int
    offsets: Array
    nodes: Array
    weights: Array


@dataclass(frozen=True)
class Neighbours:
    """Node i's neighbours are `nodes[offsets[i]:offsets[i + 1]]`. Both are unsigned, which Numba indexes fastest.

    `nodes` and `weights` wait on disk if the links did.
    """

    offsets: Array
    nodes: Any
    weights: Any

    def ranges(self, count: int, work: Work) -> list[tuple[int, int]]:
        """`count` ranges of nodes with about equal work; fewer if that would be little, more if it would not fit."""
        count = min(count, 1 << (len(self.nodes) // LINKS_A_TASK).bit_length())  # a power of two shares out evenly
        if is_on_disk(self.nodes) or work.cluster:
            count = max(count, -(-len(self.nodes) // _links_at_once(work)))
        return _even_ranges(self.offsets, count)

    def links_of(self, first: int, end: int) -> slice:
        return slice(int(self.offsets[first]), int(self.offsets[end]))

    def block(self, first: int, end: int) -> Block:
        links = self.links_of(first, end)
        return Block(first, self.offsets[first : end + 1] - self.offsets[first], self.nodes[links], self.weights[links])


def successors(links: Links, work: Work) -> Neighbours:
    return _neighbours(links.sources, links.targets, links, work)


def predecessors(links: Links, work: Work) -> Neighbours:
    return _neighbours(links.targets, links.sources, links, work)


def _links_at_once(work: Work) -> int:
    return min(work.memory_limit // _BYTES_A_LOADED_LINK, 1 << 24)


def _even_ranges(offsets: Array, count: int) -> list[tuple[int, int]]:
    inner = np.searchsorted(offsets, np.linspace(0, offsets[-1], count + 1)[1:-1].astype(offsets.dtype))
    return list(pairwise(sorted({0, *inner.tolist(), len(offsets) - 1}))) or [(0, 0)]


def _neighbours(owners: Any, others: Any, links: Links, work: Work) -> Neighbours:
    """Links on disk are first dealt out to ranges of owners that fit in memory."""
    count, weights = links.node_count, NO_WEIGHTS if links.weights is None else links.weights
    if not is_on_disk(owners):
        return _sorted(owners, others, weights, count, count, work)
    offsets = np.zeros(count + 1, np.uint64)
    for block in blocks(len(owners)):
        work.progress(block.start, len(owners), "links counted")
        _count_buckets(owners[block].view(np.uint32), 0, offsets[1:])
    ranges = _even_ranges(np.cumsum(offsets, out=offsets), -(-len(owners) // _links_at_once(work)))
    bounds = [int(offsets[first]) for first, _ in ranges] + [len(owners)]
    owners, others, weights = _dealt(owners, others, weights, ranges, bounds, work)
    for (first, end), (start, stop) in zip(ranges, pairwise(bounds), strict=True):
        work.progress(start, len(owners), "links sorted")
        own, written = slice(start, stop), offsets[first]
        part = _sorted(owners[own] - np.uint32(first), others[own], weights[own], end - first, count, work)
        offsets[first : end + 1] = part.offsets + written
        others[int(written) :] = part.nodes  # without repeats, so behind what is still to be read
        if len(weights):
            weights[int(written) :] = part.weights
    for column in [others, weights] if len(weights) else [others]:
        column.truncate(int(offsets[-1]))
    return Neighbours(offsets, others, weights)


def _dealt(
    owners: Any, others: Any, weights: Any, ranges: list[tuple[int, int]], bounds: list[int], work: Work
) -> tuple[Any, Any, Any]:
    """The links on disk again, with those of range i from `bounds[i]` on."""
    range_of = np.repeat(np.arange(len(ranges), dtype=np.uint32), [end - first for first, end in ranges])
    dealt: list[Any] = [DiskArray(np.uint32, work), DiskArray(np.uint32, work)]
    dealt += [DiskArray(np.float64, work)] if len(weights) else []
    cursors = np.array(bounds[:-1])

    def deal(block: slice) -> tuple[Array, tuple[Array, ...]]:
        own = owners[block].view(np.uint32), others[block].view(np.uint32), weights[block]
        buckets, sizes = range_of.take(own[0]), np.zeros(len(ranges), np.uint64)
        _count_buckets(buckets, 0, sizes)
        pieces = tuple(map(np.empty_like, own))
        _distribute(buckets, 0, *own, np.cumsum(sizes) - sizes, *pieces)
        return offsets_of(sizes), pieces

    waiting = blocks(len(owners))
    while batch := list(islice(waiting, min(work.threads, _MOST_LANES))):
        work.progress(batch[0].start, len(owners), "links dealt")
        for starts, pieces in work.map(deal, batch):
            for index in np.flatnonzero(np.diff(starts)):
                for column, piece in zip(dealt, pieces, strict=False):
                    column[int(cursors[index]) :] = piece[starts[index] : starts[index + 1]]
            cursors += np.diff(starts)
    return dealt[0], dealt[1], dealt[2] if len(weights) else NO_WEIGHTS


def _sorted(owners: Array, others: Array, weights: Array, owner_count: int, node_count: int, work: Work) -> Neighbours:
    """A counting sort in two steps, first into buckets of owners and then inside each, merging repeated links."""
    count = len(owners)
    work.need(8 * count + 2 * weights.nbytes + 32 * (owner_count + node_count))
    owners, others = owners.view(np.uint32), others.view(np.uint32)
    chunks = [slice(start, start + LINKS_A_TASK) for start in range(0, count, LINKS_A_TASK)]
    shift = max(0, owner_count.bit_length() - (_BUCKET_BITS if len(chunks) > 1 else 0))
    bucket_count = (owner_count >> shift) + 1

    cursors = np.zeros((len(chunks), bucket_count), np.uint64)
    work.map(lambda index: _count_buckets(owners[chunks[index]], shift, cursors[index]), range(len(chunks)))
    bucket_starts = offsets_of(cursors.sum(axis=0, dtype=np.int64))
    cursors = np.cumsum(cursors, axis=0) - cursors + bucket_starts[:-1].astype(np.uint64)
    bucketed = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty_like(weights)

    def distribute(index: int) -> None:
        chunk = chunks[index]
        _distribute(owners[chunk], shift, owners[chunk], others[chunk], weights[chunk], cursors[index], *bucketed)

    work.map(distribute, range(len(chunks)))
    degrees = np.zeros(owner_count, np.int64)
    lanes = min(work.threads, len(chunks), _MOST_LANES)

    def merge(lane: int) -> None:
        last_place = np.zeros(node_count, np.uint32 if count < 2**32 else np.uint64)
        for bucket in range(lane, bucket_count, lanes):
            work.check()
            first, start, end = bucket << shift, bucket_starts[bucket], bucket_starts[bucket + 1]
            own_degrees = degrees[first : first + (1 << shift)]
            places = np.zeros(len(own_degrees) + 1, np.uint64)
            scratch = np.empty(end - start, np.uint32), np.empty_like(weights[start:end])
            _merge_bucket(*bucketed, start, first, own_degrees, places, *scratch, last_place)

    work.map(merge, range(lanes))
    offsets = offsets_of(degrees)
    kept = np.diff(offsets[np.minimum(np.arange(bucket_count + 1) << shift, owner_count)])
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
    keys: Array,
    shift: int,
    owners: Array,
    others: Array,
    weights: Array,
    cursors: Array,
    to_owners: Array,
    to_others: Array,
    to_weights: Array,
) -> None:
    for link in range(len(owners)):
        bucket = np.uint64(keys[link] >> shift)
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
