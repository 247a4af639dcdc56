"""The trend of a series with gaps: many small state-space models, averaged by how well each predicts it.

In each, the series is a level plus autoregressive noise, and the level drifts at random and by a damped slope
(Harvey's structural models). Averaging needs no optimiser, and lets doubt about the model widen the intervals.
"""

import itertools
from typing import NamedTuple

import numpy as np

from dbmine.runtime import Array
from dbmine.runtime.kernel import kernel

LEVEL_SHOCK, SLOPE_SHOCK, FIRST_SLOPE, DAMPING, NOISE_SHOCK, MEMORY = range(6)  # a model; variances are relative
LEVEL, SLOPE, NOISE, LL, LS, LN, SS, SN, NN = range(9)  # a state: three means, and their covariances

TRUST = 0.5
"""The power of the likelihood in a model's weight. No model is the true one, and flatter weights forecast better."""

EXACT = 1e-20  # the least variance of a series that was scaled to about 1


def _models() -> tuple[Array, Array]:
    """A column for each model, and the log of its weight before any data."""
    shares = (0, 0.001, 0.005, 0.02, 0.06, 0.15, 0.35, 0.6, 0.85, 1)  # of the shocks, that move the level
    slopes = {
        (0, 0, 1): 4,  # none
        (0, 0.002, 1): 1,  # steady, and small, middling or of any size
        (0, 0.05, 1): 1,
        (0, 1e4, 1): 5,
        (0.0002, 0.05, 0.98): 1,  # changing ever more quickly, and fading
        (0.01, 0.3, 0.95): 1,
        (0.1, 1, 0.85): 0.3,
        (1, 3, 0.6): 1,
        (1, 100, 0.95): 1,
    }
    memories = {0: 1, 0.5: 2, 0.85: 1, 0.97: 0.5}
    models, priors = [], []
    for share, slope, memory in itertools.product(shares, slopes, memories):
        if memory == 0 or share in (0, 0.005, 0.06, 0.35):
            models.append((share, *slope, 1 - share, memory))
            priors.append(slopes[slope] * memories[memory])
    return np.array(models).T.copy(), np.log(priors)


MODELS, LOG_PRIORS = _models()


class Trend(NamedTuple):
    mean: Array
    variance: Array
    log_evidence: float


class Filtered(NamedTuple):
    """For each model: its last state, the variance that its own are relative to, and the log of its weight."""

    states: Array
    scales: Array
    log_weights: Array


def extend_trend(values: Array, horizon: int, stop: Array) -> Trend:
    """`values` has NaN for a gap, and at least two numbers."""
    states, scales, log_weights = filtered(values, stop)
    weights = np.exp(log_weights - log_weights.max())
    total = weights.sum()
    mean, variance = _project(MODELS, states, scales, weights / total, horizon, stop)
    return Trend(mean, variance, float(log_weights.max() + np.log(total)))


def filtered(values: Array, stop: Array) -> Filtered:
    """Kalman's filter under every model, from the first number on."""
    known = np.flatnonzero(values == values)
    states, squares, log_sizes = _filter(MODELS, values[known[0] :], stop)
    scales = squares / (len(known) - 1) + EXACT
    return Filtered(states, scales, LOG_PRIORS - TRUST / 2 * ((len(known) - 1) * np.log(scales) + log_sizes))


def whitened(model: int, columns: Array, is_known: Array) -> tuple[Array, float]:
    """Each column's standardised errors one step ahead, on which least squares is generalised least squares.

    Also gives the sum of the errors' log variances.
    """
    first = int(np.argmax(is_known))
    return _whiten(MODELS[:, model : model + 1].copy(), np.ascontiguousarray(columns[first:]), is_known[first:])


@kernel
def _first_states(models: Array, value: float) -> Array:
    """Nothing was known of the level, so the first value fixes it but for the noise."""
    states = np.zeros((9, models.shape[1]))
    for at in range(models.shape[1]):
        noise = models[NOISE_SHOCK, at] / (1 - models[MEMORY, at] ** 2)
        states[LEVEL, at], states[SS, at] = value, models[FIRST_SLOPE, at]
        states[LL, at], states[LN, at], states[NN, at] = noise, -noise, noise
    return states


