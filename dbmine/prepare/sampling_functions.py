"""Functions that draw rows at random."""

from typing import Annotated

from dbmine.bridge import Call, Range, sql_function
from dbmine.bridge.source import RowIds
from dbmine.features.feeds import Seed
from dbmine.prepare.parameters import Table
from dbmine.prepare.plan import Plan

Strata = Annotated[list[str] | None, "Columns whose every combination of values keeps its share."]


@sql_function()
def sample_rows(
    call: Call,
    t: Table,
    row_ids: RowIds,
    size: Annotated[float, Range(0, 1e18), "A number of rows, or a share of them if below 1."],
    strata: Strata = None,
    clusters: Annotated[
        list[str] | None, "Draw whole sets of rows that agree in these columns. `size` then counts such sets."
    ] = None,
    seed: Seed = 0,
) -> str:
    """A random sample of exactly this size, without replacement, or all rows if there are no more.

    Example:
        CREATE TABLE customers AS SELECT i AS id, if(i % 4 = 0, 'north', 'south') AS region FROM range(100) r(i);
        FROM sample_rows('customers', 8, strata := ['region']);
    """
    from dbmine.prepare.draws import with_picks

    plan = Plan(call, t, row_ids, used_once=not clusters)
    rows = with_picks(plan, plan.ungrouped, size, plan.named("strata"), plan.named("clusters"))
    return plan.each_row(f"{rows} WHERE is_picked", {})


@sql_function()
def split_rows(
    call: Call,
    t: Table,
    row_ids: RowIds,
    test: Annotated[float, Range(0, 1e18), "The share of the rows to hold out, or their number if 1 or more."] = 0.3,
    strata: Strata = None,
    keep_together: Annotated[
        list[str] | None, "Rows that agree in these columns go to one side. `test` then counts such sets."
    ] = None,
    seed: Seed = 0,
) -> str:
    """Each row with `split`, which is 'test' for a random part of exactly this size, and 'train' for the rest.

    Example:
        CREATE TABLE customers AS SELECT i AS id, i % 5 = 0 AS churned FROM range(100) r(i);
        SELECT split, churned, count(*) FROM split_rows('customers', strata := ['churned']) GROUP BY ALL ORDER BY ALL;
    """
    from dbmine.prepare.draws import with_picks

    plan = Plan(call, t, row_ids, used_once=not keep_together)
    content = [column for column in plan.ungrouped if column.name.lower() != "split"]
    rows = with_picks(plan, content, test, plan.named("strata"), plan.named("keep_together"))
    return plan.each_row(rows, {"split": "CASE WHEN is_picked THEN 'test' ELSE 'train' END"})
