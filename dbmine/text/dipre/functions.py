"""DIPRE in SQL."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from dbmine.bridge import Call, Column, Context, Feed, Range, Reads, Result, Rows, Text, literal, table_function
from dbmine.runtime import InputError
from dbmine.runtime.quoting import builtin

if TYPE_CHECKING:
    from dbmine.text.dipre.pages import Pages
    from dbmine.text.dipre.patterns import Pattern
    from dbmine.text.dipre.rounds import Extraction

MOST_FIELDS = 8
_BOOKS = ["title", "author"]
_EVIDENCE = {"confidence": "DOUBLE", "round": "INTEGER", "pages": "BIGINT", "example_url": "VARCHAR"}
_PATTERN = {
    "field_order": "VARCHAR[]",
    "url_prefix": "VARCHAR",
    "prefix": "VARCHAR",
    "middles": "VARCHAR[]",
    "suffix": "VARCHAR",
    "specificity": "DOUBLE",
    "tuples": "BIGINT",
    "confidence": "DOUBLE",
    "round": "INTEGER",
    "accepted": "BOOLEAN",
    "reason": "VARCHAR",
    "url_contains": "VARCHAR",
    "formats": "VARCHAR[]",
    "greedy": "VARCHAR",
}


@dataclass(frozen=True, kw_only=True)
class _Json(Text):
    """A column cast to a type, as JSON. The cast lets patterns come back from a CSV file."""

    type: str

    def select(self, sql: str, column: Column) -> str:
        return builtin("to_json", f"{sql}::{self.type}") + "::VARCHAR"


def _fields(call: Call, beside: Mapping[str, str] | None = None) -> dict[str, str]:
    """The result's columns: one a field, then those `beside`."""
    fields, beside = call.arguments["fields"], beside or {}
    if not 2 <= len({name.lower() for name in fields}) == len(fields) <= MOST_FIELDS:
        raise InputError(f"fields must be 2 to {MOST_FIELDS} different names, not {literal(fields)[:80]}")
    if taken := [name for name in fields if name.lower() in beside]:
        raise InputError(f"fields has {literal(taken[0])}, which is also a result column. Give the field another name")
    return dict.fromkeys(fields, "VARCHAR") | dict(beside)


def _field_feeds(call: Call) -> dict[str, Feed]:
    return {f"field {name}": Text(column=name, argument="fields", nullable=False) for name in _fields(call)}


_PATTERN_FEEDS = {
    name: _Json(column=name, type=_PATTERN[name], optional=index > 4)
    for index, name in enumerate([*list(_PATTERN)[:5], "accepted", "url_contains", "formats", "greedy"])
}

PageRows = Annotated[Rows, Reads(url=Text(nullable=False), html=Text(nullable=False)), "One row a page."]
Seeds = Annotated[Rows, Reads(_field_feeds), "A few true tuples, with a column for each field."]
Fields = Annotated[list[str], "The names of the relation's fields."]
Url = Annotated[str, "The column of each page's URL."]
Html = Annotated[str, "The column of each page's source."]
Rounds = Annotated[int, Range(1), "The most times that patterns are learned and matched."]
MinConfidence = Annotated[float, Range(0, 1), "Refuse a pattern that agrees less often with the known tuples."]
Formats = Annotated[
    dict[str, str] | list[str] | None,
    "A regular expression that a field's whole value must match, by name or in the order of `fields`. "
    "By default it is learned from the seeds.",
]
Reject = Annotated[Rows | None, Reads(_field_feeds), "Tuples that are neither returned nor learned from."]
KeyFields = Annotated[
    list[str] | None,
    "The fields that settle the others, by default the one with the most distinct values. "
    "Name them all for a many-to-many relation.",
]
MinSpecificity = Annotated[float, Range(0), "The least that a pattern's specificity times its tuples may be."]


@table_function(lambda call: _fields(call, _EVIDENCE))
def dipre(
    context: Context,
    pages: PageRows,
    seeds: Seeds,
    fields: Fields = _BOOKS,
    url: Url = "url",
    html: Html = "html",
    rounds: Rounds = 4,
    min_confidence: MinConfidence = 0.7,
    formats: Formats = None,
    reject: Reject = None,
    key: KeyFields = None,
    min_specificity: MinSpecificity = 100,
) -> Result:
    """A whole relation from pages, given a few of its tuples.

    Each round learns patterns from the places where known tuples occur, and adds what those patterns match. `round`
    is the round that found a tuple, 0 for a seed. `pages` counts the pages where it was seen, and `example_url` is the
    first of them. A seed with `pages` 0 was never seen. `dipre_patterns` shows the patterns.

    Example:
        CALL crawl('http://127.0.0.1:8000/');
        CREATE TABLE known AS FROM (VALUES ('Emma', 'Jane Austen'), ('Middlemarch', 'George Eliot')) t(title, author);
        FROM dipre('web.pages', 'known');
    """
    from dbmine.text.dipre.reports import found_tuples

    return found_tuples(_extraction(context, pages, seeds, reject), fields)


