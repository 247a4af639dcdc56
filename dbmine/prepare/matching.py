"""The query behind `near_duplicates`: which text stands for each row."""

from dbmine.bridge import Column, literal
from dbmine.prepare.measures import is_named_id
from dbmine.prepare.numbers import Numbers, is_text
from dbmine.prepare.plan import Plan, listed
from dbmine.prepare.steps import BLOCK_DIGITS, _duplicate_groups

_CATEGORY_ROWS = 5  # a column with this many rows a value, on average, is a category
# In other scripts, such as Devanagari, Thai and kana, a mark makes another word.
_ACCENTED = r"\p{Latin}\p{Greek}\p{Cyrillic}\p{Arabic}\p{Hebrew}\p{Common}\p{Inherited}"


def duplicates_query(plan: Plan, threshold: float) -> str:
    compared = plan.chosen(filter(is_text, plan.columns), "text column")
    content = [column for column in plan.ungrouped if column.name.lower() != "duplicate_group"]
    if plan.lists_columns:
        rows, text = plan.rows, _words([f"{plan[column]}::VARCHAR" for column in compared])
    else:
        rows, text = _with_blocks(plan, compared, content)
    own = {"text": text, "content": f"hash({listed(*(plan[column] for column in content), '0')})"}
    found = plan.step(_duplicate_groups, plan.extended(rows, own), threshold=threshold, blocked=not plan.lists_columns)
    return plan.each_row(found, {"duplicate_group": "duplicate_group"})


def _with_blocks(plan: Plan, texts: list[Column], content: list[Column]) -> tuple[str, str]:
    """Rows, and a text that starts with a hash of what must be equal.

    Sharing a common value is weak evidence, so it counts for nothing. A row with no other text must be all equal.
    """
    numbers = Numbers(plan, texts)
    names = {plan[column]: column for column in texts if not is_named_id(column)}
    counts = {f"{name}_is_common": f"count({name}) >= {_CATEGORY_ROWS} * count(DISTINCT {name})" for name in names}
    is_exact = {name: f"{name}_is_common OR {numbers.applies(column)}" for name, column in names.items()}
    free = _words([f"CASE WHEN NOT ({test}) THEN {name} END" for name, test in is_exact.items()])
    exact = _words([f"CASE WHEN {test} THEN {name} END" for name, test in is_exact.items()])
    rows = (
        f"(SELECT *, {free} AS free, {exact} AS exact FROM {plan.beside(numbers.rows, counts) if names else plan.rows})"
    )
    others = [plan[column] for column in content if column not in {*names.values(), *plan.named("exclude")}]
    block = f"CASE WHEN free IS NULL THEN hash({listed('exact', *others)}) ELSE hash(exact) END"
    text = f"concat(lpad(hex({block}), {BLOCK_DIGITS}, '0'), COALESCE(free, '='))"
    return rows, f"CASE WHEN free IS NOT NULL OR exact IS NOT NULL THEN {text} END"


def _words(texts: list[str]) -> str:
    """The texts as one, without case, accents or punctuation. NULL if nothing is left."""
    joined = f"concat_ws(' ', {listed(*texts, literal(''))})"
    runs = f"regexp_extract_all(nfc_normalize({joined}), '[{_ACCENTED}]+|[^{_ACCENTED}]+')"
    each = f"CASE WHEN regexp_matches(run, '^[{_ACCENTED}]') THEN strip_accents(run) ELSE run END"
    mixed = f"list_aggr(list_transform({runs}, lambda run: {each}), 'string_agg', '')"
    plain = f"CASE WHEN regexp_matches({joined}, '[^{_ACCENTED}]') THEN {mixed} ELSE strip_accents({joined}) END"
    return rf"NULLIF(trim(regexp_replace(lower({plain}), '[^\pL\pM\pN]+', ' ', 'g')), '')"
