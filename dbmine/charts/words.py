"""Values as a picture spells them."""

import re
import textwrap
from collections.abc import Iterable
from itertools import takewhile

import numpy as np

_UNSHOWABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


def visible(text: str) -> str:
    """Spell out the characters that XML forbids, and those that would reorder the text around them."""
    return _UNSHOWABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def short(text: str | None, most: int = 32) -> str:
    """One line of at most so many characters."""
    line = "NULL" if text is None else " ".join(visible(text[: 20 * most]).split()) or "''"
    return line if len(line) <= most else line[: most - 1] + "…"


def wrapped(text: str | None, width: int, lines: int) -> list[str]:
    return textwrap.wrap(short(text, width * lines), width, max_lines=lines, placeholder="…")


def distinct(texts: Iterable[str | None], most: int = 32) -> list[str]:
    """Short labels, numbered where they would be alike: an axis draws equal ones in one place."""
    labels: dict[str, None] = {}
    for text in texts:
        label = name = short(text, most)
        repeat = 1
        while label in labels:
            repeat += 1
            label = f"{name} ({repeat})"
        labels[label] = None
    return list(labels)


def figure(value: float | None) -> str:
    """Four digits, or all those before the point."""
    if value is None:
        return "NULL"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def counted(count: float, noun: str) -> str:
    return f"{figure(count)} {noun}{'' if count == 1 else 's'}"


def place(value: float, is_time: bool) -> str:
    """A position on an axis."""
    if not is_time:
        return f"{value:,.10g}"
    return str(np.datetime64(int(value), "ms")).removesuffix(".000").removesuffix("T00:00:00").replace("T", " ")


def without_site(names: list[str | None]) -> list[str | None]:
    """URLs without the scheme and the folders that they all share."""
    urls = [name for name in names if name and name.startswith(("http://", "https://"))]
    if len(urls) < max(len(names), 2):
        return names
    folders = zip(*(url.split("/")[:-1] for url in urls), strict=False)
    shared = sum(len(alike[0]) + 1 for alike in takewhile(lambda alike: len(set(alike)) == 1, folders))
    has_host = urls[0].count("/", 0, shared) > 2
    return [url[shared:] or "/" if has_host else url.partition("://")[2] for url in urls]