@table_function(_PATTERN)
def dipre_patterns(
    context: Context,
    pages: PageRows,
    seeds: Seeds,
    fields: Fields = _BOOKS,
    url: Url = "url",
    html: Html = "html",
    rounds: Rounds = 4,
    min_confidence: MinConfidence = 0.7,
    formats: Formats = None,
    reject: Reject = None,
    key: KeyFields = None,
    min_specificity: MinSpecificity = 100,
) -> Result:
    """The patterns that `dipre` considers with the same arguments, and the `reason` for each one that it refuses.

    `tuples` counts the known tuples that support a pattern. `confidence` is the share of its matches on known keys
    that agree with them, and is NULL for a pattern that was refused before it was matched.

    Example:
        CALL crawl('http://127.0.0.1:8000/');
        CREATE TABLE known AS FROM (VALUES ('Emma', 'Jane Austen'), ('Middlemarch', 'George Eliot')) t(title, author);
        FROM dipre_patterns('web.pages', 'known');
    """
    from dbmine.text.dipre.reports import pattern_rows

    return pattern_rows(_extraction(context, pages, seeds, reject).verdicts, fields)


@table_function(lambda call: _fields(call, {"url": "VARCHAR"}))
def apply_patterns(
    context: Context,
    pages: PageRows,
    patterns: Annotated[
        Rows,
        Reads(**_PATTERN_FEEDS),
        "Rows of `dipre_patterns`, or your own with its first five columns. Those not `accepted` are skipped.",
    ],
    fields: Fields = _BOOKS,
    url: Url = "url",
    html: Html = "html",
) -> Result:
    """What stored or hand-written patterns match: each distinct tuple on each page.

    Example:
        CALL crawl('http://127.0.0.1:8000/');
        CREATE TABLE layouts AS SELECT ['title', 'author'] AS field_order, 'http://' AS url_prefix,
            '<li><i>' AS prefix, ['</i> by '] AS middles, '</li>' AS suffix;
        FROM apply_patterns('web.pages', 'layouts');
    """
    from dbmine.text.dipre.reports import applied

    given = {name: patterns[name].to_list() for name in _PATTERN_FEEDS if patterns[name] is not None}
    rows = [{name: json.loads(texts[row] or "null") for name, texts in given.items()} for row in range(len(patterns))]
    usable = sorted({_pattern(row, fields) for row in rows if row.get("accepted") is not False})
    return applied(_pages(context, pages), usable, fields)


def _pages(context: Context, pages: Rows) -> "Pages":
    from dbmine.text.dipre.pages import Pages

    return Pages(pages["url"], pages["html"], context.work)


def _extraction(context: Context, pages: Rows, seeds: Rows, reject: Rows | None) -> "Extraction":
    from dbmine.text.dipre.rounds import Extraction, Settings
    from dbmine.text.dipre.shapes import check_format

    given = context.call.arguments
    fields, formats = given["fields"], given["formats"] or {}
    if isinstance(formats, list) and len(formats) != len(fields):
        raise InputError(
            f"formats has {len(formats)} expressions for {len(fields)} fields. Give one for each, or a struct"
        )
    named = dict(zip(fields, formats, strict=True)) if isinstance(formats, list) else formats
    settings = Settings(
        fields,
        {_place(name, fields, "formats"): check_format(format) for name, format in named.items()},
        [_place(name, fields, "key") for name in given["key"] or []],
        given["min_confidence"],
        given["min_specificity"],
    )
    extraction = Extraction(_pages(context, pages), _values(seeds, fields), _values(reject, fields), settings)
    if len(extraction.seeds) == 0:
        raise InputError("seeds has no tuple with a value in every field, apart from rejected ones. Give at least two")
    extraction.run(given["rounds"])
    return extraction


def _values(rows: Rows | None, fields: list[str]) -> list[str]:
    columns = [rows[f"field {name}"].to_list() for name in fields] if rows else []
    return [value for row in zip(*columns, strict=True) for value in row]


def _place(name: str | None, fields: list[str], argument: str) -> int:
    places = {field.lower(): place for place, field in enumerate(fields)}
    if name is None or name.lower() not in places:
        raise InputError(f"{argument} names {literal(name)[:80]}, but fields is {literal(fields)}. Make them agree")
    return places[name.lower()]


def _pattern(row: dict[str, Any], fields: list[str]) -> "Pattern":
    from dbmine.text.dipre.patterns import Pattern
    from dbmine.text.dipre.shapes import check_format

    order = tuple(_place(name, fields, "the field_order of patterns") for name in row["field_order"] or [])
    middles, formats = row["middles"] or [], row.get("formats") or [None] * len(order)
    if sorted(order) != list(range(len(fields))) or not len(middles) + 1 == len(formats) == len(order):
        raise InputError(
            f"patterns has the field_order {literal(row['field_order'])[:80]} with {len(middles)} middles. Each "
            f"needs all of {literal(fields)} once, a middle between each two, and a format for each if it has formats"
        )
    return Pattern(
        row["url_prefix"] or "",
        row.get("url_contains") or "",
        order,
        row["prefix"] or "",
        tuple(middle or "" for middle in middles),
        row["suffix"] or "",
        tuple(check_format(format or ".+") for format in formats),
        _place(row["greedy"], fields, "the greedy column of patterns") if row.get("greedy") else -1,
    )
