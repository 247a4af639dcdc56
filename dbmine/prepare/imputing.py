"""The query behind `impute`."""

from collections.abc import Sequence

from dbmine.bridge import Column
from dbmine.features.types import family_of, is_textual
from dbmine.prepare.draws import mixed, with_draws
from dbmine.prepare.numbers import Numbers, becomes_double, in_type_of, is_measure, is_text, may_be_numbers, widened
from dbmine.prepare.plan import WIDE, Plan, aliased, by_type, listed, partitioned, stacked
from dbmine.prepare.steps import _predicted_fills
from dbmine.runtime import InputError


def impute_query(plan: Plan, method: str) -> str:
    usable = [column for column in plan.columns if method != "model" or family_of(column.type)]
    columns = plan.chosen(usable)
    numbers = Numbers(plan, columns)
    if method == "distribution":
        return _from_donors(plan, numbers, columns)
    averaged = [column for column in columns if method != "mode" and may_be_numbers(column)]
    counted = [column for column in columns if method == "mode" or not is_measure(column)]
    if method == "model":
        rows = _with_predictions(plan, numbers, columns)
    else:
        rows = _with_averages(plan, numbers, averaged, counted, method)
    own = {}
    for column in columns:
        name = plan[column]
        fill, kept = f"{name}_value", name
        if column in averaged and becomes_double(plan, column):
            fill, kept = f"{name}_number", widened(plan, column)
        elif column in averaged:
            number = in_type_of(column, f"{name}_number")
            fill = f"COALESCE({number}, {fill})" if is_text(column) else number
        elif method == "model":
            fill = f"cast_to_type({name}_{'value' if is_textual(column.type) else 'number'}, {name})"
        own[column.name] = _filled(numbers, column, kept, fill)
    return plan.each_row(rows, own)


def _filled(numbers: Numbers, column: Column, kept: str, fill: str) -> str:
    return f"CASE WHEN {numbers.is_missing(column)} THEN {fill} ELSE {kept} END"


def _with_gap_flags(plan: Plan, numbers: Numbers, columns: Sequence[Column]) -> str:
    """The rows beside whether each column has a gap anywhere. Most have none, and need no sorting or counting."""
    flags = aliased({f"{plan[column]}_has_gaps": f"bool_or({numbers.is_missing(column)})" for column in columns})
    return f"(FROM {numbers.rows}, {plan.table(f'SELECT {listed(*flags)} FROM {numbers.rows}')})"


def _with_averages(plan: Plan, numbers: Numbers, averaged: list[Column], counted: list[Column], method: str) -> str:
    """The rows beside a `number` for each averaged column, and the commonest `value` of each counted one."""
    rows = numbers.rows
    costly = dict.fromkeys([*counted, *(averaged if method == "median" else [])])
    flagged = _with_gap_flags(plan, numbers, [*costly]) if costly else rows
    averages = {
        f"{plan[column]}_number": f"avg({numbers.finite(column)})"
        if method == "mean"
        else f"median(CASE WHEN {plan[column]}_has_gaps THEN {numbers.finite(column)} END)"
        for column in averaged
    }
    if averages:
        rows = plan.joined(rows, plan.table(plan.per_group(rows if method == "mean" else flagged, *aliased(averages))))
    if counted:
        modes = " UNION ALL BY NAME ".join(_mode(plan, numbers, flagged, each, each in averaged) for each in counted)
        merged = (f"any_value({plan[column]}_value) AS {plan[column]}_value" for column in counted)
        rows = plan.joined(rows, plan.table(plan.per_group(f"({modes})", *merged)), how="LEFT")
    return rows


def _mode(plan: Plan, numbers: Numbers, rows: str, column: Column, only_words: bool) -> str:
    name = plan[column]
    wanted = (
        f"{name}_has_gaps AND NOT {numbers.is_missing(column)}" + f" AND NOT {numbers.applies(column)}" * only_words
    )
    counts = plan.per_group(rows, name, "count(*) AS n", where=wanted)
    return plan.per_group(f"({counts})", f"arg_min({name}, row(-n, {name})) AS {name}_value")


def _with_predictions(plan: Plan, numbers: Numbers, columns: list[Column]) -> str:
    if unusable := next((column for column in columns if family_of(column.type) is None), None):
        raise InputError(f"no model predicts '{unusable.name}', a {unusable.type}. Use method 'mode' for it")
    read = [column for column in plan.ungrouped if family_of(column.type) and column not in plan.named("exclude")]
    return plan.step(
        _predicted_fills,
        f"FROM {numbers.rows}",
        columns=[plan[column] for column in columns],
        features=[plan[column] for column in read],
        seed=plan.call.arguments["seed"],
    )


def _from_donors(plan: Plan, numbers: Numbers, columns: list[Column]) -> str:
    """Each gap takes the value at a random position among its column's sorted values."""
    flags = {f"{plan[column]}_is_gap": numbers.is_missing(column) for column in columns}
    counts = {f"{plan[each]}_count": f"count(CASE WHEN NOT {numbers.is_missing(each)} THEN 1 END)" for each in columns}
    has_gap = " OR ".join(flags.values())
    incomplete = f"({plan.extended(numbers.rows, flags)} WHERE {has_gap})"
    drawn, _ = with_draws(plan, incomplete, [plan[column] for column in plan.ungrouped])
    drawn = plan.table(f"FROM {plan.joined(drawn, plan.table(plan.per_group(numbers.rows, *aliased(counts))))}")
    known = plan.table(f"FROM {_with_gap_flags(plan, numbers, columns)}", kept=len(columns) > WIDE)
    rows, selected = drawn, {plan[column]: plan[column] for column in plan.columns}
    for kind, same in enumerate(by_type(columns)):
        gaps = stacked(_gaps(plan, drawn, *each) for each in same.items())
        values = stacked(_known_values(plan, numbers, known, *each) for each in same.items())
        position = f"row_number() OVER ({partitioned(*plan.groups, 'place')} ORDER BY v) - 1 AS position"
        found = plan.joined(f"({gaps})", f"(SELECT *, {position} FROM ({values}))", "place", "position")
        fills = plan.per_group(found, "draw", f"list(place) AS places{kind}", f"list(v) AS fills{kind}")
        rows = plan.joined(rows, f"({fills})", "draw", how="LEFT")
        for place, name in ((place, plan[column]) for place, column in same.items()):
            fill = f"fills{kind}[list_position(places{kind}, {place})]"
            selected[name] = f"CASE WHEN {name}_is_gap THEN {fill} ELSE {name} END"
    complete = f"{plan.extended(numbers.rows, {})} WHERE NOT ({has_gap})"
    return plan.each_row(f"({complete} UNION ALL SELECT {listed(*selected.values())} FROM {rows})", {})


def _gaps(plan: Plan, drawn: str, place: int, column: Column) -> str:
    name = plan[column]
    position = f"({mixed('draw', place)} % greatest({name}_count, 1)::UBIGINT)::BIGINT AS position"
    return f"SELECT {listed(*plan.groups, 'draw', f'{place} AS place', position)} FROM {drawn} WHERE {name}_is_gap"


def _known_values(plan: Plan, numbers: Numbers, rows: str, place: int, column: Column) -> str:
    wanted = f"{plan[column]}_has_gaps AND NOT {numbers.is_missing(column)}"
    return f"SELECT {listed(*plan.groups, f'{place} AS place', f'{plan[column]} AS v')} FROM {rows} WHERE {wanted}"
