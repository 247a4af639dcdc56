"""Functions that describe a table's columns."""

from typing import Annotated

from dbmine.bridge import Call, Range, sql_function
from dbmine.prepare.parameters import Exclude, Table


@sql_function()
def profile(
    call: Call,
    t: Table,
    columns: Annotated[list[str] | None, "The columns to describe; by default all."] = None,
    exclude: Exclude = None,
    bins: Annotated[int, Range(1, 1000), "About how many bars a histogram has at most."] = 10,
) -> str:
    """A row of exact figures for each column, with a `warning` if it needs attention before mining.

    Returns `column_name, type, missing, distinct_values, min, max, mean, std, median, mode, histogram, warning`.
    `missing` counts NULL and NaN. `min`, `max` and `mode` are text, and `histogram` maps each bar's label to its rows.

    Example:
        CREATE TABLE customers AS FROM (VALUES
            (1, 34, '120.5', 'north'), (2, 51, ' ', 'south'), (3, NULL, '80', 'north'), (4, 34, '95.25', 'north'))
            t(id, age, spend, region);
        FROM profile('customers');
    """
    from dbmine.prepare.plan import Plan
    from dbmine.prepare.profiling import profile_query

    return profile_query(Plan(call, t), bins)
