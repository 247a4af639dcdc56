"""Generalised additive models: P-splines (Eilers and Marx, 1996), smoothed as by Wood and Fasiolo (2017)."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from scipy.sparse import block_diag, csr_array, eye_array

from dbmine.models.shape import Shape, Training
from dbmine.models.terms.algebra import inverse, solve
from dbmine.models.terms.basis import Basis, Factor, main_effects
from dbmine.models.terms.knots import SAMPLE_ROWS, knots_of
from dbmine.models.terms.levels import weigh_unseen
from dbmine.models.terms.likelihood import class_coupling, converged, descend, is_narrow, level_weights, newton
from dbmine.models.terms.shape import Terms
from dbmine.models.terms.sweep import Sweep, sample_of
from dbmine.runtime import Array, Range
from dbmine.runtime.blas import one_blas_thread

_MAX_TUNED_UNKNOWNS = 2000
_FIRST_STRENGTH = 5.0
_STRENGTHS = 0.01, 10_000_000
_REFITS = 3


@one_blas_thread()
def gam(
    training: Training,
    *,
    n_splines: Annotated[int, Range(4, 200), "The most cubic B-splines in a number's curve."] = 20,
    smoothing: Annotated[
        float | None, Range(*_STRENGTHS), "The penalty on every curve's bends; by default each gets its own, by REML."
    ] = None,
) -> Shape:
    """A generalised additive model: a smooth curve for each number and a weight for each level, summed to the value or
    the log odds. A penalty on bends keeps a curve as straight as the data allows.
    """
    features, sample = training.encoding.features, sample_of(training, SAMPLE_ROWS)
    pieces = min(n_splines - 3, max(len(training) // 4, 1))
    numbers = [at for at, feature in enumerate(features) if not feature.is_category]
    knots = training.work.map(lambda at: knots_of(features[at], sample.rows.column(at), pieces), numbers)
    curves = [
        (Factor("spline", at, tuple(own.tolist())),)
        for at, own in zip(numbers, knots, strict=True)
        if len(own) > min(pieces, 2)
    ]
    sweep = Sweep(training, Basis(features, [*main_effects(features), *curves]))
    penalty = _Penalty.of(sweep, smoothing)
    if not is_narrow(sweep) or sweep.width * sweep.outputs > _MAX_TUNED_UNKNOWNS:
        weights = descend(sweep, penalty.matrix(), roughly=True)
    elif training.classes:
        has_every_class = np.bincount(sample.target, minlength=training.classes).all()
        weights = _fit_classes(sweep, Sweep(sample, sweep.basis) if has_every_class else sweep, penalty)
    else:
        weights = _fit_numbers(sweep, penalty)
    return Terms(sweep.basis, weigh_unseen(sweep, weights), training.classes > 0)


@dataclass(frozen=True)
class _Penalty:
    """A matrix for each term, times its strength. Each has full rank, but for the intercept's."""

    starts: Array
    blocks: list[Any]
    strengths: Array
    tuned: list[int]

    @classmethod
    def of(cls, sweep: Sweep, smoothing: float | None) -> "_Penalty":
        """A straight line is all but free, and a category's levels are drawn together as random effects."""
        kinds = [term[0].kind if term else "intercept" for term in sweep.basis.terms]
        sizes = np.diff(sweep.basis.starts).tolist()
        blocks = [
            _bends(size) if kind == "spline" else eye_array(size) for kind, size in zip(kinds, sizes, strict=True)
        ]
        line = 0.1 if sweep.training.classes or len(sweep.training) < 2 * len(kinds) else 1e-4
        firsts = {"intercept": 0.0, "number": line, "levels": 1.0, "spline": smoothing or _FIRST_STRENGTH}
        tuned = [at for at, kind in enumerate(kinds) if kind == "levels" or (kind == "spline" and not smoothing)]
        return cls(sweep.basis.starts, blocks, np.array([firsts[kind] for kind in kinds]), tuned)

    def matrix(self) -> Any:
        return block_diag(
            [strength * block for strength, block in zip(self.strengths, self.blocks, strict=True)], "csr"
        )

    def tune(self, sweep: Sweep, curvature: Array, pull: Array, squares: float | None = None) -> None:
        """Raise the restricted likelihood of the loss w'Cw / 2 - pull'w. Regression passes the target's `squares`."""
        outputs, coupling = sweep.outputs, class_coupling(sweep.outputs)
        for _ in range(int(np.clip(2e9 // len(pull) ** 3, 2, 30)) if self.tuned else 0):
            sweep.work.check()
            covariance = inverse(curvature + np.kron(coupling, self.matrix().toarray()))
            weights, noise, before = covariance @ pull, 1.0, self.strengths.copy()
            if squares is not None:
                residual = max(squares - 2 * weights @ pull + weights @ curvature @ weights, 1e-14 * squares)
                noise = residual / max(sweep.total_weight - np.sum(covariance * curvature), 1)
            for at in self.tuned:
                own = (
                    np.arange(self.starts[at], self.starts[at + 1]) + sweep.width * np.arange(outputs)[:, None]
                ).ravel()
                block = np.kron(coupling, self.blocks[at].toarray())
                freedom = len(own) - before[at] * np.sum(covariance[np.ix_(own, own)] * block)
                roughness = weights[own] @ block @ weights[own]
                self.strengths[at] = np.clip(noise * (freedom + 1e-6) / (roughness + 1e-13 * noise), *_STRENGTHS)
            if np.allclose(self.strengths, before, rtol=0.02):
                return


def _bends(size: int) -> Any:
    """Second differences, with a little of the first and of the weights, so that a needless curve can vanish."""
    first, second = (np.diff(np.eye(size), order, axis=0) for order in (1, 2))
    return csr_array(second.T @ second + 0.01 * first.T @ first + 1e-3 * np.eye(size))


def _fit_numbers(sweep: Sweep, penalty: _Penalty) -> Array:
    weights = level_weights(sweep)
    [sums], gram = sweep.moments(origin=weights[0, 0])
    spread = np.sqrt(sweep.squares(weights[0, 0]))
    penalty.tune(sweep, gram, sums / spread, 1.0)
    return np.asarray(weights + solve(gram + penalty.matrix().toarray(), sums))


def _fit_classes(sweep: Sweep, sample: Sweep, penalty: _Penalty) -> Array:
    weights, columns = level_weights(sweep), np.arange(sweep.width)
    for _ in range(_REFITS):
        fit = converged(newton(sample, columns, matrix := penalty.matrix().toarray(), weights, roughly=True))
        weights = fit.weights
        pull = fit.curvature @ weights.ravel() + (class_coupling(sweep.outputs) @ weights @ matrix).ravel()
        penalty.tune(sample, fit.curvature, pull)
    return converged(newton(sweep, columns, penalty.matrix().toarray(), weights, roughly=True)).weights
