"""Several models as one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dbmine.models.model import Model, Part
from dbmine.runtime import Array, InputError


def combine(models: Sequence[Model], labels: Sequence[Array], weights: Array, votes: bool) -> Model:
    """`labels` has, for each model, the place of each of its classes among those of all the models."""
    first = models[0]
    if first.task == "clustering" or any((each.task, each.target) != (first.task, first.target) for each in models):
        raise InputError("the models must all be classifiers or all regressions, of one target")
    if len(positives := {each.positive for each in models} - {None}) > 1:
        raise InputError("the models have different positive classes. Train them with the same positive")
    if votes and not first.classes:
        raise InputError("only classifiers can vote. Use method := 'average'")
    if any(each.votes or (votes and len(each.parts) > 1) for each in models):
        raise InputError("a vote cannot be nested in another combination, or hold one. Combine the members at once")
    texts = {
        place: text
        for each, own in zip(models, labels, strict=True)
        for place, text in zip(own, each.classes, strict=True)
    }
    parts = [
        _weighed(part, own, weight / sum(other.weight for other in each.parts))
        for each, own, weight in zip(models, labels, weights.tolist(), strict=True)
        for part in each.parts
    ]
    classes = tuple(texts[place] for place in sorted(texts))
    rows, positive = max(each.rows for each in models), next(iter(positives), None)
    return Model("combined", first.task, tuple(parts), rows, first.target, first.target_type, classes, positive, votes)


def _weighed(part: Part, labels: Array, share: float) -> Part:
    classes = labels[np.array(part.classes, int)]
    if (np.diff(classes) <= 0).any():
        raise InputError("the models' classes sort differently. Train them on targets of one type")
    return replace(part, classes=tuple(classes.tolist()), weight=part.weight * share)
