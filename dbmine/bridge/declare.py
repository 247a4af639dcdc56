"""Declaring a function: its macro, argument checks and documentation all come from its Python signature."""

import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar

from dbmine.bridge.feeds import KeyOf, Reads
from dbmine.runtime import arguments
from dbmine.runtime.arguments import Range
from dbmine.runtime.work import MAX_RESULTS

if TYPE_CHECKING:
    from dbmine.bridge.call import Call

Result: TypeAlias = Mapping[str, Any]
"""A value for each result column: a NumPy or Arrow array, `Lists`, or a Python list."""

Returns: TypeAlias = Mapping[str, str | KeyOf]
Body = TypeVar("Body", bound=Callable[..., Result | Iterator[Result]])
Scalar = TypeVar("Scalar", bound=Callable[..., Any])
Writer = TypeVar("Writer", bound=Callable[..., str])
Reshape: TypeAlias = Callable[["Call", str, dict[str, str]], dict[str, str]]
GroupNames: TypeAlias = Callable[["Call"], list[str]]

REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Accepts:
    """What an argument of a `sql_scalar` may be, in the manual's words."""

    words: str


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: Any
    default: Any

    @cached_property
    def reads(self) -> Reads | None:
        return next((note for note in arguments.unwrap(self.annotation)[1] if isinstance(note, Reads)), None)

    @property
    def hidden(self) -> bool:
        return self.reads is not None and self.reads.sql is not None

    @property
    def description(self) -> str:
        return next((note for note in reversed(arguments.unwrap(self.annotation)[1]) if isinstance(note, str)), "")

    @property
    def accepts(self) -> str:
        if self.reads:
            return "a relation"
        return next(
            (note.words for note in arguments.unwrap(self.annotation)[1] if isinstance(note, Accepts)), None
        ) or arguments.describe(self.annotation)

    def check(self, value: object) -> Any:
        if self.reads:
            return arguments.check(self.name, str if self.default is REQUIRED else str | None, value)
        return arguments.check(self.name, self.annotation, value)


GROUP_BY = Parameter("group_by", Annotated[list[str] | None, "Run once for each group of these columns."], None)
ROW_LIMIT = Parameter("max_results", Annotated[int, Range(1), "Fail rather than return more rows."], MAX_RESULTS)


@dataclass(frozen=True)
class Function:
    body: Callable[..., Any]
    own_parameters: tuple[Parameter, ...]

    @property
    def name(self) -> str:
        return self.body.__name__

    @property
    def family(self) -> str:
        return self.body.__module__.removeprefix("dbmine.").partition(".")[0]

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """What users can pass."""
        return self.own_parameters

    @property
    def description(self) -> str:
        return (inspect.getdoc(self.body) or "").partition("\nExample:\n")[0].strip()

    @property
    def example(self) -> str:
        return textwrap.dedent((inspect.getdoc(self.body) or "").partition("\nExample:\n")[2]).strip()


@dataclass(frozen=True)
class Setup:
    """How to make an effect's tables ahead of its call; see setup.py. Each step gets a cursor and one argument."""

    argument: str
    create: Callable[[Any, Any], None]
    drop_unused: Callable[[Any, Any], None]


@dataclass(frozen=True)
class TableFunction(Function):
    returns: Returns | Callable[["Call"], Returns]
    grouped: str | None
    effect: bool
    setup: Setup | None
    unordered: bool
    parallel: bool = False
    implied_groups: "GroupNames | None" = None
    local: bool = field(default=False, kw_only=True)

    @cached_property
    def relations(self) -> dict[str, Reads]:
        return {parameter.name: parameter.reads for parameter in self.own_parameters if parameter.reads}

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        visible = tuple(parameter for parameter in self.own_parameters if not parameter.hidden)
        return (*visible, *[GROUP_BY] * bool(self.grouped), *[ROW_LIMIT] * bool(visible and self.has_row_limit))

    @property
    def has_row_limit(self) -> bool:
        return not self.effect


@dataclass(frozen=True)
class RowFunction(TableFunction):
    reshape: "Reshape | None" = None

    @property
    def has_row_limit(self) -> bool:
        return False


