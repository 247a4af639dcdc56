"""Placing the nodes of a small network: stress majorization (Gansner, Koren and North), then room for the labels."""

import numpy as np

from dbmine.runtime import Array

_STARTS = 6
_ROUNDS = 150


def place_nodes(links: list[tuple[int, int]], boxes: Array, canvas: tuple[float, float]) -> Array:
    """The middle of each node's box, which is as wide and high as its row of `boxes`."""
    distances = _hops(len(boxes), links)
    random = np.random.default_rng(0)
    starts = [random.normal(size=(len(boxes), 2)) for _ in range(_STARTS)]
    points = min((_majorize(distances, start) for start in starts), key=lambda found: found[0])[1]
    points -= points.mean(axis=0)
    points = points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]  # its long side along the canvas's
    low, high = boxes / 2, np.array(canvas) - boxes / 2
    spans = np.ptp(points, axis=0)
    room = np.array(canvas) - boxes.max(axis=0)
    scales = room / np.maximum(spans, 1e-9)
    points = (points - points.min(axis=0) - spans / 2) * np.minimum(scales, 2 * scales.min()) + np.array(canvas) / 2
    return _separated(points, boxes, low, high)


def _hops(count: int, links: list[tuple[int, int]]) -> Array:
    """Shortest paths. A link between busy nodes is longer, and parts that no link joins are just out of reach."""
    joined = np.zeros((count, count), bool)
    for first, second in links:
        joined[first, second] = joined[second, first] = first != second
    degrees = joined.sum(axis=1)
    hops = np.where(joined, 1 + 0.35 * np.sqrt(np.minimum.outer(degrees, degrees)), np.inf)
    np.fill_diagonal(hops, 0)
    for via in range(count):
        hops = np.minimum(hops, hops[:, [via]] + hops[[via], :])
    apart = np.isinf(hops)
    hops[apart] = 0
    reach = hops.max(axis=1)
    return np.where(apart, 0.4 * np.add.outer(reach, reach) + 0.8 + 0.15 * np.sqrt(count), hops)


def _majorize(distances: Array, points: Array) -> tuple[float, Array]:
    weights = np.divide(1, distances**2, out=np.zeros_like(distances), where=distances > 0)
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    for _ in range(_ROUNDS):
        gaps = np.hypot(*(np.subtract.outer(side, side) for side in points.T))
        pulls = weights * distances / np.maximum(gaps, 1e-9)
        points = inverse @ (pulls.sum(axis=1)[:, None] * points - pulls @ points)
    return float((weights * (gaps - distances) ** 2).sum()), points


def _separated(points: Array, boxes: Array, low: Array, high: Array) -> Array:
    """Push overlapping boxes apart, each pair the shorter way."""
    needed = (boxes[:, None] + boxes[None, :]) / 2
    order = np.sign(np.subtract.outer(np.arange(len(points)), np.arange(len(points))))[:, :, None]
    for _ in range(_ROUNDS):
        offsets = points[:, None] - points[None, :]
        overlaps = needed - np.abs(offsets)
        clashing = (overlaps > 0.5).all(axis=2, keepdims=True) & (order != 0)
        if not clashing.any():
            break
        shorter = overlaps == overlaps.min(axis=2, keepdims=True)
        pushes = np.where(offsets == 0, order, np.sign(offsets)) * overlaps * (clashing & shorter)
        points = np.clip(points + 0.55 * pushes.sum(axis=1), low, high)
    return points
