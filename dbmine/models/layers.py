"""Multi-layer perceptrons: fitted by scikit-learn, and stored as their weights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, cast, get_args

import numpy as np

from dbmine.features.encoding import Encoded, Encoding
from dbmine.features.points import Points
from dbmine.models.constant import baseline
from dbmine.models.kernels.shape import output_count, probabilities_of
from dbmine.models.shape import Shape, Training
from dbmine.models.stored import Stored
from dbmine.runtime import Array, InputError, Range
from dbmine.runtime.blas import one_blas_thread

Activation = Literal["relu", "tanh", "logistic"]

_ACTIVATIONS: dict[Activation, Callable[[Array], Array]] = {
    "relu": lambda sums: np.maximum(sums, 0, out=sums),
    "tanh": np.tanh,
    "logistic": lambda sums: (1 + np.tanh(sums / 2)) / 2,
}
_LEAST_HELD_OUT = 10  # fewer rows say nothing, so the training rows are watched instead
_MOST_HELD_OUT = 20_000
_LEAST_STEPS = 20  # between two checks
_MOST_STEPS = 150
_LEAST_GAIN = 1e-4


@dataclass(frozen=True)
class Layers(Shape):
    """The last layer gives a value, the log odds of the second of two classes, or a logit for each of more."""

    kind = "layers"
    points: Points
    weights: list[Array]
    biases: list[Array]
    activation: Activation
    classes: int

    def outputs(self, rows: Encoded) -> Array:
        with one_blas_thread():
            return self.forward(self.points.of(rows))

    def forward(self, values: Array) -> Array:
        for depth, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = (_ACTIVATIONS[self.activation](values) if depth else values) @ weights
            values += biases
        return probabilities_of(values) if self.classes else values

    def fields(self) -> dict[str, Any]:
        pairs = zip(self.weights, self.biases, strict=True)
        return {"activation": self.activation, "layers": [{"weights": each, "biases": own} for each, own in pairs]}

    @classmethod
    def load(cls, stored: Stored, encoding: Encoding, classes: int) -> Self:
        points, layers = Points(encoding), stored.children("layers")
        biases = [layer.floats("biases", None) for layer in layers]
        sizes = [points.width, *map(len, biases)]
        stored.require(layers and classes != 1 and sizes[-1] == output_count(classes), "layers")
        weights = [layer.floats("weights", *sizes[depth : depth + 2]) for depth, layer in enumerate(layers)]
        return cls(points, weights, biases, cast(Activation, stored.text("activation", get_args(Activation))), classes)


@one_blas_thread()
def mlp(
    training: Training,
    *,
    hidden_layer_sizes: Annotated[
        list[Annotated[int, Range(1, 10_000)]] | None, "The units in each hidden layer; by default [64, 32]."
    ] = None,
    activation: Annotated[Activation, "What a hidden unit makes of its sum."] = "relu",
    alpha: Annotated[float, Range(0), "The L2 penalty on the weights, for each batch."] = 0.01,
    learning_rate: Annotated[float, Range(above=0, most=10), "The size of Adam's first steps."] = 0.002,
    batch_size: Annotated[int | None, Range(1), "Rows a step; by default from 32 to 512, as the table grows."] = None,
    max_iter: Annotated[int, Range(1), "The most passes over the rows."] = 200,
    validation_fraction: Annotated[float, Range(0, 0.5), "The share of rows, up to 20,000, that is held out."] = 0.1,
    n_iter_no_change: Annotated[int, Range(1), "Stop after this many checks that gain nothing."] = 10,
) -> Shape:
    """A multi-layer perceptron, trained by back-propagation with Adam. It stops early once the loss on held-out rows
    has ceased to fall, and keeps the weights that did best there."""
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    points, work = Points(training.encoding), training.work
    if not points.width:
        return baseline(training)
    sizes = [64, 32] if hidden_layer_sizes is None else hidden_layer_sizes
    watched, learned = _split(training, validation_fraction)
    batch = min(batch_size or int(np.clip(2 * len(learned) ** 0.5, 32, 512)), len(learned))
    widths = [points.width, *sizes, training.classes or 1]
    work.need(
        4 * len(training) * (points.width + 2 * len(training.encoding.features) + 8)
        + 64 * int(np.dot(widths[:-1], widths[1:]))
        + 16 * sum(widths) * max(len(watched), min(batch * _MOST_STEPS, max(len(learned), batch * _LEAST_STEPS))),
        "leave out features with many levels",
    )
    inputs, shares = points.of(training.rows, np.float32), training.weights_or_ones / training.weights_or_ones.mean()
    mean, scale = (0.0, 1.0) if training.classes else (training.target.mean(), training.target.std() or 1.0)
    goals = training.target if training.classes else ((training.target - mean) / scale).astype(np.float32)
    network = (MLPClassifier if training.classes else MLPRegressor)(
        hidden_layer_sizes=sizes,
        activation=activation,
        alpha=alpha,
        batch_size=batch,
        learning_rate_init=learning_rate,
        shuffle=False,
        random_state=int(training.random().integers(2**31)),
    )
    classes = {"classes": np.arange(training.classes)} if training.classes else {}
    held_out = inputs[watched], goals[watched], shares[watched]
    best, least_loss, idle, seen = None, np.inf, 0, 0
    for rows in _rounds(learned, batch, max_iter, training.random(1)):
        work.progress(seen, None, "rows")
        weights = None if training.weights is None else np.maximum(shares[rows], 1e-20).astype(np.float32)
        with np.errstate(all="ignore"):
            try:
                network.partial_fit(inputs[rows], goals[rows], weights, **classes)
            except ValueError as error:
                raise InputError("'mlp' diverged. Lower params.learning_rate or params.alpha") from error
            copies = ([each.astype(np.float64) for each in arrays] for arrays in (network.coefs_, network.intercepts_))
            layers = Layers(points, next(copies), next(copies), activation, training.classes)
            loss = _loss(layers, *held_out)
        seen += len(rows)
        idle = 0 if loss < least_loss - _LEAST_GAIN or seen <= len(learned) else idle + 1
        if best is None or loss < least_loss or seen - len(rows) < len(learned):
            best, least_loss = layers, loss
        if idle >= n_iter_no_change:
            break
    assert best is not None
    best.weights[-1] *= scale
    best.biases[-1] = best.biases[-1] * scale + mean
    return best


def _split(training: Training, fraction: float) -> tuple[Array, Array]:
    """The rows to watch and those to learn from. Each class keeps a row among the latter."""
    is_held = np.arange(len(training)) >= len(training) - min(int(fraction * len(training)), _MOST_HELD_OUT)
    if training.classes:
        is_held &= (np.bincount(training.target[~is_held], minlength=training.classes) > 0)[training.target]
    if is_held.sum() < _LEAST_HELD_OUT:
        return np.arange(min(len(training), _MOST_HELD_OUT)), np.arange(len(training))
    return np.flatnonzero(is_held), np.flatnonzero(~is_held)


def _rounds(rows: Array, batch: int, passes: int, random: np.random.Generator) -> Iterator[Array]:
    """The rows between two checks: a part of a pass over a large table, or several passes over a small one."""
    together = -(-_LEAST_STEPS * batch // len(rows))
    for done in range(0, passes, together):
        shuffled = np.concatenate([random.permutation(rows) for _ in range(min(together, passes - done))])
        yield from np.array_split(shuffled, -(-len(shuffled) // (_MOST_STEPS * batch)))


def _loss(layers: Layers, inputs: Array, goals: Array, weights: Array) -> float:
    outputs = layers.forward(inputs)
    losses = -np.log(outputs[np.arange(len(goals)), goals] + 1e-15) if layers.classes else (outputs[:, 0] - goals) ** 2
    return float(np.average(losses, weights=weights))
