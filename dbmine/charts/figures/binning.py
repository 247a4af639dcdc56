"""Where an axis starts and ends, when rows are counted in bins."""


def extents(source: str, *names: str) -> str:
    """A query for each panel's `size`, and the `NAME_low` and `NAME_high` of each of these columns.

    A few values that lie far from all others are outside, since they would squeeze the rest into one bin.
    """
    found = ", ".join(
        f"min({name}) AS {name}_min, max({name}) AS {name}_max, bool_and({name} = floor({name})) AS {name}_whole, "
        f"quantile_disc({name}, [0.005, 0.995]) AS {name}_most"
        for name in names
    )
    ends = ", ".join(
        f"""{name}_most[2] - {name}_most[1] AS {name}_reach, {name}_whole,
        IF({name}_reach > 0 AND {name}_min < {name}_most[1] - 3 * {name}_reach,
            {name}_most[1] - {name}_reach / 4, {name}_min) AS {name}_low,
        IF({name}_reach > 0 AND {name}_max > {name}_most[2] + 3 * {name}_reach,
            {name}_most[2] + {name}_reach / 4, {name}_max) AS {name}_high"""
        for name in names
    )
    return f"SELECT panel, size, {ends} FROM (SELECT panel, count(*) AS size, {found} FROM {source} GROUP BY panel)"


def round_width(name: str, bins: str) -> str:
    """The least of 1, 2 or 5 times a power of ten with which so many bins span a row of `extents`."""
    finest = f"IF({name}_whole, 1, greatest(abs({name}_high) * 1e-12, 1e-150))"
    span = f"IF({name}_high > {name}_low, {name}_high - {name}_low, abs({name}_high) * (NOT {name}_whole)::INTEGER)"
    needed = f"greatest({span} / ({bins}), {finest})"
    steps = f"list_transform([1, 2, 5, 10], lambda step: step * pow(10, floor(log10({needed}))))"
    return f"list_filter({steps}, lambda step: step >= {needed} * 0.999999)[1]"


def bin_of(value: str, width: str) -> str:
    return f"floor({value} / {width} + 1e-9)"  # 0.3 / 0.1 is a hair below 3
