"""What a function declares that it reads from a relation, and the key columns that it returns."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

from dbmine.bridge.schema import NULL_TYPE, Column
from dbmine.runtime import InputError
from dbmine.runtime.disk import is_on_disk
from dbmine.runtime.quoting import builtin, identifier

if TYPE_CHECKING:
    from dbmine.bridge.call import Call

_CSV_NUMBERS = (
    ". A CSV column is text if it has decimal commas, marks between thousands or words such as N/A: "
    "pass (FROM read_csv(...)) with decimal_separator := ',', thousands or nullstr"
)


@dataclass(frozen=True, kw_only=True)
class Feed:
    """One column of a relation. Subclass it to pass a column as a NumPy array of whatever `select` computes.

    The column is `column` if given, else the value of the function's argument that has the feed's name, else that
    name itself. The function gets None for it when that argument is NULL, or when it is `optional` and absent.
    """

    column: str | None = None
    argument: str | None = None  # the argument that `column` came from, for error messages
    optional: bool = False
    nullable: bool = True  # if not, rows where the column is NULL are left out

    def select(self, sql: str, column: Column) -> str:
        """The expression to pass, given the column's. Raises InputError for a column of the wrong type."""
        return sql


@dataclass(frozen=True)
class Key(Feed):
    """A column of any type, as int32 codes from 0. Equal values in all columns of a `domain` share a code.

    Codes rise with the values, unless no column of the domain is `ordered`; then they depend on row order. NULL,
    where it is kept, is -1. A `lookup` column adds no values to its domain: one that no other column holds is -1.

    An `anonymous` column only tells rows apart. It is alone in its domain, has no NULL and is never returned, so its
    keys may outgrow memory. Its codes then have no order, and a group's need not be all those below `len(keys)`.
    """

    domain: str
    _: KW_ONLY
    nullable: bool = False
    ordered: bool = True
    lookup: bool = False
    anonymous: bool = False


@dataclass(frozen=True)
class KeyList(Key):
    """A list column, as `Lists` of codes without its NULL elements."""

    def select(self, sql: str, column: Column) -> str:
        if not column.is_list:
            raise InputError(f"column '{column.name}' must be a list, not {column.type}")
        return sql


@dataclass(frozen=True)
class Label(Key):
    """A key that is compared, sorted and returned as the text of its values, whatever their type or collation."""

    def select(self, sql: str, column: Column) -> str:
        return f"{sql}::VARCHAR"


@dataclass(frozen=True, kw_only=True)
class Fingerprint(Feed):
    """A uint64 hash of several `columns`, to break ties between rows that look alike in all other feeds."""

    columns: tuple[str, ...]

    def select(self, sql: str, column: Column) -> str:
        alias = sql.partition(".")[0]
        return builtin("hash", *(f"{alias}.{identifier(name)}" for name in self.columns))


@dataclass(frozen=True, kw_only=True)
class Number(Feed):
    """A numeric column, as float64 with NaN for NULL."""

    def select(self, sql: str, column: Column) -> str:
        if not column.is_number and column.type != "BOOLEAN":
            mend = "Cast it in a subquery" + _CSV_NUMBERS * (column.type == "VARCHAR")
            raise InputError(f"column '{column.name}' must be numeric, not {column.type}. {mend}")
        return f"{sql}::DOUBLE"


@dataclass(frozen=True, kw_only=True)
class Text(Feed):
    """A column as `Texts`, which wait on disk when they are large."""

    def select(self, sql: str, column: Column) -> str:
        if column.type == "BLOB":
            raise InputError(f"column '{column.name}' must be text, not BLOB. Use decode() in a subquery")
        return f"{sql}::VARCHAR" if column.type != NULL_TYPE else "NULL::VARCHAR"


@dataclass(frozen=True)
class Room:
    """The bytes that a function needs for each row beside its input, and what to do instead if they do not fit."""

    row_bytes: int
    advice: str


class Reads:
    """Marks a parameter as a relation: `Annotated[Rows, Reads(source=Key("node"), weight=Number())]`.

    `choose` adds feeds that depend on the call's arguments or column types. With `sql`, the parameter is hidden from
    users, and that function gives the relation (a name, a query in parentheses or None) from the other arguments.
    If it `spills`, its columns come as `DiskArray`s once they are large for `memory_limit`. It then has no `Text`,
    unless the call has no groups. If it does not, `room` lets too many rows be refused while they arrive.
    """

    def __init__(
        self,
        choose: Callable[["Call"], Mapping[str, Feed]] | None = None,
        /,
        sql: Callable[[Mapping[str, Any]], str | None] | None = None,
        spills: bool | Callable[["Call"], bool] = False,
        room: Callable[["Call"], Room | None] = lambda _: None,
        **feeds: Feed,
    ) -> None:
        self._spills, self.room = spills, room
        self._choose, self._fixed, self.sql = choose, feeds, sql

    def spills(self, call: "Call") -> bool:
        return self._spills(call) if callable(self._spills) else self._spills

    def feeds(self, call: "Call") -> dict[str, Feed]:
        return {**self._fixed, **(self._choose(call) if self._choose else {})}


@dataclass(frozen=True)
class Rows:
    """A relation as its function gets it: a value for each feed. The order of rows is arbitrary."""

    count: int
    columns: Mapping[str, Any]

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, feed: str) -> Any:
        return self.columns[feed]

    @property
    def is_on_disk(self) -> bool:
        return any(map(is_on_disk, self.columns.values()))


@dataclass(frozen=True)
class KeyOf:
    """A result column of codes (-1 for NULL) that come back as a domain's values; `depth` 1 is a list of them."""

    domain: str
    depth: int = 0
