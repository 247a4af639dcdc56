"""Seeded draws in SQL. They depend on what a row holds, and neither on its place nor on the thread that reads it."""

import zlib
from collections.abc import Sequence
from fractions import Fraction

from dbmine.bridge import Column
from dbmine.prepare.plan import Plan, aliased, listed, partitioned
from dbmine.runtime import InputError

_BUCKET = "(draw >> 56)::UTINYINT"


def mixed(number: str, salt: object) -> str:
    """Another random UBIGINT. DuckDB's hash of two values only XORs their hashes, which would keep rows in order."""
    return f"hash(xor({number}, hash({salt})))"


def _content(plan: Plan, names: Sequence[str]) -> str:
    salt = zlib.crc32(plan.call.name.encode()) << 32 ^ plan.call.arguments["seed"] % 2**64
    return mixed(f"hash({listed(*names) or 0})", f"{salt}::UBIGINT")


def with_draws(plan: Plan, rows: str, names: Sequence[str], strata: Sequence[str] = ()) -> tuple[str, str]:
    """FROM items of `rows`, each with a random UBIGINT `draw` made from these columns, and of the draws alone.

    The second has only the groups and `strata` beside them, and is cheaper to read.
    """
    keys = [*strata, "content"]
    hashed = plan.table(f"SELECT *, {_content(plan, names)} AS content FROM {rows}", kept=not plan.reads_again)
    counts = plan.table(plan.per_group(hashed, *keys, "count(*) AS n"))
    repeats = plan.table(f"FROM {counts} WHERE n > 1")
    # Copies of a row draw apart. Their order matters only for rows that differ and yet hash alike.
    copy = f"row_number() OVER ({partitioned(*plan.groups, *keys)} ORDER BY {listed('content', *names)})"
    copies = f"SELECT *, {mixed('content', copy)} AS draw FROM {plan.filtered(hashed, repeats, *keys, how='SEMI')}"
    singles = f"SELECT *, content AS draw FROM {plan.filtered(hashed, repeats, *keys, how='ANTI')}"
    bare = f"""SELECT {listed(*plan.groups, *strata, "content AS draw")} FROM {counts} WHERE n = 1 UNION ALL
        SELECT {listed(*plan.groups, *strata, mixed("content", "UNNEST(range(1, n + 1))"))} FROM {repeats}"""
    return f"({singles} UNION ALL {copies})", f"({bare})"


def with_picks(plan: Plan, content: Sequence[Column], size: float, strata: list[Column], units: list[Column]) -> str:
    """A FROM item of the plan's rows with `is_picked`, true for `size` of them: a share below 1, or a number.

    With `units`, rows that agree in those columns are picked together, and `size` counts such units.
    """
    layers, keys = [plan[column] for column in strata], [plan[column] for column in units]
    if not units:
        return _picked(plan, plan.rows, [plan[column] for column in content], size, layers)
    # A unit that spans strata, such as a customer with good and bad loans, is in a stratum of such units.
    ends = {f"{name}_{end}": f"{end}({name})" for name in layers for end in ("min", "max")}
    keys = [key for key in keys if key not in plan.groups] or ["whole"]
    rows = f"(SELECT *, true AS whole FROM {plan.rows})"
    found = plan.per_group(rows, *keys, *aliased(ends))
    picks = _picked(plan, plan.table(found), keys, size, [*ends])
    return plan.joined(rows, f"(SELECT {listed(*plan.groups, *keys, 'is_picked')} FROM {picks})", *keys)


def _picked(plan: Plan, rows: str, content: Sequence[str], size: float, strata: Sequence[str]) -> str:
    """The least draws of each stratum win. Only the bucket of draws that holds the last winner is sorted."""
    strata = [name for name in strata if name not in plan.groups]
    rows, draws = with_draws(plan, rows, content, strata)
    layer = partitioned(*plan.groups, *strata)
    buckets = plan.table(plan.per_group(draws, *strata, f"{_BUCKET} AS bucket", "count(*) AS n"))
    quotas = _quotas(plan, f"({plan.per_group(buckets, *strata, 'sum(n) AS size')})", size, strata)
    before = f"(SELECT *, sum(n) OVER ({layer} ORDER BY bucket ROWS UNBOUNDED PRECEDING) - n AS before FROM {buckets})"
    edges = plan.table(
        f"""SELECT {listed(*plan.groups, *strata, "bucket")}, quota - before AS wanted
        FROM {plan.joined(before, quotas, *strata)} WHERE greatest(quota, 1) BETWEEN before + 1 AND before + n"""
    )
    at_edge = plan.joined(f"(SELECT *, {_BUCKET} AS bucket FROM {draws})", edges, *strata, "bucket")
    ranked = f"(SELECT *, row_number() OVER ({layer} ORDER BY draw) AS place FROM {at_edge})"
    limits = plan.table(plan.per_group(ranked, *strata, "max(CASE WHEN place <= wanted THEN draw END) AS last_draw"))
    return f"(SELECT *, COALESCE(draw <= last_draw, false) AS is_picked FROM {plan.joined(rows, limits, *strata)})"


def _quotas(plan: Plan, sizes: str, size: float, strata: Sequence[str]) -> str:
    """Each stratum's share rounded down, and one more for those with the largest remainders, until the total is met."""
    group = f"OVER ({partitioned(*plan.groups)})"
    if size >= 1 and size != int(size):
        raise InputError(f"{size} is neither a share below 1 nor a whole number of rows")
    share = Fraction(size).limit_denominator(10**12)  # 0.3 is 3/10, and not the DOUBLE nearest to it
    part, whole = share.as_integer_ratio() if size < 1 else (f"least({int(size)}, total)", "total")
    shares = f"SELECT *, size * {part} // {whole} AS sure FROM (SELECT *, sum(size) {group} AS total FROM {sizes})"
    spare = f"(2 * total * {part} + {whole}) // (2 * {whole}) - sum(sure) {group}"
    order = listed(f"size * {part} % {whole} DESC", _content(plan, strata), *strata)
    quota = f"sure + (row_number() OVER ({partitioned(*plan.groups)} ORDER BY {order}) <= {spare})::INTEGER AS quota"
    return f"(SELECT {listed(*plan.groups, *strata, quota)} FROM ({shares}))"
