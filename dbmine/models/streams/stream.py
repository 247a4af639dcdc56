"""One stream's state, and what the next rows make of it."""

from collections import deque
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from dbmine.features.encoding import Encoded
from dbmine.features.raw import RawTable
from dbmine.features.types import family_of
from dbmine.models.distributions import Distribution
from dbmine.models.fitting import Examples, Problem, prepare, with_distributions
from dbmine.models.model import Model, Part, likeliest
from dbmine.models.stored import Stored
from dbmine.models.streams.cases import Cases
from dbmine.models.streams.growing import grow_sample
from dbmine.models.streams.settings import MAX_SAMPLE, Settings
from dbmine.runtime import Array, InputError, Work
from dbmine.runtime.arguments import check_options

ALGORITHM = "stream_trees"

_JUDGING_SHARE = 3  # one row in so many


@dataclass(frozen=True)
class Setup:
    """What all the streams of a model table share."""

    target: str
    target_type: str
    time: str
    columns: tuple[tuple[str, str], ...]
    keep_all: bool
    positive: str | None  # as the user named it
    settings: Settings

    @classmethod
    def of(cls, model: Model) -> Self:
        stored = _state_of(model)
        columns = tuple(
            (each.text("column"), each.text("type")) for each in stored.child("pending").children("columns")
        )
        stored.require(all(family_of(kind) for _, kind in columns), "columns")
        stored.require(set(model.columns) <= {name for name, _ in columns}, "columns")
        settings = Settings(**check_options(Settings, ALGORITHM, model.params))
        positive = stored.text("positive") if stored.has("positive") else None
        return cls(
            str(model.target),
            model.target_type,
            stored.text("time"),
            columns,
            stored.flag("keep_all"),
            positive,
            settings,
        )


def _state_of(model: Model) -> Stored:
    if model.stream is None or len(model.parts) > 1 or not model.classes:
        raise InputError(
            f"only what stream_trees returned can be updated, not '{model.algorithm[:40]}'. Train it again"
        )
    return Stored(model.stream, "stream: ")


