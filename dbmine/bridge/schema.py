"""The columns of a relation argument, as DuckDB's binder sees them."""

import difflib
import re
from dataclasses import dataclass
from unicodedata import normalize

from dbmine.runtime import InputError
from dbmine.runtime.quoting import literal

INTEGER_TYPES = frozenset(
    sign + name for sign in ("", "U") for name in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
)
NULL_TYPE = '"NULL"'
_CSV_PATH = re.compile(r"\.[ct]sv(\.gz|\.zst)?$", re.IGNORECASE)
_CSV_ADVICE = (
    "If those are not the file's names, it has a title row, no header or lines of unequal length: "
    "pass (FROM read_csv(...)) with skip, names or null_padding"
)
_LIST_SUFFIX = re.compile(r"\[\d*\]$")


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    folds: tuple[str, ...] = ()  # the functions that its collation applies before comparing

    @property
    def is_list(self) -> bool:
        return _LIST_SUFFIX.search(self.type) is not None

    @property
    def element_type(self) -> str:
        return _LIST_SUFFIX.sub("", self.type)

    @property
    def is_integer(self) -> bool:
        return self.type in INTEGER_TYPES

    @property
    def is_number(self) -> bool:
        is_decimal = self.type.startswith("DECIMAL") and not self.is_list
        return self.is_integer or is_decimal or self.type in ("FLOAT", "DOUBLE", "BIGNUM", NULL_TYPE)


@dataclass(frozen=True)
class Schema:
    relation: str  # the parameter's name
    columns: tuple[Column, ...]
    argument: str = ""  # as it was given

    def find(self, name: str) -> Column | None:
        """The column of that name, in any letter case, and whether or not its accents are letters of their own."""
        folded = normalize("NFC", name.lower())
        alike = [column for column in self.columns if normalize("NFC", column.name.lower()) == folded]
        return next((column for column in alike if column.name == name), alike[0] if alike else None)

    def column(self, name: str, argument: str | None = None) -> Column:
        """The column of that name, or an error that suggests another for `argument`."""
        if found := self.find(name):
            return found
        names = {column.name.lower(): column.name for column in self.columns}
        closest = [literal(names[match]) for match in difflib.get_close_matches(name.lower(), names, 1)]
        if argument is None:
            mend = f"Rename a column to {literal(name)} in a subquery"
        else:
            mend = f"Did you mean {closest[0]} for {argument}?" if closest else f"Set {argument} to the right name"
        if _CSV_PATH.search(self.argument):
            mend = f"{mend}{'' if mend.endswith('?') else '.'} {_CSV_ADVICE}"
        listed = ", ".join(list(names.values())[:30]) + (", ..." if len(names) > 30 else "")
        raise InputError(f"{self.relation} has no column {literal(name)}; it has {listed}. {mend}")
