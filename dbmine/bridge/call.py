"""One call of a table function: its checked arguments, and what it reads and returns given its inputs' columns."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from dbmine.bridge.database import Database
from dbmine.bridge.declare import FUNCTIONS, REQUIRED, STEPS, Returns, RowFunction, TableFunction
from dbmine.bridge.feeds import Feed, Key, KeyOf
from dbmine.bridge.schema import Column, Schema
from dbmine.runtime import InputError
from dbmine.runtime.quoting import builtin, literal

GROUP_PREFIX = "group_by "
POSITION = "__dbmine_position"  # a row function's row number: the column, and its feed


@dataclass(frozen=True)
class Input:
    """A feed, and the column that it was found to mean."""

    relation: str
    name: str
    feed: Feed
    column: Column


class Call:
    """Built from a JSON spec, which is all that the planning and the running of a query share."""

    def __init__(self, spec: dict[str, Any]) -> None:
        function = (STEPS if spec["function"] in STEPS else FUNCTIONS)[spec["function"]]
        assert isinstance(function, TableFunction)
        self.spec = spec
        self.function = function
        self.name = public_name(spec)
        self.database = Database.of(spec["database"])
        self.arguments = {each.name: each.check(spec["arguments"][each.name]) for each in function.parameters}
        self.schemas = {
            relation: Schema(
                relation,
                tuple(Column(name, kind, tuple(folds)) for name, kind, folds in columns),
                self.arguments.get(relation) or "",
            )
            for relation, columns in spec.get("columns", {}).items()
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return Call, (self.spec,)

    def to_json(self) -> str:
        return json.dumps(self.spec)

    def step(self, function: Callable[..., Any], **arguments: object) -> str:
        """A FROM item that calls another declared function as part of this call. A relation may be a CTE's name."""
        name = function.__name__
        parameters = (STEPS if name in STEPS else FUNCTIONS)[name].parameters
        defaults = {each.name: each.default for each in parameters if each.default is not REQUIRED}
        spec = {"function": name, "caller": self.name, "database": self.spec["database"]}
        return builtin(
            "query", builtin("__dbmine_plan", literal(json.dumps({**spec, "arguments": defaults | arguments})))
        )

    def failure(self, *parts: str) -> str:
        """An expression that fails the call. Its message joins these SQL expressions, of any type."""
        return builtin("error", builtin("concat", literal(f"{self.name}: "), *parts))

    @cached_property
    def sources(self) -> dict[str, str]:
        """The name or query of each relation that was given."""
        given = {
            name: reads.sql(self.arguments) if reads.sql else self.arguments[name]
            for name, reads in self.function.relations.items()
        }
        return {name: source for name, source in given.items() if source is not None}

    @cached_property
    def group_columns(self) -> list[Column]:
        if not self.function.grouped:
            return []
        schema = self.schemas[self.function.grouped]
        implied = self.function.implied_groups(self) if self.function.implied_groups else []
        names = [*(self.arguments["group_by"] or []), *implied]
        return list(dict.fromkeys(schema.column(name, "group_by") for name in names))

    @cached_property
    def feeds(self) -> dict[str, dict[str, Feed]]:
        return {relation: self.function.relations[relation].feeds(self) for relation in self.sources}

    @cached_property
    def inputs(self) -> dict[str, list[Input]]:
        """For each relation, the columns that are sent to Python."""
        return {relation: [*self._own_inputs(relation), *self._group_inputs(relation)] for relation in self.sources}

    @cached_property
    def domains(self) -> dict[str, list[Input]]:
        """For each key domain, the inputs that hold its values."""
        domains: dict[str, list[Input]] = {}
        for inputs in self.inputs.values():
            for each in inputs:
                if isinstance(each.feed, Key):
                    domains.setdefault(each.feed.domain, []).append(each)
        return domains

    @cached_property
    def own_outputs(self) -> Returns:
        returns = self.function.returns
        return returns(self) if callable(returns) else returns

    @property
    def annotated(self) -> str | None:
        """The relation whose rows a row function returns."""
        return self.function.grouped if isinstance(self.function, RowFunction) else None

    @cached_property
    def outputs(self) -> Returns:
        if self.annotated:
            return self.own_outputs
        self.check_beside_groups(self.own_outputs)
        groups = {column.name: KeyOf(GROUP_PREFIX + column.name) for column in self.group_columns}
        return {**groups, **self.own_outputs}

    def check_beside_groups(self, names: Iterable[str]) -> None:
        """That the result can have the groups' columns and then these."""
        taken = {name.lower() for name in names}
        for column in self.group_columns:
            if column.name.lower() in taken:
                raise InputError(f"group_by column '{column.name}' is also a result column. Rename it in a subquery")

    def _own_inputs(self, relation: str) -> Iterator[Input]:
        schema = self.schemas[relation]
        for name, feed in self.feeds[relation].items():
            if feed.column is None and name in self.arguments:
                feed = replace(feed, column=self.arguments[name], argument=name)
            elif feed.column is None:
                feed = replace(feed, column=name)
            if feed.column is not None and not (feed.optional and schema.find(feed.column) is None):
                yield Input(relation, name, feed, schema.column(feed.column, feed.argument))
        if relation == self.annotated:
            yield Input(relation, POSITION, Feed(), Column(POSITION, "BIGINT"))

    def _group_inputs(self, relation: str) -> Iterator[Input]:
        """Another relation is matched to a group by those of the group's columns that it has."""
        for group in self.group_columns:
            if column := self.schemas[relation].find(group.name):
                name = GROUP_PREFIX + group.name
                yield Input(relation, name, Key(name, nullable=True, lookup=relation != self.function.grouped), column)


def public_name(spec: dict[str, Any]) -> str:
    """The function that the user called."""
    return str(spec.get("caller", spec["function"]))
