"""The stored shape: a weighted sum of each row's kernel values with some vectors."""

from dataclasses import dataclass
from typing import Any, Literal, Self, cast, get_args

import numpy as np
from scipy.special import softmax

from dbmine.features.encoding import Encoded, Encoding
from dbmine.features.points import Points
from dbmine.models.shape import Shape
from dbmine.models.stored import Stored
from dbmine.runtime import Array
from dbmine.runtime.blas import one_blas_thread

KernelName = Literal["rbf", "linear", "poly"]
MAX_DEGREE = 10

_PIECE_CELLS = 1 << 17  # of kernel values, to stay in the cache
_LEAST_EXPONENT = -200.0  # products of smaller values are subnormal, and many times slower


class Basis:
    """exp(-gamma |x - v|²), gamma x·v or (gamma x·v + coef0) ** degree, for each vector v with its own gamma."""

    def __init__(self, kernel: KernelName, vectors: Array, gammas: Array, degree: int = 1, coef0: float = 0.0) -> None:
        self.kernel, self.vectors, self.gammas, self.degree, self.coef0 = kernel, vectors, gammas, degree, coef0
        # A point gets two more columns, 1 and |x|², so that one product gives the whole exponent.
        if kernel == "rbf":
            self._factors = np.vstack([2 * vectors.T, -(vectors**2).sum(axis=1), -np.ones(len(vectors))]) * gammas
        else:
            self._factors = np.vstack([vectors.T * gammas, np.full(len(vectors), coef0), np.zeros(len(vectors))])

    def __len__(self) -> int:
        return len(self.vectors)

    def take(self, kept: Array) -> "Basis":
        return Basis(self.kernel, self.vectors[kept], self.gammas[kept], self.degree, self.coef0)

    def values(self, points: Array) -> Array:
        squares = np.einsum("ij,ij->i", points, points)
        values: Array = np.column_stack([points, np.ones(len(points)), squares]) @ self._factors
        if self.kernel == "rbf":
            np.exp(np.clip(values, _LEAST_EXPONENT, 0, out=values), out=values)
        elif self.kernel == "poly":
            base = values.copy()
            for _ in range(self.degree - 1):  # far quicker than a power
                values *= base
        return values

    def sums(self, points: Array, coefficients: Array) -> Array:
        if self.kernel == "linear":
            return np.asarray(points @ (self._factors[:-2] @ coefficients))
        step = max(_PIECE_CELLS // max(len(self), 1), 64)
        starts = range(0, max(len(points), 1), step)
        return np.concatenate([self.values(points[start : start + step]) @ coefficients for start in starts])


@dataclass(frozen=True)
class Kernels(Shape):
    """A column of coefficients for a value, for the log odds of the second of two classes, or for each of more."""

    kind = "kernels"
    points: Points
    basis: Basis
    coefficients: Array
    intercepts: Array
    classes: int

    def outputs(self, rows: Encoded) -> Array:
        with one_blas_thread():
            sums = self.basis.sums(self.points.of(rows), self.coefficients) + self.intercepts
        return probabilities_of(sums) if self.classes else sums

    def fields(self) -> dict[str, Any]:
        basis = self.basis
        arrays = {"vectors": basis.vectors, "gammas": basis.gammas}
        arrays |= {"coefficients": self.coefficients, "intercepts": self.intercepts}
        settings = {"kernel": basis.kernel, "degree": basis.degree, "coef0": basis.coef0}
        return settings | {name: np.ascontiguousarray(values) for name, values in arrays.items()}

    @classmethod
    def load(cls, stored: Stored, encoding: Encoding, classes: int) -> Self:
        points, columns = Points(encoding), output_count(classes)
        stored.require(classes != 1, "classes")
        vectors = stored.floats("vectors", None, points.width)
        basis = Basis(
            cast(KernelName, stored.text("kernel", get_args(KernelName))),
            vectors,
            stored.floats("gammas", len(vectors), least=0),
            int(stored.number("degree", 1, MAX_DEGREE + 1)),
            stored.number("coef0"),
        )
        coefficients = stored.floats("coefficients", len(vectors), columns)
        return cls(points, basis, coefficients, stored.floats("intercepts", columns), classes)


def output_count(classes: int) -> int:
    return classes if classes > 2 else 1


def probabilities_of(logits: Array) -> Array:
    """A single column holds the log odds of the second of two classes."""
    if logits.shape[1] > 1:
        return np.asarray(softmax(logits, axis=1))
    half = np.tanh(logits / 2) / 2
    return np.hstack([0.5 - half, 0.5 + half])
