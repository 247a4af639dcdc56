"""A sum of terms as SQL."""

from collections import Counter

import numpy as np

from dbmine.features import sql
from dbmine.features.encoding import Feature
from dbmine.models.terms.basis import Basis, Factor, Term, cubics
from dbmine.models.terms.kernels import FARTHEST, SPLINE_SPAN
from dbmine.runtime import Array


def outputs_sql(basis: Basis, weights: Array, is_classifier: bool) -> str:
    """A factor that is read more than once is worked out first, into a list."""
    names = {factor: f"({_factor(factor, basis.features[factor.feature])})" for factor in basis.factors}
    uses = Counter(factor for term in basis.terms for factor in term)
    shared = {each: text for each, text in names.items() if uses[each] * len(weights) > 1 or each.kind == "spline"}
    names |= {factor: f"__f[{number}]" for number, factor in enumerate(shared, 1)}
    sums = [
        sql.total([_term(term, names, own[columns]) for term, columns in basis.columns.items() if own[columns].any()])
        for own in weights
    ]
    scores = f"[{', '.join(['0e0'] * is_classifier + sums)}]"
    scores = sql.let("__f", f"[{', '.join(shared.values())}]", scores) if shared else scores
    if not is_classifier:
        return scores
    odds = sql.let("__scores", scores, "list_transform(__scores, lambda __score: exp(__score - list_max(__scores)))")
    return sql.let("__odds", odds, "list_transform(__odds, lambda __own: __own / list_sum(__odds))")


def _factor(factor: Factor, feature: Feature) -> str:
    """A dense factor's amount, or the place of the column; for a spline, the piece plus the share of it passed."""
    value, mean, scale = sql.value(feature), sql.double(feature.mean), sql.double(feature.scale)
    if feature.is_category:
        level = f"coalesce({value}, {len(feature.levels)})"
        return level if factor.kind == "levels" else f"{_list(np.array(factor.points))}[{level}::INTEGER + 1]"
    is_known = f"abs({value} - {mean}) < {sql.double(FARTHEST * feature.scale)}"
    filled, points = f"CASE WHEN {is_known} THEN {value} ELSE {mean} END", list(map(sql.double, factor.points))
    if factor.kind == "number":
        return f"({filled} - {mean}) / {scale}"
    if factor.kind in ("above", "below"):
        distance = f"{filled} - {points[0]}" if factor.kind == "above" else f"{points[0]} - {filled}"
        return f"greatest({distance}, 0) / {scale}"
    if factor.kind == "steps":
        step = sql.let("__x", value, sql.total([f"(__x > {point})::DOUBLE" for point in points]))
        return f"CASE WHEN {is_known} THEN {step} ELSE {len(points) + 1} END"
    pieces = zip(points, points[1:], map(sql.double, np.diff(factor.points)), strict=False)
    tests = " ".join(
        f"WHEN __x <= {end} THEN {at} + (__x - {start}) / {size}" for at, (start, end, size) in enumerate(pieces)
    )
    return sql.let("__x", filled, f"CASE WHEN __x <= {points[0]} THEN 0e0 {tests} ELSE {len(points) - 1} END")


def _term(term: Term, factor_names: dict[Factor, str], weights: Array) -> str:
    names = [factor_names[factor] for factor in term]
    if term and term[0].kind == "spline":
        return _spline(names[0], term[0], weights)
    strides = [int(np.prod(weights.shape[at + 1 :])) for at in range(len(term))]
    places = [f"{stride} * {name}" for name, stride, f in zip(names, strides, term, strict=True) if not f.is_dense]
    weight = f"{_list(weights)}[({' + '.join(places)})::INTEGER + 1]" if places else sql.double(weights.item())
    return " * ".join([weight, *(name for name, factor in zip(names, term, strict=True) if factor.is_dense)])


def _spline(position: str, factor: Factor, weights: Array) -> str:
    windows = np.lib.stride_tricks.sliding_window_view(weights, SPLINE_SPAN)
    powers = np.einsum("ps,psk->kp", windows, cubics(factor.points))
    piece = f"least(floor({position}), {len(windows) - 1})"
    a, b, c, d = (f"{_list(own)}[{piece}::INTEGER + 1]" for own in powers)
    t = f"({position} - {piece})"
    return f"({a} + {t} * ({b} + {t} * ({c} + {t} * {d})))"


def _list(values: Array) -> str:
    return f"[{', '.join(map(sql.double, values.ravel().tolist()))}]"
