"""How well predictions match what happened. A metric that the rows leave undefined is NaN."""

import numpy as np

from dbmine.models.assessment.curves import running_totals
from dbmine.models.assessment.names import OF_REGRESSION
from dbmine.models.model import Model
from dbmine.runtime import Array, InputError

_LEAST_PROBABILITY = 1e-15


def measure(
    model: Model, actual: Array, outputs: Array, weights: Array | None = None, threshold: float | None = None
) -> dict[str, float]:
    """`actual` holds values, or places in the model's classes. A later place is a class that the model never saw."""
    weights = np.ones(len(actual)) if weights is None else weights
    with np.errstate(invalid="ignore", divide="ignore"):
        if not model.classes:
            return _of_values(actual, outputs[:, 0], weights)
        positive = model.classes.index(model.positive) if model.positive in model.classes else None
        found = _of_choices(actual, model.choices(outputs, threshold), weights, positive)
        return found | _of_probabilities(actual, outputs, weights, positive)


def chosen_metric(metric: str | None, classes: int) -> str:
    """The one metric to judge by."""
    if metric is not None and (metric in OF_REGRESSION) == bool(classes):
        raise InputError(f"metric '{metric}' does not measure {'classification' if classes else 'regression'}")
    return metric or {0: "rmse", 2: "auc"}.get(classes, "accuracy")


def durbin_watson(residuals: Array, times: Array) -> float:
    """Near 2 if each error says nothing of the next. Errors at one time are averaged, having no order."""
    counts = np.bincount(times)
    series = np.bincount(times, residuals)[counts > 0] / counts[counts > 0]
    squares = float(np.sum(series**2))
    return float(np.sum(np.diff(series) ** 2)) / squares if squares and len(series) > 1 else np.nan


def _of_values(actual: Array, predicted: Array, weights: Array) -> dict[str, float]:
    errors = actual - predicted
    squared = np.average(errors**2, weights=weights)
    spread = np.average((actual - np.average(actual, weights=weights)) ** 2, weights=weights)
    r2 = 1 - squared / spread if np.ptp(actual) else np.nan
    return {"rmse": np.sqrt(squared), "mae": np.average(np.abs(errors), weights=weights), "r2": r2}


def _of_choices(actual: Array, chosen: Array, weights: Array, positive: int | None) -> dict[str, float]:
    """Precision, recall and F1 are the positive class's, or else the mean over the classes that occur."""
    size = max(actual.max(), chosen.max(), positive or 0) + 1
    held, said = np.bincount(actual, weights, size), np.bincount(chosen, weights, size)
    right = np.bincount(actual, weights * (actual == chosen), size)
    accuracy, by_chance = right.sum() / held.sum(), np.sum(held * said) / held.sum() ** 2
    judged = np.flatnonzero(held + said) if positive is None else [positive]
    return {
        "accuracy": accuracy,
        "balanced_accuracy": np.mean(right[held > 0] / held[held > 0]),
        "kappa": (accuracy - by_chance) / (1 - by_chance),
        "precision": np.nan_to_num(right / said)[judged].mean(),
        "recall": np.nan_to_num(right / held)[judged].mean() if held[judged].any() else np.nan,
        "f1": np.mean((2 * right / (held + said))[judged]),
    }


def _of_probabilities(actual: Array, outputs: Array, weights: Array, positive: int | None) -> dict[str, float]:
    count = outputs.shape[1]
    given = np.where(actual < count, outputs[np.arange(len(actual)), np.minimum(actual, count - 1)], 0.0)
    judged = [each for each in np.unique(actual) if each < count] if positive is None else [positive]
    areas, gaps = zip(
        *[_separation(outputs[:, each], actual == each, weights) for each in judged] or [(np.nan,) * 2], strict=True
    )
    squared_errors = np.einsum("ij,ij->i", outputs, outputs) - 2 * given + 1
    return {
        "auc": float(np.mean(areas)),
        "ks": float(np.mean(gaps)),
        "log_loss": np.average(-np.log(np.maximum(given, _LEAST_PROBABILITY)), weights=weights),
        "brier": np.average(squared_errors, weights=weights) / (2 if count <= 2 else 1),
    }


def _separation(scores: Array, is_positive: Array, weights: Array) -> tuple[float, float]:
    """The area under the ROC curve, and its greatest height above the diagonal."""
    _, (hits, misses) = running_totals(scores, weights * is_positive, weights * ~is_positive)
    true_rate, false_rate = np.append(0, hits / hits[-1]), np.append(0, misses / misses[-1])
    return float(np.trapezoid(true_rate, false_rate)), float((true_rate - false_rate).max())