@dataclass
class Stream:
    setup: Setup
    classes: tuple[str, ...]
    pending: Cases  # the start of the next sample
    size: int  # of the next sample
    history: deque[dict[str, Any]]
    rows: int = 0
    samples: int = 0
    last_time: tuple[float, str] = (-np.inf, "")
    tree: Part | None = None
    predictions: Distribution | None = None
    _tree_sample: RawTable | None = field(default=None, init=False)  # of a tree that has no distributions yet

    @classmethod
    def begin(cls, setup: Setup, classes: tuple[str, ...]) -> Self:
        history: deque[dict[str, Any]] = deque(maxlen=setup.settings.max_history)
        return cls(setup, classes, Cases.none(setup.columns), setup.settings.min_sample, history)

    @classmethod
    def resume(cls, model: Model, classes: tuple[str, ...], places: Array) -> Self:
        """`places` has the place among `classes` of each of the model's own."""
        stream, stored = cls.begin(Setup.of(model), classes), _state_of(model)
        pending = Cases.load(stored.child("pending"), len(model.classes))
        stream.pending = replace(pending, target=places[pending.target])
        stream.size = int(stored.number("size", max(len(pending) + 1, 3), MAX_SAMPLE + 1))
        stream.rows, stream.samples = model.rows, int(stored.number("samples", 0 if len(pending) else 1, 2**63))
        stream.last_time = stored.number("last_number"), stored.text("last_time")
        stream.history.extend(map(_entry, stored.children("history")))
        if stream.samples:
            [tree] = model.parts
            stored.require((np.diff(places) > 0).all(), "classes")
            stream.tree = replace(tree, classes=tuple(places[list(tree.classes)].tolist()))
            if model.predictions and len(model.predictions.shares) == len(places) + 1:
                shares = np.bincount(places, model.predictions.shares[:-1], len(classes) + 1)
                stream.predictions = Distribution(np.arange(len(classes) - 1.0), shares)
        return stream

    def add(self, cases: Cases, times: Array, time_texts: Any, work: Work) -> None:
        """Rows in order of time."""
        if not np.isfinite(times).all():
            raise InputError(f"time '{self.setup.time}' is infinite or NaN in a row. Filter it out in a subquery")
        if times[0] < self.last_time[0]:
            raise InputError(
                f"t has a row at {time_texts[0].as_py()}, and the stream has got to {self.last_time[1]}. "
                "Pass only the rows after its last_time"
            )
        self.last_time, self.rows = (float(times[-1]), time_texts[-1].as_py()), self.rows + len(cases)
        waiting = self.pending + cases
        while len(waiting) >= self.size:
            work.check()
            sample, waiting = waiting[: self.size], waiting[self.size :]
            self._learn(sample, time_texts[len(cases) - len(waiting) - 1].as_py(), work)
        self.pending = waiting

    def _learn(self, sample: Cases, time: str, work: Work) -> None:
        # The latest rows judge: any between the others would favour the new tree wherever neighbours are alike.
        raw, border = sample.raw(), len(sample) - len(sample) // _JUDGING_SHARE
        seen, unseen = slice(border), slice(border, None)
        candidate, size = self._grown(raw.take(seen), sample.target[seen], work)
        # A sample that spans a change shows no gain, and would ask for the longest wait just when the tree is wrong.
        self.size = min(size, 2 * len(sample))
        new_error = _mistakes(candidate, raw.take(unseen), sample.target[unseen]).mean()
        mistakes = None if self.tree is None else _mistakes(self.tree, raw, sample.target)
        old_error = None if mistakes is None else float(mistakes[unseen].mean())
        is_replaced = bool(old_error is None or new_error < old_error)
        if is_replaced:
            self.tree, self._tree_sample = candidate, raw
        self.samples += 1
        self.history.append({
            "sample": self.samples, "time": time, "rows": len(sample),
            "accuracy": None if mistakes is None else float(1 - mistakes.mean()),
            "old_error": old_error, "new_error": float(new_error), "replaced": is_replaced,
        })  # fmt: skip

    def _grown(self, raw: RawTable, target: Array, work: Work) -> tuple[Part, int]:
        """A tree, and how many rows the next sample needs."""
        setup = self.setup
        problem = Problem(setup.target, setup.target_type, self.classes, None, 0, setup.keep_all)
        training, seen = prepare(problem, Examples(raw, target, None, _keys(raw)), False, work)
        tree, size = grow_sample(training, setup.settings)
        return Part(training.encoding, tree, seen), size

    def model(self, positive: str | None, work: Work) -> Model:
        """Until the first sample is whole, the tree is one of the rows so far."""
        setup, tree, raw = self.setup, self.tree, self._tree_sample
        if tree is None:
            raw = self.pending.raw()
            tree, _ = self._grown(raw, self.pending.target, work)
        state = {
            "time": setup.time,
            "keep_all": setup.keep_all,
            "positive": setup.positive,
            "size": self.size,
            "samples": self.samples,
            "history": list(self.history),
            "last_number": self.last_time[0],
            "last_time": self.last_time[1],
            "pending": self.pending.fields(),
        }
        described = self.rows, setup.target, setup.target_type, self.classes, positive, False, asdict(setup.settings)
        model = Model(ALGORITHM, "classification", (tree,), *described, self.predictions, state)
        return model if raw is None else with_distributions(model, raw, _keys(raw), work)


def _entry(stored: Stored) -> dict[str, Any]:
    entry: dict[str, Any] = {"sample": int(stored.number("sample", 1, 2**63)), "time": stored.text("time")}
    entry["rows"] = int(stored.number("rows", 1, MAX_SAMPLE + 1))
    entry |= {key: stored.number(key) if stored.has(key) else None for key in ("accuracy", "old_error", "new_error")}
    return entry | {"replaced": stored.flag("replaced")}


def _keys(raw: RawTable) -> Array:
    """Evenly scattered, and the same in every call."""
    return np.arange(len(raw), dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)


def _mistakes(tree: Part, raw: RawTable, target: Array) -> Array:
    return np.asarray(np.array(tree.classes)[likeliest(tree.shape.outputs(Encoded(tree.encoding, raw)))] != target)
