"""Groups of texts that are nearly the same, without comparing all pairs.

Each pass sorts the texts by a few MinHash values of their letter sequences, which puts similar texts side by side, and
compares each with its next few neighbours. Letter counts rule out most of those pairs before RapidFuzz sees them.
"""

from typing import Any

import numpy as np
from rapidfuzz.distance import Indel
from rapidfuzz.process import cpdist
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dbmine.runtime import Array, Work
from dbmine.runtime.kernel import folded_product, kernel

_PASSES = 16
_NEIGHBOURS = 4
_PAIRS = 2_000_000  # a small table gets more neighbours, and up to 2,000 short texts get all
_SHORT = 128  # characters; the time to compare longer texts grows with the square of their length
_PIECE_PAIRS = 1 << 18
_PIECE_TEXTS = 1 << 15
_LETTER_CLASSES = 32
_LONGEST_CHAIN = 20  # texts
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def linked_texts(texts: Any, blocks: Array, threshold: float, work: Work) -> Array:
    """A label for each text of a large_string array, shared by the texts of a block that a short chain links."""
    count = len(texts)
    labels = np.arange(count, dtype=np.int32)
    if count < 2 or threshold == 1:
        return labels
    work.need(count * (_LETTER_CLASSES + 64))
    offsets = np.frombuffer(texts.buffers()[1], np.int64)[texts.offset : texts.offset + count + 1]
    data = np.frombuffer(texts.buffers()[2], np.uint8)
    letters, lengths = np.zeros((count, _LETTER_CLASSES), np.uint8), np.zeros(count, np.int32)
    pieces = [(start, min(start + _PIECE_TEXTS, count)) for start in range(0, count, _PIECE_TEXTS)]
    work.map(lambda piece: _count_letters(data, offsets, *piece, letters, lengths), pieces)
    allowances = (lengths * (1 - threshold) * 1.0001).astype(np.float32)
    affordable = int(_PAIRS / max(lengths.mean() / _SHORT, 1) ** 2)
    sees_all = count * (count - 1) <= 2 * affordable
    reach = count if sees_all else max(_NEIGHBOURS, 2 * affordable // _PASSES // count)
    # All long texts share their short sequences.
    gram = int(np.clip(np.log2(max(np.median(lengths), 1)) - 2, 3, 8))

    def links(number: int) -> list[Array]:
        order = _similar_together(data, offsets, blocks, gram, number, pieces, work)
        step, found = max(_PIECE_PAIRS // reach, 1), []
        for start in range(0, count, step):
            work.check()
            pairs = np.empty((step * reach, 2), np.int32)
            near = order[start : start + step + reach]
            size = _candidates(step, reach, labels.take(near), letters.take(near, axis=0), allowances.take(near), pairs)
            ends = near[pairs[:size]]
            found.append(_similar(texts, ends[blocks[ends[:, 0]] == blocks[ends[:, 1]]], threshold))
        return found

    # Two passes at a time, whatever the threads. Later ones skip the pairs that are linked already.
    linked = []
    for first in range(0, 1 if sees_all else _PASSES, 2):
        work.progress(first, _PASSES, "passes")
        found = work.map(links, [first] if sees_all else [first, first + 1])
        linked.append(np.concatenate([pairs for own in found for pairs in own]))
        ends = labels[linked[-1]].T
        graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(count, count))
        labels = connected_components(graph, directed=False)[1][labels]
    return _without_long_chains(texts, labels, np.concatenate(linked), threshold)


def _without_long_chains(texts: Any, labels: Array, pairs: Array, threshold: float) -> Array:
    """A long chain drifts between texts that have nothing in common, so it breaks into centres and their likes."""
    is_long = np.bincount(labels)[labels] > _LONGEST_CHAIN
    if not is_long.any():
        return labels
    pairs, count = pairs[is_long[pairs[:, 0]]], len(labels)
    graph = coo_array((np.ones(2 * len(pairs), bool), (pairs.ravel(), pairs[:, ::-1].ravel())), (count, count)).tocsr()
    members = np.flatnonzero(is_long)
    members = members[np.argsort(-np.diff(graph.indptr)[members], kind="stable")]
    # The passes skip pairs that are linked already, so each chain's first centre is compared with all of it.
    _, firsts, chains = np.unique(labels[members], return_index=True, return_inverse=True)
    near = _similar(texts, np.column_stack([members, members[firsts][chains]]), threshold)
    centres = np.full(count, -1)
    centres[near[:, 0]] = near[:, 1]
    _gather(members, graph.indptr.astype(np.int64), graph.indices.astype(np.int64), centres)
    return np.unique(np.where(is_long, count + centres, labels), return_inverse=True)[1]


def numbered_groups(labels: Array, codes: Array, contents: Array) -> Array:
    """Each row's group, from 0 and largest first. A row without text, of code -1, is a group of its own."""
    groups = np.append(labels, -1)[codes]
    blank = np.flatnonzero(codes < 0)
    groups[blank[np.argsort(contents[blank])]] = len(labels) + np.arange(len(blank))
    sizes = np.bincount(groups)
    numbers = np.empty(len(sizes), np.int64)
    numbers[np.argsort(-sizes, kind="stable")] = np.arange(len(sizes))
    return np.asarray(numbers[groups])


def _similar_together(
    data: Array, offsets: Array, blocks: Array, gram: int, number: int, pieces: list[tuple[int, int]], work: Work
) -> Array:
    keys = np.empty(len(offsets) - 1, np.uint64)
    salts = np.random.default_rng(number).integers(0, 2**64, 4, np.uint64) | np.uint64(1)
    work.map(lambda piece: _min_hashes(data, offsets, *piece, gram, salts, keys), pieces)
    keys ^= blocks.astype(np.uint64) * _MULTIPLIER
    # The low bits hold each text's place, so that a plain sort gives the order.
    places = np.uint64((1 << len(keys).bit_length()) - 1)
    keys &= ~places
    keys |= np.arange(len(keys), dtype=np.uint64)
    keys.sort()
    return (keys & places).astype(np.int32)


def _similar(texts: Any, pairs: Array, threshold: float) -> Array:
    kept = [pairs[:0]]
    for start in range(0, len(pairs), _PIECE_TEXTS):
        some = pairs[start : start + _PIECE_TEXTS]
        sides = [texts.take(some[:, side]).to_numpy(zero_copy_only=False) for side in (0, 1)]
        scores = cpdist(
            *sides, scorer=Indel.normalized_similarity, score_cutoff=max(threshold - 1e-4, 0), dtype=np.float64
        )
        kept.append(some[scores >= threshold - 1e-12])
    return np.concatenate(kept)


@kernel
def _count_letters(data: Array, offsets: Array, start: int, end: int, letters: Array, lengths: Array) -> None:
    """Each character counts once, in the class of its last byte."""
    for text in range(start, end):
        for place in range(offsets[text], offsets[text + 1]):
            if place + 1 == offsets[text + 1] or data[place + 1] & 0xC0 != 0x80:
                lengths[text] += 1
                kind = data[place] % _LETTER_CLASSES
                letters[text, kind] += letters[text, kind] < 255


@kernel
def _min_hashes(data: Array, offsets: Array, start: int, end: int, gram: int, salts: Array, keys: Array) -> None:
    mask = ~np.uint64(0) >> np.uint64(64 - 8 * gram)
    for text in range(start, end):
        first = second = third = fourth = ~np.uint64(0)
        recent = np.uint64(0)
        for place in range(offsets[text], offsets[text + 1]):
            recent = (recent << np.uint64(8) | np.uint64(data[place])) & mask
            hashed = folded_product(recent, _MULTIPLIER)
            first, second = min(first, hashed * salts[0]), min(second, hashed * salts[1])
            third, fourth = min(third, hashed * salts[2]), min(fourth, hashed * salts[3])
        key = np.uint64(0)
        for least in (fourth, third, second, first):
            key = key >> np.uint64(12) | (least * _MULTIPLIER) >> np.uint64(52) << np.uint64(52)
        keys[text] = key


@kernel
def _candidates(count: int, reach: int, labels: Array, letters: Array, allowances: Array, pairs: Array) -> int:
    """Neighbours whose letter counts differ little enough. An insertion or a deletion changes one count by one."""
    size = 0
    for one in range(min(count, len(labels))):
        for other in range(one + 1, min(one + 1 + reach, len(labels))):
            first, second, difference = letters[one], letters[other], np.int32(0)
            for kind in range(len(first)):
                difference = np.int32(difference + abs(np.int32(np.int32(first[kind]) - np.int32(second[kind]))))
            if difference <= allowances[one] + allowances[other] and labels[one] != labels[other]:
                pairs[size, 0], pairs[size, 1] = one, other
                size += 1
    return size


@kernel
def _gather(members: Array, starts: Array, neighbours: Array, centres: Array) -> None:
    """Each member without a centre becomes one, for its neighbours that have none."""
    for member in members:
        if centres[member] < 0:
            centres[member] = member
            for other in neighbours[starts[member] : starts[member + 1]]:
                if centres[other] < 0:
                    centres[other] = member
