"""Calling a function's body for each group: in turn, side by side on threads, or on a cluster's workers."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, islice, tee
from typing import Any

from dbmine.bridge.call import GROUP_PREFIX, Call
from dbmine.bridge.context import Context, Keys
from dbmine.bridge.declare import Result
from dbmine.bridge.feeds import Rows
from dbmine.bridge.groups import Group
from dbmine.bridge.results import row_count
from dbmine.runtime import InputError, Work
from dbmine.runtime.texts import Spool, Texts

_GROUPS_A_TASK = 64


@dataclass(frozen=True)
class Bodies:
    call: Call
    values: Mapping[str, Any]  # of each key domain
    catalog: str
    kept: list[object] = field(default_factory=list)

    def results(
        self, groups: Iterator[Group], work: Work, *, can_travel: bool
    ) -> Iterator[tuple[Group, Iterable[Result]]]:
        """Groups that cannot travel run here, where their method may still spread its own work over the cluster."""
        if work.cluster and can_travel and not self.call.function.local:
            first = list(islice(groups, 2))
            groups = chain(first, groups)
            if len(first) > 1:
                sent, known = tee(_batches(groups))
                answers = work.spread(_run_batch, ([_for_travel(each) for each in batch] for batch in sent), self)
                for batch, results in zip(known, answers, strict=True):
                    yield from zip(batch, results, strict=True)
                return
        if not self.call.function.parallel or not can_travel:
            yield from ((group, self.run(group, work)) for group in groups)
            return
        while batch := list(islice(groups, 16 * work.threads)):
            yield from zip(batch, work.map(lambda group: self.run_whole(group, work), batch), strict=True)

    def run(self, group: Group, work: Work) -> Iterator[Result]:
        call, function = self.call, self.call.function
        if call.annotated and len(group.relations[call.annotated]) == 0:
            return
        given = {**call.arguments, **group.relations}
        keys = {domain: Keys(self.values[domain], chosen) for domain, chosen in group.chosen.items()}
        context = Context(call, work, keys, self.catalog, self.kept)
        results = function.body(context, **{each.name: given.get(each.name) for each in function.own_parameters})
        yield from [results] if isinstance(results, Mapping) else results

    def run_whole(self, group: Group, work: Work) -> list[Result]:
        results, count = [], 0
        with self.naming(group):
            for result in self.run(group, work):
                work.need_rows(count := count + row_count(result))
                results.append(result)
        return results

    @contextmanager
    def naming(self, group: Group) -> Iterator[None]:
        """Say in which group an error arose."""
        try:
            yield
        except InputError as error:
            parts = [
                f"{column.name} = {self.values[GROUP_PREFIX + column.name][code].as_py() if code >= 0 else 'NULL'}"
                for column, code in zip(self.call.group_columns, group.codes, strict=True)
            ]
            raise InputError(f"where {' and '.join(parts)}: {error}" if parts else str(error)) from error


def _batches(groups: Iterator[Group]) -> Iterator[list[Group]]:
    """Single groups at first, so that a few long ones share out well; then more, since each task has its cost."""
    done = 0
    while batch := list(islice(groups, min(1 + done // 16, _GROUPS_A_TASK))):
        done += len(batch)
        yield batch


@dataclass(frozen=True)
class _SentTexts:
    batches: list[Any]


def _for_travel(group: Group) -> Group:
    return _changed(group, lambda column: _SentTexts(list(column.batches())) if isinstance(column, Texts) else column)


def _run_batch(groups: list[Group], bodies: Bodies, work: Work) -> list[list[Result]]:
    def arrived(column: Any) -> Any:
        return Texts.of(column.batches, Spool(work)) if isinstance(column, _SentTexts) else column

    return [bodies.run_whole(_changed(group, arrived), work) for group in groups]


def _changed(group: Group, change: Any) -> Group:
    relations = {
        relation: Rows(len(rows), {name: change(column) for name, column in rows.columns.items()})
        for relation, rows in group.relations.items()
    }
    return replace(group, relations=relations)
