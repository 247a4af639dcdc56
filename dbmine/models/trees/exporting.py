"""Trees as a SQL expression."""

from collections.abc import Callable
from functools import cache

from dbmine.features import sql
from dbmine.features.encoding import Encoding
from dbmine.models.trees.conditions import branch_conditions
from dbmine.models.trees.nodes import SPREAD
from dbmine.models.trees.shape import Trees


def outputs_sql(trees: Trees, encoding: Encoding) -> str:
    nodes, values = trees.nodes, trees.weighted_values
    rows = nodes.totals(trees.rows) if trees.rows is not None else None

    @cache
    def tests(split: int) -> list[str]:
        return [str(condition) for condition in branch_conditions(nodes, split, encoding)]

    def below(node: int, leaf_sql: Callable[[int], str]) -> str:
        place = int(nodes.places[node])
        if not nodes.branches[node]:
            return leaf_sql(place)
        children = range(nodes.firsts[node], nodes.firsts[node] + nodes.branches[node])
        cases = [(test, below(child, leaf_sql)) for test, child in zip(tests(place), children, strict=True)]
        if rows is not None and nodes.otherwise[place] == SPREAD:
            shares = [sql.double(rows[child] / rows[node]) for child in children]
            return _spread(cases, shares)
        _, last = cases.pop(nodes.otherwise[place])
        rest = last.removeprefix("CASE ") if last.startswith("CASE ") else f"ELSE {last} END"
        return f"CASE {' '.join(f'WHEN {test} THEN {value}' for test, value in cases)} {rest}"

    def total(roots: list[int], column: int) -> str:
        return sql.total([below(root, lambda leaf: sql.double(values[leaf, column])) for root in roots])

    def sums() -> str:
        roots, width = nodes.roots.tolist(), values.shape[1]
        if width == 1 or nodes.spreads:
            each = [total(roots[turn :: trees.turns], column) for turn in range(trees.turns) for column in range(width)]
            return f"[{', '.join(each)}]"
        lists = [below(root, lambda leaf: f"[{', '.join(map(sql.double, values[leaf]))}]") for root in roots]
        if len(lists) == 1:
            return f"({lists[0]})"
        each = [f"list_sum(list_transform(__trees, lambda __tree: __tree[{at + 1}]))" for at in range(width)]
        return sql.let("__trees", f"[{', '.join(lists)}]", f"[{', '.join(each)}]")

    if trees.link == "softmax":
        odds = sql.let("__sums", sums(), "list_transform(__sums, lambda __sum: exp(__sum - list_max(__sums)))")
        return sql.let("__odds", odds, "list_transform(__odds, lambda __own: __own / list_sum(__odds))")
    if trees.link == "logistic":
        shares = "[1 / (1 + exp(least(__sum, 700))), 1 / (1 + exp(least(-__sum, 700)))]"
        return sql.let("__sum", f"{sums()}[1]", shares)
    return f"[exp(least({sums()}[1], 700))]" if trees.link == "exp" else sums()


def _spread(cases: list[tuple[str, str]], shares: list[str]) -> str:
    """Each branch's value appears once, or the text would double at every level."""
    taken = f"CASE {' '.join(f'WHEN {test} THEN {at}' for at, (test, _) in enumerate(cases))} END"
    if len(cases) > 2:
        parts = f"list_transform([{', '.join(shares)}], lambda __share, __at: "
        parts += "coalesce((__branch = __at - 1)::DOUBLE, __share))"
        return f"list_dot_product({sql.let('__branch', taken, parts)}, [{', '.join(value for _, value in cases)}])"
    terms = [f"coalesce(({taken} = {at})::DOUBLE, {shares[at]}) * {value}" for at, (_, value) in enumerate(cases)]
    return sql.total(terms)
