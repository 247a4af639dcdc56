"""Distances and similarities between two values."""

from collections.abc import Callable
from functools import cache
from typing import Annotated

from dbmine.bridge import Accepts, literal, scalar_function, sql_scalar
from dbmine.runtime.quoting import qualified

_SEARCHED_ITEMS = 128  # up to here, searching two lists beats hashing them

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

    def gaps(power: str = "") -> str:
        return f"list_transform(list_zip({a}, {b}), lambda __ends: abs(__ends[1] - __ends[2]){power})"

    # Dividing by the greatest difference keeps a high power finite.
    greatest = "list_aggr(__gaps, 'max')"
    scaled = f"{greatest} * list_aggr(list_transform(__gaps, lambda __x: (__x / {greatest}) ^ {p}), 'sum') ^ (1 / {p})"
    careful = f"CASE WHEN {greatest} IN (0, 'inf') THEN {greatest} ELSE {scaled} END"
    value = f"""CASE
        WHEN {p} <= 0 OR isnan({p}) THEN error('minkowski_distance: p must be a number above 0')
        WHEN {p} IS NULL OR COALESCE(list_position({a}, NULL), list_position({b}, NULL)) IS NOT NULL THEN NULL
        WHEN {p} = 2 THEN list_distance({a}, {b})
        WHEN len({a}) = 0 THEN 0
        WHEN {p} = 1 THEN list_aggr({gaps()}, 'sum')
        WHEN {p} <= 8 THEN list_aggr({gaps(f" ^ {p}")}, 'sum') ^ (1 / {p})
        WHEN isinf({p}) THEN list_aggr({gaps()}, 'max')
        ELSE list_transform([{gaps()}], lambda __gaps: {careful})[1] END"""
    return qualified(_if_equally_long("minkowski_distance", a, b, value))


@scalar_function("BIGINT")
def lcs_distance(a: Annotated[str, "A text."], b: Annotated[str, "Another."]) -> int:
    """How many characters must be deleted or inserted to turn one text into the other.

    Example:
        SELECT lcs_distance('abcde', 'bcdxye');
    """
    return _indel_distance()(a, b)


@cache
def _indel_distance() -> Callable[[str, str], int]:
    from rapidfuzz.distance import Indel

    return Indel.distance


@sql_scalar("DOUBLE")
def jaccard_coefficient(a: Items, b: Items) -> str:
    """The share of the items in either list that are in both, or 1 if there are none.

    Two equally long lists of BOOLEANs, or of 0 and 1 alone, are flags: their items are the places that are set.

    Example:
        SELECT jaccard_coefficient(['tea', 'milk'], ['milk', 'jam']), jaccard_coefficient([1, 1, 0, 0], [1, 0, 1, 0]);
    """
    one, other = "(__lists[1])", "(__lists[2])"
    flags = [f"TRY_CAST({each} AS DOUBLE[])" for each in (one, other)]
    is_numeric = f"typeof({a}) NOT LIKE 'VARCHAR%' AND typeof({a}) NOT LIKE 'ENUM%'"
    only_flags = " AND ".join(f"len(list_filter({each}, lambda __x: __x IN (0, 1))) = len({one})" for each in flags)
    set_in_both = f"list_inner_product({flags[0]}, {flags[1]})"
    set_in_either = f"list_aggr({flags[0]}, 'sum') + list_aggr({flags[1]}, 'sum') - {set_in_both}"
    in_both = _distinct_count(one, f"list_contains({other}, __x)")
    in_either = f"{_distinct_count(one, 'true')} + {_distinct_count(other, f'NOT list_contains({one}, __x)')}"
    share = f"""CASE
        WHEN {is_numeric} AND len({one}) = len({other}) AND {only_flags} THEN {set_in_both} / NULLIF({set_in_either}, 0)
        WHEN len({one}) + len({other}) <= {_SEARCHED_ITEMS} THEN {in_both} / NULLIF({in_either}, 0)
        ELSE len(list_intersect({one}, {other})) / NULLIF(list_unique(list_concat({one}, {other})), 0) END"""
    # The outer lambda names the lists, or the inner ones would compute them anew for each item.
    named = f"list_transform([row({a}, {b})], lambda __lists: COALESCE({share}, 1))[1]"
    return qualified(f"CASE WHEN {a} IS NOT NULL AND {b} IS NOT NULL THEN {named} END")


def _distinct_count(items: str, test: str) -> str:
    is_first = f"__x IS NOT NULL AND list_position({items}, __x) = __place"
    return f"len(list_filter({items}, lambda __x, __place: {is_first} AND {test}))"


@sql_scalar("DOUBLE")
def matching_coefficient(a: Items, b: Items) -> str:
    """The share of places at which two equally long lists agree. Shared zeros count, and NULL agrees with NULL.

    Example:
        SELECT matching_coefficient([1, 1, 0, 0], [1, 0, 1, 0]);
    """
    agreeing = f"len(list_filter(list_zip({a}, {b}), lambda __ends: __ends[1] IS NOT DISTINCT FROM __ends[2]))"
    share = f"CASE WHEN len({a}) = 0 THEN 1 ELSE {agreeing} / len({a}) END"
    return qualified(_if_equally_long("matching_coefficient", a, b, share))
