"""Telling measurements from the labels and identifiers that are stored as numbers, when no columns are named."""

import re
from collections.abc import Sequence

from dbmine.bridge import Column
from dbmine.prepare.numbers import Numbers
from dbmine.prepare.plan import Plan, aliased

_ID_NAME = re.compile(r"(^|[\W_])(?i:id)$|^(?i:id)[\W_]|[a-z]I[dD]$")


def is_named_id(column: Column) -> bool:
    return bool(_ID_NAME.search(column.name))


def is_quantity(column: Column) -> bool:
    return column.is_number and not is_named_id(column)


def is_serial(count: str, span: str) -> str:
    """A few amounts may all differ by chance, so whole numbers that never repeat must also be close, or many."""
    return f"{count} > 2 AND ({span} < 2 * {count} OR {count} >= 1000)"


def label_table(plan: Plan, numbers: Numbers, columns: Sequence[Column], *, serials: bool = False) -> str:
    """A row a group, with `_is_label` for each column: it has two values or, with `serials`, numbers the rows."""
    ends: dict[str, str] = {}
    verdicts = {}
    for column in columns:
        name, x = plan[column], numbers.finite(column)
        ends |= {f"{name}_least": f"min({x})", f"{name}_most": f"max({x})", f"{name}_known": f"count({x})"}
        verdict = f"bool_and({name}_least < {name}_most AND {numbers.value(column)} IN ({name}_least, {name}_most))"
        verdict += f" FILTER ({numbers.value(column)} IS NOT NULL)"
        if serials and column.is_integer:
            known, span = f"{name}_known", f"{name}_most - {name}_least"
            may_be = f"{span} + 1 >= {known} AND {is_serial(known, span)}"  # spares most columns the count
            verdict += f" OR count(DISTINCT CASE WHEN {may_be} THEN {name} END) = count({name})"
        verdicts[f"{name}_is_label"] = f"COALESCE({verdict}, false)"
    return plan.table(plan.per_group(plan.beside(numbers.rows, ends), *aliased(verdicts)))


class WithoutLabels(Numbers):
    """A column of two values reads as a constant."""

    def __init__(self, plan: Plan, columns: Sequence[Column], numbers: Numbers) -> None:
        self._plan, self._numbers = plan, numbers
        self.rows = plan.joined(numbers.rows, label_table(plan, numbers, columns))

    def value(self, column: Column) -> str:
        return self._unless_label(column, self._numbers.value(column))

    def finite(self, column: Column) -> str:
        return self._unless_label(column, self._numbers.finite(column))

    def _unless_label(self, column: Column, number: str) -> str:
        return f"CASE WHEN {self._plan[column]}_is_label THEN 0 ELSE {number} END"
