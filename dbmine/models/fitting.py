"""From labelled rows to a model. Everything is learned here, so a fold that calls `fit` sees nothing of other rows."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dbmine.features.encoding import Encoded, Encoding
from dbmine.features.learning import learn_encoding
from dbmine.features.raw import RawTable
from dbmine.features.shuffling import row_keys, rows_with_least
from dbmine.models.algorithms import ALGORITHMS
from dbmine.models.constant import Constant, baseline
from dbmine.models.distributions import SAMPLE_ROWS, Distribution
from dbmine.models.model import Model, Part
from dbmine.models.shape import Shape, Training
from dbmine.runtime import Array, Work
from dbmine.runtime.disk import is_on_disk, pieces_of, transformed

_ALWAYS_SORTED_ROWS = 100_000  # up to here sorting is cheap, and makes even the rounding repeat


@dataclass(frozen=True)
class Problem:
    """What to learn, whichever rows and algorithm it is learned from."""

    target: str
    target_type: str
    classes: tuple[str, ...]  # none for regression
    positive: str | None
    seed: int
    keep_all: bool = False  # the features were named, so none is dropped
    text_features: tuple[str, ...] = ()


@dataclass(frozen=True)
class Examples:
    raw: RawTable
    target: Array  # int32 places in the problem's classes, or float64
    weights: Array | None
    keys: Array = field(default_factory=lambda: np.empty(0, np.uint64))

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Array) -> "Examples":
        weights = None if self.weights is None else self.weights[rows]
        return Examples(
            self.raw.take(rows), self.target[rows], weights, self.keys[rows] if len(self.keys) else self.keys
        )

    def where(self, is_kept: Any, work: Work) -> "Examples":
        """For examples without keys, which may wait on disk."""

        def kept(column: Any) -> Any:
            return transformed(lambda own, flags: own[flags], work, column, is_kept)

        target, weights = kept(self.target), None if self.weights is None else kept(self.weights)
        columns = [replace(column, values=kept(column.values)) for column in self.raw.columns.values()]
        return Examples(RawTable(len(target), columns), target, weights)

    def with_keys(self, seed: int, work: Work) -> "Examples":
        columns = [column.values for column in self.raw.columns.values()]
        columns += [self.target] if self.weights is None else [self.target, self.weights]
        return replace(self, keys=row_keys(len(self), columns, seed, work))


def fit(
    problem: Problem,
    examples: Examples,
    algorithm: str,
    options: dict[str, Any],
    work: Work,
    *,
    monitored: bool = False,
) -> Model:
    """`examples` has keys. A `monitored` model also keeps its training distributions."""
    method = ALGORITHMS[algorithm]
    is_sorted_first = not is_on_disk(examples.keys) and (not method.any_order or len(examples) <= _ALWAYS_SORTED_ROWS)
    if is_sorted_first and (examples.keys[1:] < examples.keys[:-1]).any():
        work.need(8 * len(examples) * (len(examples.raw.columns) + 3))
        examples = examples.take(np.argsort(examples.keys))
    training, seen = prepare(problem, examples, method.takes_bags, work)
    part = Part(training.encoding, _shape(training, algorithm, options), seen)
    described = problem.target, problem.target_type, problem.classes, problem.positive
    model = Model(
        algorithm, "classification" if seen else "regression", (part,), len(examples), *described, params=options
    )
    return with_distributions(model, examples.raw, examples.keys, work) if monitored else model


def prepare(problem: Problem, examples: Examples, takes_bags: bool, work: Work) -> tuple[Training, tuple[int, ...]]:
    """The rows encoded, and which of the problem's classes they hold."""
    target, seen = examples.target, np.empty(0, int)
    if problem.classes:
        seen = np.flatnonzero(sum(np.bincount(own, minlength=len(problem.classes)) for own in pieces_of(target)))
        if len(seen) < len(problem.classes):
            target = transformed(lambda own: np.searchsorted(seen, own).astype(np.int32), work, target)
    encoding = learn_encoding(examples.raw, work, keep_all=problem.keep_all, skip=problem.text_features)
    if problem.text_features:
        from dbmine.features.words import learn_bag, learn_words

        texts = [examples.raw[name] for name in problem.text_features]
        if takes_bags:
            encoding = Encoding(encoding.features, tuple(bag for bag in map(learn_bag, texts) if bag.levels))
        else:
            targets = np.eye(len(seen))[target] if problem.classes else target[:, None]
            encoding = Encoding((*encoding.features, *(word for text in texts for word in learn_words(text, targets))))
    rows = Encoded(encoding, examples.raw)
    return Training(rows, target, len(seen), examples.weights, examples.keys, problem.seed, work), tuple(seen.tolist())


def _shape(training: Training, algorithm: str, options: dict[str, Any]) -> Shape:
    first = training.target[:1]
    if all((own == first).all() for own in pieces_of(training.target)):
        return Constant(np.ones(1) if training.classes else first.copy())
    if not training.encoding.columns:
        return baseline(training)
    return ALGORITHMS[algorithm].learn(training, **options)


def with_distributions(model: Model, raw: RawTable, keys: Array, work: Work) -> Model:
    """A one-part model with what `drift` compares against, from a sample of its training rows."""
    [part] = model.parts
    sample = Encoded(part.encoding, raw.take(rows_with_least(keys, SAMPLE_ROWS)))
    distributions = tuple(
        Distribution.of_numbers(values)
        if each.kind in ("number", "word")
        else Distribution.of_levels(values, len(each.levels))
        for each, values in zip(sample.features, sample.columns, strict=True)
    )
    outputs = model.all_outputs(sample.raw.take(slice(part.shape.monitored_rows)), work)
    if model.task == "regression" or model.monitors_score:
        predictions = Distribution.of_numbers(model.monitored(outputs))
    elif model.task == "clustering":
        predictions = Distribution.of_levels(outputs[:, 0], int(np.nanmax(outputs[:, 0], initial=0)) + 2)
    else:
        predictions = Distribution.of_levels(model.choices(outputs), len(model.classes))
    return replace(model, parts=(replace(part, distributions=distributions),), predictions=predictions)
