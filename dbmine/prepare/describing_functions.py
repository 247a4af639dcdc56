"""Functions that describe a table's columns."""

from typing import Annotated, Literal

from dbmine.bridge import Call, Feed, Range, Reads, Source, sql_function
from dbmine.bridge.source import RowIds
from dbmine.prepare.parameters import MAX_BINS, Exclude, Table, named_feeds
from dbmine.prepare.plan import Plan


@sql_function()
def profile(
    call: Call,
    t: Table,
    row_ids: RowIds,
    columns: Annotated[list[str] | None, "The columns to describe; by default all."] = None,
    exclude: Exclude = None,
    bins: Annotated[int, Range(1, MAX_BINS), "About how many bars a histogram has at most."] = 10,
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
    from dbmine.prepare.profiling import profile_query

    return profile_query(Plan(call, t, row_ids), bins)


@sql_function()
def correlations(
    call: Call,
    t: Table,
    row_ids: RowIds,
    columns: Annotated[list[str] | None, "By default all numbers, dates, BOOLEANs and ENUMs."] = None,
    method: Annotated[Literal["pearson", "spearman"], "Correlate the values, or their ranks."] = "pearson",
    exclude: Exclude = None,
) -> str:
    """`first, second, correlation` for each pair of columns, over the rows that have both.

    A pair comes once, in the order of the columns. Its correlation is NULL where one of the two does not vary.

    Example:
        CREATE TABLE flats AS FROM (VALUES (38, 1, 210), (55, 2, 300), (61, 2, 290), (90, 4, 520), (72, NULL, 410))
            t(area, rooms, price);
        FROM correlations('flats') ORDER BY abs(correlation) DESC;
    """
    from dbmine.prepare.correlating import correlations_query

    return correlations_query(Plan(call, t, row_ids), method)


@sql_function()
def weight_of_evidence(
    call: Call,
    t: Annotated[Source, Reads(named_feeds, target=Feed(nullable=False)), "One row a case."],
    row_ids: RowIds,
    target: Annotated[str, "The column of two classes. Rows where it is NULL are left out."],
    columns: Annotated[
        list[str] | None, "The features; by default all other columns but constants and text that never repeats."
    ] = None,
    bins: Annotated[int, Range(2, MAX_BINS), "Into how many bins of equal size a number is cut, at most."] = 10,
    positive: Annotated[bool | int | float | str | None, "The class to weigh; by default the last of two."] = None,
    exclude: Exclude = None,
) -> str:
    """How strongly each bin of a feature speaks for the positive class: `feature, bin, rows, woe, information_value`.

    `woe` is ln(the bin's share of the positive rows / its share of the others). `information_value` is that of the
    whole feature, repeated in each of its rows. Missing values are a bin, whose label is NULL.

    Example:
        CREATE TABLE loans AS SELECT 20 + i % 40 AS age, ['rents', 'owns'][1 + i % 2] AS home, i % 40 < i % 23 AS failed
            FROM range(200) r(i);
        FROM weight_of_evidence('loans', 'failed', bins := 4);
    """
    from dbmine.prepare.evidence import evidence_query

    return evidence_query(Plan(call, t, row_ids), bins, positive)