@dataclass(frozen=True)
class SqlFunction(TableFunction):
    @property
    def has_row_limit(self) -> bool:
        return False


@dataclass(frozen=True)
class ScalarFunction(Function):
    returns: str


@dataclass(frozen=True)
class SqlScalar(Function):
    returns: str


FUNCTIONS: dict[str, Function] = {}
STEPS: dict[str, Function] = {}
"""Functions whose names start with an underscore. Users do not see them; a plan runs them with `Call.step`."""


def _add(function: Function) -> None:
    (STEPS if function.name.startswith("_") else FUNCTIONS)[function.name] = function


def _first_relation(parameters: tuple[Parameter, ...]) -> str | None:
    return next((each.name for each in parameters if each.reads and not each.hidden), None)


def _parameters(body: Callable[..., Any]) -> tuple[Parameter, ...]:
    signature = inspect.signature(body, eval_str=True)
    return tuple(Parameter(each.name, each.annotation, each.default) for each in signature.parameters.values())


def table_function(
    returns: Returns | Callable[["Call"], Returns],
    *,
    grouped: str | None = None,
    effect: bool = False,
    setup: Setup | None = None,
    unordered: bool = False,
    parallel: bool = False,
    implied_groups: GroupNames | None = None,
    local: bool = False,
) -> Callable[[Body], Body]:
    """Declare a function that takes a `Context` and the SQL arguments, and returns a `Result` or yields several.

    `returns` gives each result column's SQL type or `KeyOf`. `group_by` splits the relation named by `grouped`, by
    default the first. A function with an `effect` has no groups, and is given time to finish its writes after Ctrl-C.
    An `unordered` result is fetched on all threads, which is faster for millions of rows and may mix up its vectors.
    With `parallel`, groups run side by side. `implied_groups` names columns to group by beside those of `group_by`.
    A `local` function needs something in this process, so its groups never go to a cluster.
    """

    def declare(body: Body) -> Body:
        parameters = _parameters(body)[1:]
        main = None if effect else grouped or _first_relation(parameters)
        options = effect, setup, unordered, parallel, implied_groups
        _add(TableFunction(body, parameters, returns, main, *options, local=local))
        return body

    return declare


def row_function(
    returns: Returns | Callable[["Call"], Returns], *, parallel: bool = False, reshape: Reshape | None = None
) -> Callable[[Body], Body]:
    """Declare a function whose `Result` has a row for each row of its first relation, in the order that it got them.

    Users get that relation's columns and these. A row that a feed leaves out has NULL in them. `reshape`
    gets the rows' alias and an expression for each of these columns, and returns those that users get instead.
    """

    def declare(body: Body) -> Body:
        parameters = _parameters(body)[1:]
        main = _first_relation(parameters)
        _add(RowFunction(body, parameters, returns, main, False, None, False, parallel, reshape=reshape))
        return body

    return declare


def sql_function(*, grouped: str | bool = True, effect: bool = False) -> Callable[[Writer], Writer]:
    """Declare a function that takes the `Call` and the SQL arguments, each relation as a `Source`, and returns a query.

    The query itself must group by `call.group_columns`, which are columns of the first relation or of `grouped`.
    """

    def declare(body: Writer) -> Writer:
        parameters = _parameters(body)[1:]
        main = _first_relation(parameters) if grouped is True else grouped or None
        _add(SqlFunction(body, parameters, {}, None if effect else main, effect, None, False))
        return body

    return declare


def sql_scalar(returns: str) -> Callable[[Writer], Writer]:
    """Declare a scalar that stays in SQL. It gets an expression for each argument, and returns one."""

    def declare(body: Writer) -> Writer:
        _add(SqlScalar(body, _parameters(body), returns))
        return body

    return declare


def scalar_function(returns: str) -> Callable[[Scalar], Scalar]:
    """Declare a function of one row's text values. A NULL argument gives NULL without a call."""

    def declare(body: Scalar) -> Scalar:
        _add(ScalarFunction(body, _parameters(body), returns))
        return body

    return declare
