"""What each feature alone says of the target."""

import numpy as np

from dbmine.models.shape import Training
from dbmine.models.trees.bins import MAX_BINS
from dbmine.models.trees.gains import Criterion, Gain
from dbmine.models.trees.growing import Ground
from dbmine.models.trees.histograms import search
from dbmine.runtime import Array

_CELLS = 4_000_000  # in one histogram


def root_gains(training: Training, criterion: Criterion) -> Array:
    if not training.encoding.features:
        return np.empty(0)
    ground = Ground(training, min(MAX_BINS, _CELLS // (training.classes + 1)))
    judge = Gain(criterion if training.classes else "gini", many_way=True, charges_levels=False)
    gains: Array = search(ground.bins, ground.root(), judge, training.work).scores[0]
    return np.asarray(np.maximum(gains, 0) * ground.scale**2)
