"""Which rows a tree learns from. Each choice follows the rows' keys, so not their order."""

from typing import Any

import numpy as np

from dbmine.features.encoding import Encoded
from dbmine.features.shuffling import rows_with_least
from dbmine.models.shape import Training
from dbmine.runtime import Array
from dbmine.runtime.disk import transformed

_SAMPLE_ROWS = 65_536
_STRATIFIED_ROWS = 100_000
_HELD_ROWS = 50_000
_PIECE_ROWS = 16_384


def sample_of(training: Training) -> Array | slice:
    """Enough rows to find a column's quantiles."""
    return np.sort(rows_with_least(training.keys, _SAMPLE_ROWS)) if len(training) > _SAMPLE_ROWS else slice(None)


def folds_of(training: Training, count: int) -> Any:
    """Each row's fold, with classes spread evenly. The only row of a class is in none, so that it is always learned."""
    if len(training) > _STRATIFIED_ROWS:  # chance spreads them well enough
        return transformed(
            lambda keys: (keys.view(np.uint32)[::2] % np.uint32(count)).view(np.int32), training.work, training.keys
        )
    strata = training.target[:] if training.classes else np.zeros(len(training), np.int32)
    folds = np.empty(len(training), np.int32)
    folds[np.lexsort((training.keys[:], strata))] = np.arange(len(training)) % count
    folds[np.bincount(strata)[strata] == 1] = -1
    return folds


def held_out(training: Training) -> Any:
    """Whether each row is among a tenth, or about 50,000 if that is less."""
    return transformed(lambda own: own == 0, training.work, folds_of(training, max(10, len(training) // _HELD_ROWS)))


def pieces_of(training: Training) -> list[Encoded]:
    """The rows in pieces to score again and again. Each piece keeps its matrix."""
    training.work.need(8 * len(training) * len(training.encoding.features))
    return [training.rows.take(slice(start, start + _PIECE_ROWS)) for start in range(0, len(training), _PIECE_ROWS)]
