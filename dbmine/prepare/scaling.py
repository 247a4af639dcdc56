"""The queries behind `rescale` and `winsorize`: a few aggregates for each group, applied to each row."""

from dbmine.bridge import Column
from dbmine.prepare.measures import is_quantity, label_table
from dbmine.prepare.numbers import Numbers, becomes_double, chosen_numbers, in_type_of, may_be_numbers, widened
from dbmine.prepare.plan import Plan
from dbmine.runtime import InputError


def centre_and_spread(method: str, name: str, x: str) -> dict[str, str]:
    if method == "robust":
        quartiles = f"quantile_cont({x}, [0.25, 0.5, 0.75])"
        return {f"{name}_centre": f"{quartiles}[2]", f"{name}_spread": f"{quartiles}[3] - {quartiles}[1]"}
    if method == "range":
        return {f"{name}_centre": f"min({x})", f"{name}_spread": f"max({x}) - min({x})"}
    # Rounding would give a constant a mean beside its value.
    centre = f"CASE WHEN stddev_pop({x}) = 0 THEN min({x}) ELSE avg({x}) END"
    return {f"{name}_centre": centre, f"{name}_spread": f"stddev_pop({x})"}


def rescale_query(plan: Plan, method: str) -> str:
    columns, numbers = chosen_numbers(plan, is_quantity)
    if method == "log":
        return plan.each_row(numbers.rows, {each.name: _signed_log(numbers.value(each)) for each in columns})
    aggregates: dict[str, str] = {}
    own = {}
    for column in columns:
        name = plan[column]
        aggregates |= centre_and_spread(method, name, numbers.finite(column))
        spread = f"CASE WHEN {name}_spread > 0 THEN {name}_spread ELSE 1 END"
        own[column.name] = f"({numbers.value(column)} - COALESCE({name}_centre, 0)) / {spread}"
    return plan.each_row(plan.beside(numbers.rows, aggregates), own)


def _signed_log(x: str) -> str:
    return f"sign({x}) * ln(1 + abs({x}))"


def winsorize_query(plan: Plan, lower: float, upper: float) -> str:
    if lower > upper:
        raise InputError(f"lower is {lower}, above upper, {upper}. Both are quantiles, as in 0.05 and 0.95")
    columns, numbers = chosen_numbers(plan, is_quantity)
    aggregates: dict[str, str] = {}
    own = {}
    for column in columns:
        if not may_be_numbers(column):
            raise InputError(f"column '{column.name}' must be numeric, not {column.type[:40]}. Take it out of columns")
        name, x = plan[column], numbers.value(column)
        quantiles = f"quantile_cont({numbers.finite(column)}, [{lower}, {upper}])"
        aggregates |= {f"{name}_low": f"{quantiles}[1]", f"{name}_high": f"{quantiles}[2]"}
        low, high, same = _winsorized(plan, numbers, column)
        spared = "" if plan.lists_columns else f"WHEN {name}_is_label OR {name}_low = {name}_high THEN {same}"
        own[column.name] = f"""CASE {spared}
            WHEN {x} < {name}_low THEN {low} WHEN {x} > {name}_high THEN {high} ELSE {same} END"""
    rows = plan.beside(numbers.rows, aggregates)
    if not plan.lists_columns:
        rows = plan.joined(rows, label_table(plan, numbers, columns, serials=True))
    return plan.each_row(rows, own)


def _winsorized(plan: Plan, numbers: Numbers, column: Column) -> tuple[str, str, str]:
    """The two limits and an unchanged value, in the result's type."""
    low, high = f"{plan[column]}_low", f"{plan[column]}_high"
    if column.type == "VARCHAR":
        return low, high, numbers.value(column)
    if becomes_double(plan, column):
        return low, high, widened(plan, column)
    return in_type_of(column, low), in_type_of(column, high), plan[column]
