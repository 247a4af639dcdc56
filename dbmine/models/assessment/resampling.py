"""Estimating how well an algorithm does on rows that it has not seen."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dbmine.features.shuffling import generator
from dbmine.models.assessment.metrics import measure
from dbmine.models.assessment.names import RANKINGS, Method
from dbmine.models.fitting import Examples, Problem, fit
from dbmine.models.model import Model
from dbmine.runtime import Array, InputError, Kept, Work

LEAVE_ONE_OUT_ROWS = 10_000
_OUT_OF_BAG = 0.632
_ROWS_TO_JUDGE = 5  # a smaller fold has no metrics of its own

Candidate = tuple[str, dict[str, Any]]
"""An algorithm and its options."""


@dataclass(frozen=True)
class Estimate:
    values: dict[str, float]
    deviations: dict[str, float]  # between rounds
    seconds: float


@dataclass(frozen=True)
class _Round:
    model: Model  # without its parts, which are no longer needed
    tested: Array
    outputs: Array
    seconds: float


class _Rounds:
    """Which rows each round learns from and tests. This is what a worker needs."""

    def __init__(self, problem: Problem, examples: Examples, method: Method, folds: int, test: float) -> None:
        self.problem, self.examples, self.method, self.test = problem, examples, method, test
        self.strata = examples.target if problem.classes else np.zeros(len(examples), np.int32)
        self.is_partition = method in ("kfold", "leave_one_out")
        self.count = {"holdout": 1, "leave_one_out": len(examples), "kfold": min(folds, len(examples))}.get(
            method, folds
        )
        self.folds = np.empty(len(examples), np.int64)  # dealt class by class, so that each fold has its share
        self.folds[np.argsort(self.strata, kind="stable")] = np.arange(len(examples)) % self.count

    def split(self, number: int) -> tuple[Array, Array]:
        """The rising rows to learn from, and those to test. The bootstrap's extra, last round has all rows in both."""
        count, random = len(self.strata), generator(self.problem.seed, number)
        if self.is_partition:
            is_tested = self.folds == number
        elif self.method == "bootstrap":
            if number == self.count:
                return np.arange(count), np.arange(count)
            drawn = np.sort(random.integers(count, size=count))
            return drawn, np.flatnonzero(np.bincount(drawn, minlength=count) == 0)
        else:
            size = min(max(round(self.test * count), 1), count - 1)
            by_class = np.lexsort([random.random(count), self.strata])
            is_tested = np.zeros(count, bool)
            is_tested[by_class[(2 * np.arange(size) + 1) * count // (2 * size)]] = True
        return np.flatnonzero(~is_tested), np.flatnonzero(is_tested)


def _run_round(task: tuple[Candidate, int], rounds: _Rounds, work: Work) -> _Round:
    began, (learned, tested) = time.perf_counter(), rounds.split(task[1])
    model = fit(rounds.problem, rounds.examples.take(learned), *task[0], work)
    outputs = model.all_outputs(rounds.examples.raw.take(tested), work)
    return _Round(replace(model, parts=()), tested, outputs, time.perf_counter() - began)


class Resampling:
    """The rounds of one method. Each learns from some rows, preparation included, and scores others."""

    def __init__(
        self, problem: Problem, examples: Examples, method: Method, folds: int, test: float, work: Work
    ) -> None:
        if len(examples) < 2:
            raise InputError("t has one row with a target, and validation needs some to learn from and some to test")
        if method == "leave_one_out" and len(examples) > LEAVE_ONE_OUT_ROWS:
            raise InputError(f"leave_one_out would train over {LEAVE_ONE_OUT_ROWS:,} models. Use method := 'kfold'")
        work.need(8 * len(examples) * (len(examples.raw.columns) + 3) * (1 + min(work.threads, folds)))
        self._order, self._work = np.argsort(examples.keys), work
        self._rounds = _Rounds(problem, examples.take(self._order), method, folds, test)
        self._kept = Kept.of(self._rounds)

    def estimate(self, candidates: Sequence[Candidate]) -> list[Estimate]:
        estimates: list[Estimate] = []
        step = -(-4 * self._work.lanes // self._rounds.count)  # enough to keep all threads busy; their outputs are held
        for start in range(0, len(candidates), step):
            estimates += map(self._summary, self._run(candidates[start : start + step]))
        return estimates

    def unseen_outputs(self, candidate: Candidate) -> tuple[Model, Array]:
        """For a partition: each example's outputs from the round that did not learn from it."""
        [rounds] = self._run([candidate])
        outputs = np.empty((len(self._order), rounds[0].outputs.shape[1]))
        for each in rounds:
            outputs[self._order[each.tested]] = each.outputs
        return rounds[0].model, outputs

    def _run(self, candidates: Sequence[Candidate]) -> list[list[_Round]]:
        count = self._rounds.count + (self._rounds.method == "bootstrap")
        tasks = [(candidate, number) for candidate in candidates for number in range(count)]
        rounds = list(self._work.spread(_run_round, tasks, self._kept))
        return [rounds[start : start + count] for start in range(0, len(rounds), count)]

    def _summary(self, rounds: list[_Round]) -> Estimate:
        seconds = sum(each.seconds for each in rounds)
        if self._rounds.is_partition and not all(map(self._is_judgeable, rounds)):
            pooled = self._measure(rounds) | self._rankings(rounds)
            return Estimate(pooled, dict.fromkeys(pooled, np.nan), seconds)
        on_training = self._measure([rounds[-1]]) if self._rounds.method == "bootstrap" else None
        found = [self._measure([each]) for each in rounds[: self._rounds.count] if len(each.tested)]
        if not found:
            raise InputError("every bootstrap sample drew every row. Pass more rows, or raise folds")
        values, deviations = {}, {}
        for name in found[0]:
            known = np.array([each[name] for each in found if not np.isnan(each[name])])
            if on_training:
                known = _OUT_OF_BAG * known + (1 - _OUT_OF_BAG) * on_training[name]
            values[name] = known.mean() if len(known) else np.nan
            deviations[name] = known.std(ddof=1) if len(known) > 1 else np.nan
        return Estimate(values, deviations, seconds)

    def _rankings(self, rounds: list[_Round]) -> dict[str, float]:
        """AUC and KS of folds too small for metrics of their own.

        Pooled as they are, scores would mislead: a model that lost a positive row to its fold scores lower. So average
        the folds that have these metrics, or failing that take each model's class shares out of its scores.
        """
        if not (count := len(self._rounds.problem.classes)):
            return {}
        found = [self._measure([each]) for each in rounds if len(each.tested) > 1]
        if found := [each for each in found if not np.isnan(each["auc"])]:
            return {name: float(np.mean([each[name] for each in found])) for name in RANKINGS}
        examples = self._rounds.examples
        weights = np.ones(len(examples)) if examples.weights is None else examples.weights
        totals, evened = np.bincount(examples.target, weights, count), []
        for each in rounds:
            learned = totals - np.bincount(examples.target[each.tested], weights[each.tested], count)
            odds = each.outputs * np.divide(totals, learned, out=np.zeros(count), where=learned > 1e-9 * totals)
            evened.append(replace(each, outputs=(odds / odds.sum(axis=1, keepdims=True)).round(9)))
        return {name: value for name, value in self._measure(evened).items() if name in RANKINGS}

    def _is_judgeable(self, fold: _Round) -> bool:
        has_each_class = len(np.unique(self._rounds.strata[fold.tested])) >= len(self._rounds.problem.classes)
        return has_each_class and len(fold.tested) >= _ROWS_TO_JUDGE

    def _measure(self, rounds: list[_Round]) -> dict[str, float]:
        rows, weights = np.concatenate([each.tested for each in rounds]), self._rounds.examples.weights
        outputs = np.concatenate([each.outputs for each in rounds])
        return measure(
            rounds[0].model, self._rounds.examples.target[rows], outputs, None if weights is None else weights[rows]
        )
