"""Which tuple each place on a page has been read as. One place cannot belong to two rows."""

from collections.abc import Iterator

import numpy as np

from dbmine.runtime import Array

_BUCKET_BITS = 32 + 7  # 128 pages


class Claims:
    def __init__(self) -> None:
        self._buckets: dict[int, tuple[Array, Array]] = {}

    def add(self, pages: Array, starts: Array, tuples: Array) -> None:
        """Claim the start of each field of each match."""
        places, owners = _places(pages, starts), np.repeat(tuples, starts.shape[1])
        for bucket, own in _by_bucket(places):
            old_places, old_owners = self._buckets.get(bucket, (places[:0], owners[:0]))
            order = np.argsort(all_places := np.concatenate([old_places, places[own]]), kind="stable")
            self._buckets[bucket] = all_places[order], np.concatenate([old_owners, owners[own]])[order]

    def compare(self, pages: Array, starts: Array, tuples: Array, identities: Array) -> tuple[Array, Array]:
        """Which matches have a field that is claimed for the same tuple, and which for another."""
        places = _places(pages, starts)
        owners = np.full(len(places), -1)
        for bucket, own in _by_bucket(places):
            if bucket in self._buckets:
                claimed, claimants = self._buckets[bucket]
                nearest = np.searchsorted(claimed, places[own]).clip(max=len(claimed) - 1)
                owners[own] = np.where(claimed[nearest] == places[own], claimants[nearest], -1)
        is_claimed = (owners >= 0).reshape(starts.shape)
        is_same = identities[owners].reshape(starts.shape) == identities[tuples, None]
        return np.asarray((is_claimed & is_same).any(axis=1)), np.asarray((is_claimed & ~is_same).any(axis=1))


def _places(pages: Array, starts: Array) -> Array:
    return np.asarray((pages.astype(np.int64)[:, None] << 32 | starts).ravel())


def _by_bucket(places: Array) -> Iterator[tuple[int, Array]]:
    return ((int(places[own[0]]) >> _BUCKET_BITS, own) for own in runs_of(places >> _BUCKET_BITS))


def runs_of(keys: Array) -> list[Array]:
    """For each distinct key in rising order, its rows in rising order."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else []
