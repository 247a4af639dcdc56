"""One execution of a table function: rows come in, the body runs for each group, and the result waits to be fetched."""

import re
import sys
import threading
import traceback
from collections.abc import Mapping
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.bridge import groups
from dbmine.bridge.bodies import Bodies
from dbmine.bridge.call import POSITION, Call
from dbmine.bridge.declare import Result
from dbmine.bridge.dictionary import Dictionary
from dbmine.bridge.feeds import Key, KeyOf, Rows
from dbmine.bridge.intake import Intake
from dbmine.bridge.results import CARRIERS, ResultColumn, carrier_of, look_up, map_leaves, row_count, to_arrow
from dbmine.runtime import Array, Cancelled, InputError, Work
from dbmine.runtime.texts import Spool

POLL_SECONDS = 0.05
_PROBLEMS: dict[type[BaseException], str] = {
    Cancelled: "interrupted",
    KeyboardInterrupt: "interrupted",
    MemoryError: "the machine ran out of memory. Pass fewer rows",
}
_EXPECTED: tuple[type[BaseException], ...] = (InputError, OSError, *_PROBLEMS)
_UNITS = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB"]


class Run:
    def __init__(self, call: Call, environment: Mapping[str, Any]) -> None:
        self.call = call
        may_reach_out = environment["enable_external_access"]
        self.work = Work(
            call.name,
            environment["threads"],
            _parse_size(environment["memory_limit"]),
            call.arguments.get("max_results", sys.maxsize),
            spill_directory=environment["temp_directory"] or None if may_reach_out else None,
            disk_limit=_parse_size(environment["max_temp_directory_size"]),
            cluster=call.database.cluster if may_reach_out else None,
        )
        self.problem: str | None = None
        self.has_ended = False
        self.columns: list[ResultColumn] = []
        self._kept: list[object] = []
        self._input_rows = 0
        self._catalog = environment["catalog"]
        self._dictionaries = {
            domain: Dictionary(self.work, all(isinstance(each.feed, Key) and each.feed.anonymous for each in inputs))
            for domain, inputs in call.domains.items()
        }
        self._spool = Spool(self.work)
        self._intakes = [
            Intake(
                call.inputs[relation], self._dictionaries, self._spool, self.work, reads.spills(call), reads.room(call)
            )
            for relation, reads in call.function.relations.items()
            if relation in call.inputs
        ]

    def receive(self, relation: int, count: int, columns: tuple[Any, ...]) -> None:
        try:
            if intakes := self._intakes:
                intakes[relation].add(count, columns)
        except _EXPECTED as error:
            self.fail(error)

    def finish(self, input_rows: int) -> int:
        """Compute the result and return its size. The work has its own thread, so Ctrl-C need not wait for it.

        `input_rows` counts a row function's rows, those that were left out included.
        """
        self._input_rows = input_rows
        if self.problem is not None:
            return 0
        outcome: Future[int] = Future()
        intakes, self._intakes = self._intakes, []
        try:
            threading.Thread(target=self._compute_into, args=(outcome, intakes), name="dbmine").start()
            self._wait_for(outcome)
            return outcome.result()
        except _EXPECTED as error:
            self.fail(error)
            traceback.clear_frames(error.__traceback__)  # they hold the call's arrays, in a cycle
            return 0
        finally:
            self.work.close()
            self.has_ended = True

    @property
    def has_rows_left(self) -> bool:
        return bool(self._kept) or not all(column.is_fetched for column in self.columns)

    def fail(self, error: BaseException) -> None:
        """Note the first problem, stop the work and free the input."""
        if self.problem is None:
            self.problem = next((text for kind, text in _PROBLEMS.items() if isinstance(error, kind)), str(error))
        self.work.cancel()
        self.work.bar.close()
        self._intakes, self._dictionaries, self._spool = [], {}, Spool(self.work)

    def _wait_for(self, outcome: Future[int]) -> None:
        while not outcome.done():
            try:
                wait([outcome], POLL_SECONDS)
                self.work.bar.draw()
            except KeyboardInterrupt:
                self.work.cancel()
            if self.work.stop[0] and not self.call.function.effect:
                raise Cancelled

    def _compute_into(self, outcome: Future[int], intakes: list[Intake]) -> None:
        try:
            outcome.set_result(self._compute(intakes))
        except BaseException as error:
            self.columns = []
            outcome.set_exception(error)

    def _compute(self, intakes: list[Intake]) -> int:
        relations, values = self._gather(intakes)
        outputs = self.call.outputs.values()
        self.columns = [ResultColumn(values[kind.domain] if isinstance(kind, KeyOf) else None) for kind in outputs]
        size, positions = 0, []
        bodies, split = (
            Bodies(self.call, values, self._catalog, self._kept),
            groups.split(self.call, relations, values, self.work),
        )
        is_large = any(rows.is_on_disk for rows in relations.values()) or self._spool.bytes_seen > self.work.spill_bytes
        for group, results in bodies.results(split, self.work, can_travel=not is_large):
            with bodies.naming(group):
                size += sum(self._keep(group, result) for result in results)
            if self.call.annotated:
                positions.append(group.relations[self.call.annotated][POSITION][:].astype(np.int64, copy=False))
        return self._align(positions, size) if self.call.annotated else size

    def _align(self, positions: list[Array], size: int) -> int:
        """Put a row function's results in the order of its input."""
        assert size == sum(map(len, positions)), "a row function returns a row for each row"
        order = np.full(self._input_rows, -1)
        order[np.concatenate([np.empty(0, np.int64), *positions])] = np.arange(size)
        for column, kind in zip(self.columns, self.call.outputs.values(), strict=True):
            carrier = None if isinstance(kind, KeyOf) else CARRIERS[carrier_of(kind)]
            column.rearrange(pa.array(order, mask=order < 0), carrier)
        return self._input_rows

    def _gather(self, intakes: list[Intake]) -> tuple[dict[str, Rows], dict[str, Any]]:
        dictionaries = self._dictionaries
        for intake in intakes:
            intake.flush()
        self.work.check()
        pa.default_memory_pool().release_unused()
        values, recodings = {}, {}
        for domain, inputs in self.call.domains.items():
            ordered = any(isinstance(each.feed, Key) and each.feed.ordered for each in inputs)
            values[domain], recodings[domain] = dictionaries[domain].settle(ordered)
        pa.default_memory_pool().release_unused()  # NumPy, which the method uses, cannot reuse Arrow's free memory
        return {name: intake.rows(recodings) for name, intake in zip(self.call.inputs, intakes, strict=True)}, values

    def _keep(self, group: groups.Group, result: Result) -> int:
        count = row_count(result)
        if count == 0:
            return 0
        self.work.hold_rows(count)
        pieces = [pa.array(np.full(count, code, np.int32)) for code in group.codes if not self.call.annotated]
        for name, kind in self.call.own_outputs.items():
            piece = to_arrow(result[name])
            if isinstance(kind, KeyOf) and (chosen := group.chosen[kind.domain]) is not None:
                piece = map_leaves(piece, partial(look_up, pa.array(chosen)))
            pieces.append(piece)
        self.work.hold(sum(piece.nbytes for piece in pieces))
        for column, piece in zip(self.columns, pieces, strict=True):
            column.append(piece)
        return count


def _parse_size(text: str) -> int:
    """Bytes in a size as DuckDB shows it, such as '18.8 GiB'."""
    match = re.fullmatch(r"([\d.]+) (\w+)", text)
    return int(float(match[1]) * 1024 ** _UNITS.index(match[2])) if match and match[2] in _UNITS else 2**62
