"""Telling links that may lead on for ever. One such link proves nothing, so the frontier counts them in a row."""

import re
from collections import Counter
from urllib.parse import unquote

MOST_STEPS = 3
"""A page that only this many such links in a row lead to is taken to be in a trap."""

_MOST_REPEATS = 4
_YEAR = r"(?<![0-9a-z%])[12]\d{3}"
_MONTH = r"(?:0?[1-9]|1[0-2]|w\d\d?|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_QUALIFIER = r"(?:[^=&]*(?:[^a-z=&]|%5B|start|end|from|to|cal|event))"  # start_date, but not candidate
_DATED = re.compile(
    rf"""{_YEAR} (?:[-/_.]|%2F) {_MONTH} (?:[a-z]{{0,6}}|[-/_.]\d\d?|%2F\d\d?) (?:/|\.\w+)? (?=$|[?&;])
    | (?<![0-9a-z])(?:19|20)\d\d[01]\d[0-3]\d (?:/|\.\w+)? (?=$|[?&;])
    | [?&;] (?:y | {_QUALIFIER}?(?:year|month|week|day|date)(?:%5D|\])?) = -?\d[^&;]*
    | /(?:cal|calendar|kalender|agenda)(?:\.\w+)? [/?] .*\d""",
    re.IGNORECASE | re.VERBOSE,
)
_DIGITS = re.compile(r"\d+")


def suspects(source: str, targets: list[str]) -> set[str]:
    """The links that go from a date to another, repeat a path segment once more, or grow the query."""
    path, _, query = source.partition("?")
    dated = _dates(source)
    repeats = _repeats(path)
    if not (dated or query or repeats):  # most pages, and the first step into a trap, need no test for each link
        return set()
    return {
        target
        for target in set(targets)
        if (dated and _dates(target) not in ([], dated))
        or (repeats and _repeats(target.partition("?")[0]) > repeats)
        or (query and _grows(query, target.partition("?")[2]))
    }


def _dates(url: str) -> list[str]:
    return _DATED.findall(url, url.index("/", 8))


def _repeats(path: str) -> int:
    segments = path.split("/")[3:]
    return len(segments) - len(set(segments))


def _grows(query: str, next_query: str) -> bool:
    """Counting up, as from page=9 to page=10, is not growth."""
    before, after = _shape(query), _shape(next_query)
    return len(after) > len(before) and all(part in after for part in before.split("&"))


def _shape(query: str) -> str:
    for _ in range(min(query.count("%"), 8)):  # a return address is quoted once more on each page
        query = unquote(query)
    return _DIGITS.sub("0", query)


def repeats_endlessly(url: str) -> bool:
    if url.count("/") < _MOST_REPEATS + 3:
        return False
    counts = Counter(url.partition("?")[0].split("/")[3:])
    return any(count > _MOST_REPEATS and not segment.isdigit() for segment, count in counts.items())