@kernel
def _advance(models: Array, states: Array) -> None:
    for at in range(models.shape[1]):
        damping, memory = models[DAMPING, at], models[MEMORY, at]
        states[LEVEL, at] += states[SLOPE, at]
        states[SLOPE, at] *= damping
        states[NOISE, at] *= memory
    for at in range(models.shape[1]):
        states[LL, at] += 2 * states[LS, at] + states[SS, at] + models[LEVEL_SHOCK, at]
        states[LS, at] = models[DAMPING, at] * (states[LS, at] + states[SS, at])
        states[SS, at] = models[DAMPING, at] ** 2 * states[SS, at] + models[SLOPE_SHOCK, at]
    for at in range(models.shape[1]):
        states[LN, at] = models[MEMORY, at] * (states[LN, at] + states[SN, at])
        states[SN, at] *= models[DAMPING, at] * models[MEMORY, at]
        states[NN, at] = models[MEMORY, at] ** 2 * states[NN, at] + models[NOISE_SHOCK, at]


@kernel
def _observe(states: Array, value: float, squares: Array, sizes: Array) -> None:
    """Adds each model's standardised squared error to `squares`, and multiplies `sizes` by its variance."""
    for at in range(states.shape[1]):
        with_level, with_slope = states[LL, at] + states[LN, at], states[LS, at] + states[SN, at]
        size = with_level + states[LN, at] + states[NN, at]
        error, inverse = value - states[LEVEL, at] - states[NOISE, at], 1 / size
        squares[at] += error * error * inverse
        sizes[at] *= size
        states[LEVEL, at] += with_level * inverse * error
        states[SLOPE, at] += with_slope * inverse * error
        states[LL, at] -= with_level * with_level * inverse
        states[LS, at] -= with_level * with_slope * inverse
        states[SS, at] -= with_slope * with_slope * inverse
        # The value is now known, so the noise is just what the level leaves of it.
        states[NOISE, at] = value - states[LEVEL, at]
        states[LN, at], states[SN, at], states[NN, at] = -states[LL, at], -states[LS, at], states[LL, at]


@kernel
def _filter(models: Array, values: Array, stop: Array) -> tuple[Array, Array, Array]:
    states, count = _first_states(models, values[0]), models.shape[1]
    squares, sizes, log_sizes = np.zeros(count), np.ones(count), np.zeros(count)
    for step in range(1, len(values)):
        _advance(models, states)
        if values[step] == values[step]:
            _observe(states, values[step], squares, sizes)
        if step % 64 == 0 or step == len(values) - 1:  # a logarithm at every step would double the time
            for at in range(count):
                log_sizes[at] += np.log(sizes[at])
                sizes[at] = 1
            if stop[0]:
                break
    return states, squares, log_sizes


@kernel
def _project(
    models: Array, states: Array, scales: Array, weights: Array, horizon: int, stop: Array
) -> tuple[Array, Array]:
    mean, variance = np.zeros(horizon), np.zeros(horizon)
    for step in range(horizon):
        if stop[0]:
            break
        _advance(models, states)
        for at in range(len(weights)):
            mean[step] += weights[at] * (states[LEVEL, at] + states[NOISE, at])
        for at in range(len(weights)):
            own = scales[at] * (states[LL, at] + 2 * states[LN, at] + states[NN, at])
            variance[step] += weights[at] * (own + (states[LEVEL, at] + states[NOISE, at] - mean[step]) ** 2)
    return mean, variance


@kernel
def _whiten(model: Array, columns: Array, is_known: Array) -> tuple[Array, float]:
    """The covariances, and so the gains, are the same for all columns."""
    state, (steps, width) = _first_states(model, 0.0), columns.shape
    means, errors = np.zeros((3, width)), np.zeros((steps, width))
    squares, sizes, log_sizes = np.zeros(1), np.ones(1), 0.0
    for column in range(width):
        means[LEVEL, column] = columns[0, column]
    for step in range(1, steps):
        _advance(model, state)
        for column in range(width):
            means[LEVEL, column] += means[SLOPE, column]
            means[SLOPE, column] *= model[DAMPING, 0]
            means[NOISE, column] *= model[MEMORY, 0]
        if is_known[step]:
            state[LEVEL, 0], state[SLOPE, 0], state[NOISE, 0], sizes[0] = 0.0, 0.0, 0.0, 1.0
            _observe(state, 1.0, squares, sizes)  # an error of 1 leaves the gains as the means
            log_sizes += np.log(sizes[0])
            for column in range(width):
                error = columns[step, column] - means[LEVEL, column] - means[NOISE, column]
                errors[step, column] = error / np.sqrt(sizes[0])
                for part in range(3):
                    means[part, column] += state[part, 0] * error
    return errors, log_sizes
