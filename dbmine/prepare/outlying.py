"""The query behind `outliers`."""

from itertools import combinations_with_replacement

from dbmine.bridge import Column
from dbmine.prepare.measures import WithoutLabels, is_named_id
from dbmine.prepare.numbers import Numbers, chosen_numbers, may_be_numbers
from dbmine.prepare.plan import Plan, aliased, listed
from dbmine.prepare.scaling import centre_and_spread
from dbmine.prepare.steps import _far_from_centre, _pattern_forms

_FORMULA_COLUMNS = 8  # with more, matrix products beat a formula in SQL


def outliers_query(plan: Plan, method: str, threshold: float | None) -> str:
    columns, numbers = chosen_numbers(plan, lambda column: may_be_numbers(column) and not is_named_id(column))
    if not plan.lists_columns:
        numbers = WithoutLabels(plan, columns, numbers)
    tests = [f"isinf({numbers.value(column)})" for column in columns]
    if method == "mahalanobis":
        judged = _by_formula if len(columns) <= _FORMULA_COLUMNS else _by_matrix
        rows, tests = judged(plan, numbers, columns, threshold), ["is_far", *tests]
    else:
        fences = {}
        for column in columns:
            name, x = plan[column], numbers.value(column)
            fences[f"{name}_low"], fences[f"{name}_high"] = _fences(method, numbers.finite(column), threshold)
            tests += [f"{x} < {name}_low", f"{x} > {name}_high"]
        rows = plan.beside(numbers.rows, fences)
    return plan.each_row(rows, {"outlier": f"COALESCE({' OR '.join(tests)}, false)"})


def _fences(method: str, x: str, threshold: float | None) -> tuple[str, str]:
    if method == "zscore":
        centre, spread = centre_and_spread("standard", "", x).values()
        return f"{centre} - {threshold or 3} * {spread}", f"{centre} + {threshold or 3} * {spread}"
    first, third = (f"quantile_cont({x}, [0.25, 0.75])[{place}]" for place in (1, 2))
    reach = f"{threshold or 1.5} * ({third} - {first})"
    return f"{first} - {reach}", f"{third} + {reach}"


def _with_values(numbers: Numbers, columns: list[Column]) -> tuple[list[str], str]:
    values = {f"x{index}": numbers.finite(column) for index, column in enumerate(columns)}
    return list(values), f"SELECT *, {listed(*aliased(values))} FROM {numbers.rows}"


def _by_matrix(plan: Plan, numbers: Numbers, columns: list[Column], limit: float | None) -> str:
    names, rows = _with_values(numbers, columns)
    return plan.step(_far_from_centre, rows, columns=names, limit=limit)


def _by_formula(plan: Plan, numbers: Numbers, columns: list[Column], limit: float | None) -> str:
    """Only each pattern of gaps and its moments leave DuckDB."""
    names, rows = _with_values(numbers, columns)
    pattern = " + ".join(f"({name} IS NULL)::INTEGER * {1 << index}" for index, name in enumerate(names))
    rows, pairs = (
        f"(SELECT *, ({pattern})::UTINYINT AS pattern FROM ({rows}))",
        [*combinations_with_replacement(names, 2)],
    )
    moments = {f"{name}_{figure}": f"{figure}({name})" for name in names for figure in ("avg", "min", "max")}
    moments |= {one + other: f"covar_pop({one}, {other})" for one, other in pairs}
    patterns = plan.per_group(rows, "pattern", "count(*) AS n", *aliased(moments))
    forms = plan.step(_pattern_forms, patterns, columns=names, limit=limit)
    terms = (
        f"{1 + (one != other)} * {one}{other} * COALESCE(({one} - {one}_centre) * ({other} - {other}_centre), 0)"
        for one, other in pairs
    )
    return f"(SELECT *, {' + '.join(terms)} > 1 AS is_far FROM {plan.joined(rows, forms, 'pattern')})"
