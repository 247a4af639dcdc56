"""The query behind `weight_of_evidence`."""

from dbmine.bridge import Column, literal
from dbmine.features.types import family_of
from dbmine.prepare.binning import bin_label, frequency_bins
from dbmine.prepare.numbers import Numbers, is_text, may_be_numbers
from dbmine.prepare.plan import WIDE, Plan, aliased, listed, partitioned, stacked

_FOR_AN_EMPTY_SIDE = 0.5  # added to both counts of a bin with one class, whose weight would be infinite


def evidence_query(plan: Plan, bins: int, positive: object) -> str:
    columns = plan.chosen(column for column in plan.columns if family_of(column.type))
    numbers, ranged = Numbers(plan, columns), [column for column in columns if may_be_numbers(column)]
    rows = frequency_bins(plan, numbers, ranged, bins) if ranged else numbers.rows
    [target] = plan.named("target")
    chosen = plan.table(_positive_class(plan, target, positive))
    judged = f"SELECT *, ({plan[target]} = positive)::INTEGER AS is_positive FROM {rows}, {chosen}"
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
    """A row for each bin. One that `tells` shows that the column is more than a name for each row."""
    name, family = plan[column], family_of(column.type)
    keys, position, label, tells = [name], "NULL::INTEGER", f"min({name})::VARCHAR", "true"
    if may_be_numbers(column):
        keys, position = [f"{name}_bin"], f"min({name}_bin)"
        label = f"CASE WHEN {position} IS NOT NULL THEN {bin_label(plan, numbers, column)} END"
    if is_text(column):
        word = f"CASE WHEN NOT {numbers.applies(column)} THEN {name} END"
        keys, label = [*keys, word], f"COALESCE({label}, {word})"
        tells = f"{position} IS NOT NULL OR (count(*) > 1 AND {word} IS NOT NULL)"
    elif family == "text":
        tells = f"count({name}) > 1"
    elif family == "ordinal":
        position = f"enum_code({name})::INTEGER"
    own = {"place": str(place), "position": position, "label": label, "tells": tells}
    own |= {"n": "count(*)", "positives": "sum(is_positive)::BIGINT"}
    return f"SELECT {listed(*plan.groups, *aliased(own))} FROM {rows} GROUP BY {listed(*plan.groups, *keys)}"
