"""What every way of drawing has: a query that makes the rows few, and plots of what is left."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

from dbmine.charts.request import Request, number

Row: TypeAlias = dict[str, Any]
Spec: TypeAlias = dict[str, Any]
"""A piece of a Vega-Lite specification."""


@dataclass(frozen=True)
class Panel:
    """The picture of one group. Its notes say what it leaves out."""

    plots: list[Spec]
    notes: list[str] = field(default_factory=list)


class Figure(ABC):
    kind: ClassVar[str]
    signature: tuple[str, ...] = ()
    """The columns of the function whose result this draws. Those before them are that function's groups."""

    required: tuple[str, ...] = ()
    """The `columns` without which a row cannot be drawn."""

    title: str
    columns: dict[str, str]
    """What `query` reads, as expressions on the relation `t`."""

    def __init__(self, request: Request) -> None:
        self.request = request

    def numbers(self, *names: str) -> dict[str, str]:
        return {name: number(self.request.schema.column(name)) for name in names}

    @abstractmethod
    def query(self) -> str:
        """Few rows for each `panel`, from the CTE `picked`, which has that and the `columns`.

        Functions in lower case are qualified afterwards, so special forms such as COALESCE go in upper case.
        """

    @abstractmethod
    def draw(self, rows: list[Row]) -> Panel:
        """The picture of one panel's rows, of which there is at least one."""


def best(source: str, order: str, count: int, counted: str | None = None) -> str:
    """A query for the first rows of each panel, with their `place` and the `total` in `source`, or in `counted`."""
    return f"""SELECT * FROM (
        SELECT *, row_number() OVER (PARTITION BY panel ORDER BY {order}) AS place FROM {source}
        QUALIFY place <= {count}
    ) JOIN (SELECT panel, count(*) AS total FROM {counted or source} GROUP BY panel) USING (panel)"""


def in_order(rows: list[Row], *keys: str) -> list[Row]:
    return sorted(rows, key=lambda row: [row[key] for key in keys])


def cut_note(shown: int, total: int, what: str) -> list[str]:
    """`what` has a place for both numbers, as in 'The {} largest of {} classes.'"""
    return [what.format(f"{shown:,}", f"{total:,}")] if shown < total else []
