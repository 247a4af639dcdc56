"""Distances and similarities between two values."""

from typing import Annotated

from dbmine.bridge import Accepts, literal, scalar_function, sql_scalar
from dbmine.prepare.plan import qualified

Point = Annotated[str, Accepts("a list or array of numbers"), "A point."]
Items = Annotated[str, Accepts("a list or array"), "A list."]


def _if_equally_long(function: str, a: str, b: str, value: str) -> str:
    words = literal(f"{function}: a has "), f"len({a})", "' elements and b has '", f"len({b})"
    failure = f"error(concat({', '.join(words)}, '. Pass lists of one length'))"
    return f"CASE WHEN len({a}) <> len({b}) THEN {failure} WHEN len({a}) = len({b}) THEN {value} END"


@sql_scalar("DOUBLE")
def minkowski_distance(
    a: Point,
    b: Point,
    p: Annotated[str, Accepts("a number above 0"), "1 is Manhattan, 2 Euclidean, and 'infinity' Chebyshev."] = 2,  # type: ignore[assignment]
) -> str:
    """The p-th root of the sum of the differences' p-th powers. It is NULL if a coordinate is.

    Example:
        SELECT minkowski_distance([0, 0], [3, 4]), minkowski_distance([0, 0], [3, 4], 1);
    """
    a, b, p = f"{a}::DOUBLE[]", f"{b}::DOUBLE[]", f"{p}::DOUBLE"
    gaps = f"list_transform({a}, lambda __x, __i: abs(__x - ({b})[__i]))"
    # Dividing by the greatest difference keeps a high power finite.
    powers = f"list_transform(__gaps, lambda __x: pow(__x / list_aggr(__gaps, 'max'), {p}))"
    general = f"list_aggr(__gaps, 'max') * pow(list_aggr({powers}, 'sum'), 1 / {p})"
    general = f"CASE WHEN list_aggr(__gaps, 'max') IN (0, 'inf') THEN list_aggr(__gaps, 'max') ELSE {general} END"
    value = f"""CASE
        WHEN {p} <= 0 OR isnan({p}) THEN error('minkowski_distance: p must be a number above 0')
        WHEN {p} IS NULL OR list_aggr({a}, 'count') + list_aggr({b}, 'count') < 2 * len({a}) THEN NULL
        WHEN len({a}) = 0 THEN 0
        WHEN {p} = 2 THEN list_distance({a}, {b})
        WHEN {p} = 1 THEN list_aggr({gaps}, 'sum')
        WHEN isinf({p}) THEN list_aggr({gaps}, 'max')
        ELSE list_transform([{gaps}], lambda __gaps: {general})[1] END"""
    return qualified(_if_equally_long("minkowski_distance", a, b, value))


@scalar_function("BIGINT")
def lcs_distance(a: Annotated[str, "A text."], b: Annotated[str, "Another."]) -> int:
    """How many characters must be deleted or inserted to turn one text into the other.

    Example:
        SELECT lcs_distance('abcde', 'bcdxye');
    """
    from rapidfuzz.distance import Indel

    return Indel.distance(a, b)


@sql_scalar("DOUBLE")
def jaccard_coefficient(a: Items, b: Items) -> str:
    """The share of the items in either list that are in both, or 1 if there are none.

    Two equally long lists of BOOLEANs, or of 0 and 1 alone, are flags: their items are the places that are set.

    Example:
        SELECT jaccard_coefficient(['tea', 'milk'], ['milk', 'jam']), jaccard_coefficient([1, 1, 0, 0], [1, 0, 1, 0]);
    """
    flags = [f"TRY_CAST({each} AS DOUBLE[])" for each in (a, b)]
    is_numeric = f"typeof({a}) NOT LIKE 'VARCHAR%' AND typeof({a}) NOT LIKE 'ENUM%'"
    only_flags = " AND ".join(f"len(list_filter({each}, lambda __x: __x IN (0, 1))) = len({a})" for each in flags)
    both = f"list_inner_product({flags[0]}, {flags[1]})"
    either = f"list_aggr({flags[0]}, 'sum') + list_aggr({flags[1]}, 'sum') - {both}"
    of_sets = f"len(list_intersect({a}, {b})) / NULLIF(list_unique(list_concat({a}, {b})), 0)"
    return qualified(f"""CASE WHEN {a} IS NULL OR {b} IS NULL THEN NULL
        WHEN {is_numeric} AND len({a}) = len({b}) AND {only_flags} THEN COALESCE({both} / NULLIF({either}, 0), 1)
        ELSE COALESCE({of_sets}, 1) END""")


@sql_scalar("DOUBLE")
def matching_coefficient(a: Items, b: Items) -> str:
    """The share of places at which two equally long lists agree. Shared zeros count, and NULL agrees with NULL.

    Example:
        SELECT matching_coefficient([1, 1, 0, 0], [1, 0, 1, 0]);
    """
    agreeing = f"len(list_filter({a}, lambda __x, __i: __x IS NOT DISTINCT FROM ({b})[__i]))"
    share = f"CASE WHEN len({a}) = 0 THEN 1 ELSE {agreeing} / len({a}) END"
    return qualified(_if_equally_long("matching_coefficient", a, b, share))
