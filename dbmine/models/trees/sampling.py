"""Which rows a tree learns from. Each choice follows the rows' keys, so not their order."""

import numpy as np

from dbmine.features.encoding import Encoded
from dbmine.models.shape import Training
from dbmine.runtime import Array

_STRATIFIED_ROWS = 100_000
_HELD_ROWS = 50_000
_PIECE_ROWS = 16_384


def folds_of(training: Training, count: int) -> Array:
    """Each row's fold, with classes spread evenly. The only row of a class is in none, so that it is always learned."""
    if len(training) > _STRATIFIED_ROWS:  # chance spreads them well enough
        return np.asarray((training.keys.view(np.uint32)[::2] % np.uint32(count)).view(np.int32))
    strata = training.target if training.classes else np.zeros(len(training), np.int32)
    folds = np.empty(len(training), np.int32)
    folds[np.lexsort((training.keys, strata))] = np.arange(len(training)) % count
    folds[np.bincount(strata)[strata] == 1] = -1
    return folds


def held_out(training: Training) -> Array:
    """Whether each row is among a tenth, or about 50,000 if that is less."""
    return np.asarray(folds_of(training, max(10, len(training) // _HELD_ROWS)) == 0)


def pieces_of(training: Training) -> list[Encoded]:
    """The rows in pieces to score again and again. Each piece keeps its matrix."""
    training.work.need(8 * len(training) * len(training.encoding.features))
    return [training.rows.take(slice(start, start + _PIECE_ROWS)) for start in range(0, len(training), _PIECE_ROWS)]
