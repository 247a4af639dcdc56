"""Declaring a function: its macro, argument checks and documentation all come from its Python signature."""

import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar

from dbmine.bridge import arguments
from dbmine.bridge.arguments import Range
from dbmine.bridge.feeds import KeyOf, Reads
from dbmine.runtime.work import MAX_RESULTS

if TYPE_CHECKING:
    from dbmine.bridge.call import Call

Result: TypeAlias = Mapping[str, Any]
"""A value for each result column: a NumPy or Arrow array, `Lists`, or a Python list."""

Returns: TypeAlias = Mapping[str, str | KeyOf]
Body = TypeVar("Body", bound=Callable[..., Result | Iterator[Result]])
Scalar = TypeVar("Scalar", bound=Callable[..., Any])

REQUIRED = inspect.Parameter.empty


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
        return "a relation" if self.reads else arguments.describe(self.annotation)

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

    @cached_property
    def relations(self) -> dict[str, Reads]:
        return {parameter.name: parameter.reads for parameter in self.own_parameters if parameter.reads}

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        visible = tuple(parameter for parameter in self.own_parameters if not parameter.hidden)
        return (*visible, *[GROUP_BY] * bool(self.grouped), *[ROW_LIMIT] * bool(visible and not self.effect))


@dataclass(frozen=True)
class ScalarFunction(Function):
    returns: str


FUNCTIONS: dict[str, Function] = {}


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
) -> Callable[[Body], Body]:
    """Declare a function that takes a `Context` and the SQL arguments, and returns a `Result` or yields several.

    `returns` gives each result column's SQL type or `KeyOf`. `group_by` splits the relation named by `grouped`, by
    default the first. A function with an `effect` has no groups, and is given time to finish its writes after Ctrl-C.
    An `unordered` result is fetched on all threads, which is faster for millions of rows and may mix up its vectors.
    """

    def declare(body: Body) -> Body:
        parameters = _parameters(body)[1:]
        first = next((each.name for each in parameters if each.reads and not each.hidden and not effect), None)
        FUNCTIONS[body.__name__] = TableFunction(body, parameters, returns, grouped or first, effect, setup, unordered)
        return body

    return declare


def scalar_function(returns: str) -> Callable[[Scalar], Scalar]:
    """Declare a function of one row's text values. A NULL argument gives NULL without a call."""

    def declare(body: Scalar) -> Scalar:
        FUNCTIONS[body.__name__] = ScalarFunction(body, _parameters(body), returns)
        return body

    return declare
