"""Functions that change or flag each row."""

from typing import Annotated, Literal

from dbmine.bridge import Call, Range, sql_function
from dbmine.bridge.source import RowIds
from dbmine.features.feeds import Seed
from dbmine.prepare.parameters import MAX_BINS, Exclude, Table
from dbmine.prepare.plan import Plan

NumberColumns = Annotated[
    list[str] | None,
    "The columns to change; by default those of a number type but ids. Dates and numbers as text may be named.",
]


@sql_function()
def impute(
    call: Call,
    t: Table,
    row_ids: RowIds,
    columns: Annotated[list[str] | None, "The columns to fill; by default all."] = None,
    method: Annotated[
        Literal["mean", "median", "mode", "distribution", "model"],
        "'distribution' draws one of the known values, and 'model' predicts from the other columns.",
    ] = "mean",
    exclude: Exclude = None,
    seed: Seed = 0,
) -> str:
    """Each row with its missing values filled. Under 'mean' and 'median', a column that is no number gets its mode.

    A number column named in `columns` becomes DOUBLE under 'mean', 'median' and 'model'. Any other keeps its type.

    Example:
        CREATE TABLE customers AS FROM (VALUES (1, 34, 'north'), (2, 51, NULL), (3, NULL, 'north'), (4, 29, 'south'))
            t(id, age, region);
        FROM impute('customers', ['age', 'region'], 'median');
    """
    from dbmine.prepare.imputing import impute_query

    return impute_query(Plan(call, t, row_ids), method)


@sql_function()
def rescale(
    call: Call,
    t: Table,
    row_ids: RowIds,
    columns: NumberColumns = None,
    method: Annotated[
        Literal["standard", "range", "robust", "log"],
        "To mean 0 and deviation 1; to 0 through 1; to median 0 and quartiles 1 apart; or to sign(x) ln(1 + abs(x)).",
    ] = "standard",
    exclude: Exclude = None,
) -> str:
    """Each row with these columns on a common scale, as DOUBLE.

    Example:
        CREATE TABLE flats AS FROM (VALUES (1, 38, 210), (2, 55, 300), (3, 90, 520), (4, NULL, 410)) t(id, area, price);
        FROM rescale('flats', ['area', 'price'], 'range');
    """
    from dbmine.prepare.scaling import rescale_query

    return rescale_query(Plan(call, t, row_ids, used_once=method == "log"), method)


@sql_function()
def winsorize(
    call: Call,
    t: Table,
    row_ids: RowIds,
    columns: NumberColumns = None,
    lower: Annotated[float, Range(0, 1), "Smaller values are raised to this quantile."] = 0.05,
    upper: Annotated[float, Range(0, 1), "Greater values are lowered to this quantile."] = 0.95,
    exclude: Exclude = None,
) -> str:
    """Each row with its extreme values pulled in. A number column named in `columns` becomes DOUBLE.

    Without `columns`, identifiers, columns of two values and those that would become constant stay as they are.

    Example:
        CREATE TABLE orders AS SELECT i AS id, if(i = 7, 9000, 20 + i % 9) AS amount FROM range(40) r(i);
        FROM winsorize('orders', ['amount']);
    """
    from dbmine.prepare.scaling import winsorize_query

    return winsorize_query(Plan(call, t, row_ids), lower, upper)


@sql_function()
def outliers(
    call: Call,
    t: Table,
    row_ids: RowIds,
    columns: Annotated[
        list[str] | None, "The columns to judge by; by default numbers and dates, but for ids and two-valued ones."
    ] = None,
    method: Annotated[
        Literal["iqr", "zscore", "mahalanobis"], "'mahalanobis' also finds odd combinations of ordinary values."
    ] = "iqr",
    threshold: Annotated[
        float | None,
        Range(above=0),
        "Interquartile ranges beyond a quartile (1.5), standard deviations (3), or a distance (as rare as those).",
    ] = None,
    exclude: Exclude = None,
) -> str:
    """Each row with `outlier`, which is true if it lies far out in these columns.

    Example:
        CREATE TABLE orders AS SELECT i AS id, if(i = 7, 9000, 20 + i % 9) AS amount FROM range(40) r(i);
        FROM outliers('orders', ['amount']) WHERE outlier;
    """
    from dbmine.prepare.outlying import outliers_query

    return outliers_query(Plan(call, t, row_ids), method, threshold)


@sql_function()
def discretize(
    call: Call,
    t: Table,
    row_ids: RowIds,
    columns: NumberColumns = None,
    method: Annotated[
        Literal["width", "frequency", "kmeans", "entropy", "boolean"] | None,
        "Where to cut; by default 'width', or 'entropy' if there is a target.",
    ] = None,
    bins: Annotated[
        int | None, Range(2, MAX_BINS), "How many bins at most; by default 5, or what 'entropy' finds."
    ] = None,
    target: Annotated[str | None, "The classes that 'entropy' and 'boolean' tell apart."] = None,
    labels: Annotated[bool, "Give each bin's least and greatest value, as in '[18, 25]', and not its number."] = False,
    exclude: Exclude = None,
) -> str:
    """Each row with these columns replaced by the numbers of their bins, from 0. A missing value stays NULL.

    Example:
        CREATE TABLE people AS SELECT i AS id, 18 + i * i % 53 AS age FROM range(30) r(i);
        FROM discretize('people', ['age'], 'frequency', 3, labels := true);
    """
    from dbmine.prepare.binning import discretize_query

    return discretize_query(Plan(call, t, row_ids), method or ("entropy" if target else "width"), bins, labels)


@sql_function()
def near_duplicates(
    call: Call,
    t: Table,
    row_ids: RowIds,
    columns: Annotated[
        list[str] | None, "The columns to join and compare; by default all text but ids, and categories must be equal."
    ] = None,
    threshold: Annotated[float, Range(above=0, most=1), "The least share of two texts that must be common."] = 0.85,
    exclude: Exclude = None,
) -> str:
    """Each row with `duplicate_group`, a number that it shares with the rows that nearly repeat it.

    Letter case, accents and punctuation do not count. Groups are numbered from 0, largest first, and a row without a
    duplicate is a group of its own.

    Example:
        CREATE TABLE contacts AS FROM (VALUES
            (1, 'John Smith', 'Leeds'), (2, 'Jon Smith', 'LEEDS'), (3, 'Mary Jones', 'York'), (4, 'Ann Lee', 'Leeds'))
            t(id, name, town);
        FROM near_duplicates('contacts', ['name', 'town']) ORDER BY duplicate_group;
    """
    from dbmine.prepare.matching import duplicates_query

    return duplicates_query(Plan(call, t, row_ids, used_once=columns is not None), threshold)
