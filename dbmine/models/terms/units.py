"""From the centred and scaled columns that are fitted to the units that users know."""

import math
from itertools import compress, product
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from dbmine.models.terms.basis import Basis
from dbmine.models.terms.shape import Inference
from dbmine.runtime import Array


def unit_change(basis: Basis, *, back: bool = False) -> Any:
    """The sparse matrix that takes a column of weights to original units, or `back` from them."""
    targets, sources, amounts = [], [], []
    for term, columns in basis.columns.items():
        choices = []  # a factor is its value times a slope, and a number adds a constant to that
        for factor in term:
            feature = basis.features[factor.feature]
            scale = feature.scale if factor.kind in ("number", "above", "below") else 1.0
            constant = [(False, feature.mean if back else -feature.mean / scale)] if factor.kind == "number" else []
            choices.append([(True, scale if back else 1 / scale), *constant])
        for choice in product(*choices):
            part = tuple(compress(term, [stays for stays, _ in choice]))
            targets.append(basis.columns.get(part, columns).ravel())  # only a damaged model lacks the part
            sources.append(columns.ravel())
            amounts.append(np.full(columns.size, math.prod(amount for _, amount in choice)))
    return csr_array(
        (np.nan_to_num(np.concatenate(amounts)), (np.concatenate(targets), np.concatenate(sources))), (basis.width,) * 2
    )


def inference_of(
    basis: Basis, fitted: Array, gram: Array, gram_inverse: Array, covariance: Array, freedom: float | None
) -> Inference:
    """The matrices are over the `fitted` columns, and `covariance` over each output's in turn."""
    forth, back = (unit_change(basis, back=back)[fitted][:, fitted] for back in (False, True))
    count = len(fitted)

    def diagonal(change: Any, matrix: Array) -> Array:
        return np.asarray(change.multiply(change @ matrix).sum(axis=1)).ravel()

    with np.errstate(all="ignore"):
        own = [covariance[at : at + count, at : at + count] for at in range(0, len(covariance), count)]
        centred = gram - np.outer(gram[0], gram[0] / gram[0, 0])
        centred[0] = centred[:, 0] = 0
        vifs = diagonal(forth, gram_inverse) * diagonal(back.T, centred)
        vifs[0] = np.nan
        return Inference(fitted, np.sqrt([diagonal(forth, each) for each in own]), vifs, freedom)
