"""A model's weights as a table to read."""

from collections import Counter
from itertools import pairwise, product

import numpy as np
from scipy.special import ndtr, stdtr

from dbmine.features.encoding import Feature
from dbmine.models.constant import Constant
from dbmine.models.model import Model
from dbmine.models.terms.basis import Basis, Factor, Term
from dbmine.models.terms.levels import without_references
from dbmine.models.terms.shape import Terms
from dbmine.models.terms.units import unit_change
from dbmine.runtime import Array, InputError
from dbmine.runtime.quoting import literal

_UNSEEN = "(other)"


def coefficient_table(model: Model) -> tuple[list[str], Array, Array]:
    """For each row its term and its class; and rows of estimates, standard errors, p-values and VIFs."""
    part, shape = model.parts[0], _terms_of(model)
    basis, inference = shape.basis, shape.inference
    figures = np.full((4, *shape.weights.shape), np.nan)
    estimates, errors, p_values, vifs = figures
    estimates[:] = shape.weights
    estimates[:, : basis.width] = (unit_change(basis) @ shape.weights[:, : basis.width].T).T
    is_listed = np.ones(shape.weights.shape[1], bool)
    if inference:
        errors[:, inference.fitted] = inference.errors
        vifs[:], vifs[:, inference.fitted] = np.inf, inference.vifs
        with np.errstate(all="ignore"):
            tails = -np.abs(estimates / errors)
        p_values[:] = 2 * (ndtr(tails) if inference.freedom is None else stdtr(inference.freedom, tails))
        is_listed = np.isin(np.arange(len(is_listed)), without_references(basis))
    for term, columns in basis.columns.items():
        for axis, factor in enumerate(term):
            if factor.kind == "levels" and not basis.features[factor.feature].has_missing:
                is_listed[columns.take(-1, axis)] = False
    classes = np.array(part.classes[1:] or [0])
    if len(part.classes) == 2 and model.classes[part.classes[0]] == model.positive:
        classes, estimates[:] = np.array(part.classes[:1]), -estimates
    bags = part.encoding.bags if shape is part.shape else ()
    names = [name for name, listed in zip(_names(basis, bags), is_listed, strict=True) if listed]
    return names * len(classes), np.repeat(classes, len(names)), figures[:, :, is_listed].reshape(4, -1) + 0.0


def _terms_of(model: Model) -> Terms:
    """A group whose features or target never vary has an intercept alone."""
    shape = model.parts[0].shape
    if len(model.parts) == 1 and isinstance(shape, Terms):
        return shape
    if len(model.parts) == 1 and isinstance(shape, Constant):
        with np.errstate(all="ignore"):
            odds = np.log(shape.values[1:] / shape.values[0]) if len(shape.values) > 1 else np.array([np.nan])
        weights = odds if model.classes else shape.values
        return Terms(Basis((), []), weights[:, None], bool(model.classes))
    instead = "cluster_profile on the rows that predict gives" if model.task == "clustering" else "feature_importance"
    raise InputError(
        f"{literal(model.algorithm)} has no coefficients, as 'linear', 'logistic' and other single sums of terms have. "
        f"Use {instead}"
    )


def _names(basis: Basis, bags: tuple[Feature, ...]) -> list[str]:
    words = [f"{bag.column}:{word}" for bag in bags for word in bag.levels]
    return [name for term in basis.terms for name in _term_names(term, basis.features)] + words


def _term_names(term: Term, features: tuple[Feature, ...]) -> list[str]:
    choices = [
        [name if power == 1 else f"{name}^{power}" for name in _factor_names(factor, features[factor.feature])]
        for factor, power in Counter(term).items()
    ]
    return [" * ".join(names) or "(intercept)" for names in product(*choices)]


def _factor_names(factor: Factor, feature: Feature) -> list[str]:
    name, points = feature.name, [f"{point:.10g}" for point in factor.points]
    levels = [*("NULL" if level is None else level for level in feature.levels), _UNSEEN]
    match factor.kind:
        case "above":
            return [f"max(0, {name} - {points[0]})".replace("- -", "+ ")]
        case "below":
            return [f"max(0, {points[0]} - {name})"]
        case "levels":
            return [f"{name}={level}" for level in levels]
        case "lookup":
            chosen = [level for level, point in zip(levels, factor.points, strict=True) if point == 1]
            return [f"{name}={chosen[0]}" if len(chosen) == 1 else f"{name} in ({', '.join(chosen)})"]
        case "steps":
            ranges = [f"{low} < {name} <= {high}" for low, high in pairwise(points)]
            known = [f"{name} <= {points[0]}", *ranges, f"{name} > {points[-1]}"] if points else [f"{name} is known"]
            return [*known, f"{name}=NULL"]
        case "spline":
            return [f"spline({name}, {number})" for number in range(1, len(points) + 3)]
    return [name]
