"""The query behind `weight_of_evidence`."""

from dbmine.bridge import Column, literal
from dbmine.features.types import family_of
from dbmine.prepare.binning import bin_label, frequency_bins
from dbmine.prepare.numbers import Numbers, may_be_numbers
from dbmine.prepare.plan import WIDE, Plan, partitioned, stacked

_FOR_AN_EMPTY_SIDE = 0.5  # added to both counts of a bin with one class, whose weight would be infinite


def evidence_query(plan: Plan, bins: int, positive: object) -> str:
    columns = plan.chosen(column for column in plan.columns if family_of(column.type))
    numbers, ranged = Numbers(plan, columns), [column for column in columns if may_be_numbers(column)]
    rows = frequency_bins(plan, numbers, ranged, bins) if ranged else numbers.rows
    [target] = plan.named("target")
    chosen = plan.table(_positive_class(plan, target, positive))
    judged = f"SELECT *, ({plan[target]} = positive)::UTINYINT AS is_positive FROM {rows}, {chosen}"
    rows = plan.table(judged, kept=len(columns) > WIDE)
    counts = stacked(_counts(plan, numbers, rows, place, column) for place, column in enumerate(columns))
    feature = f"OVER ({partitioned(*plan.groups, 'place')})"
    added = f"CASE WHEN positives IN (0, n) THEN {_FOR_AN_EMPTY_SIDE} ELSE 0 END::DOUBLE"
    shares = f"""SELECT *,
        (positives + {added}) / NULLIF(sum(positives) {feature}, 0) AS of_positives,
        (n - positives + {added}) / NULLIF(sum(n - positives) {feature}, 0) AS of_negatives,
        count(*) {feature} > 1 AND bool_or(tells) {feature} AS is_feature
        FROM ({counts})"""
    weights = f"SELECT *, ln(of_positives / of_negatives) AS woe FROM ({shares})"
    total = f"sum((of_positives - of_negatives) * woe) {feature} AS total"
    own = {
        "feature": f"{literal([column.name for column in columns])}[place + 1]",
        "bin": "label",
        "rows": "n",
        "woe": "woe",
        "information_value": "total",
    }
    found = f"(SELECT *, {total} FROM ({weights}) WHERE is_feature OR {literal(plan.lists_columns)})"
    return plan.summary(found, own, ["place", "position NULLS LAST", "label NULLS LAST"])


def _positive_class(plan: Plan, target: Column, given: object) -> str:
    """A query of one value, for the whole table, so that all groups agree."""
    name, about = plan[target], literal(f"target '{target.name}' has ")
    if given is None:
        wrong, found = "count(*) NOT IN (0, 2)", f"max({name})"
        advice = "CASE WHEN count(*) = 1 THEN 'one class. Add rows of another' ELSE concat(count(*), "
        advice += "' classes. Name one in positive, to weigh it against the rest') END"
    else:
        text = literal(given if isinstance(given, str) else literal(given))
        found = f"max(CASE WHEN {name} = TRY(cast_to_type({text}, {name})) THEN {name} END)"
        wrong = f"count(*) > 0 AND {found} IS NULL"
        advice = f"concat({literal(f'no class {literal(given)}. Set positive to one such as ')}, max({name}))"
    checked = f"CASE WHEN {wrong} THEN {plan.call.failure(about, advice)} ELSE {found} END"
    return f"SELECT {checked} AS positive FROM (SELECT DISTINCT {name} FROM {plan.rows})"


def _counts(plan: Plan, numbers: Numbers, rows: str, place: int, column: Column) -> str:
    name, family = plan[column], family_of(column.type)
    level = f"CASE WHEN NOT {numbers.applies(column)} THEN {name} END"
    position, label = "NULL::INTEGER", f"min({name})::VARCHAR"
    if may_be_numbers(column):
        position = f"{name}_bin"
        ranges = f"CASE WHEN min({position}) IS NOT NULL THEN {bin_label(plan, numbers, column)} END"
        label = f"COALESCE({ranges}, min({level})::VARCHAR)"
    elif family == "ordinal":
        position = f"enum_code({name})::INTEGER"
    repeats = f"count({level}) > 1 OR min({position}) IS NOT NULL" if family == "text" else "true"
    keys = f"{position} AS position", f"{level} AS level"
    figures = f"{label} AS label", "count(*) AS n", "sum(is_positive)::BIGINT AS positives", f"{repeats} AS tells"
    return f"SELECT * EXCLUDE (level), {place} AS place FROM ({plan.per_group(rows, *keys, *figures)})"
