"""A model's SQL predicates without the casts and guards that make them exact, which readers do not need."""

import re
from collections.abc import Callable

_QUOTED = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*\"""")
_LONGEST = 20_000
_MARKS = {'"': "@", "'": "$"}  # with a number, they stand for names and texts during the rewrites
_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"::(VARCHAR(\[\])?|DOUBLE)", ""),
    (r"(?<=\d)e0\b", ""),
    (r"TRY_CAST\((@\d+) AS DOUBLE\)", r"\1"),
    (r"\((@\d+) COLLATE @\d+\)", r"\1"),
    (r"nullif\((@\d+), \$\d+\)", r"\1"),
    (r"CASE (@\d+) WHEN \$\d+ THEN \$\d+ WHEN \$\d+ THEN \$\d+ ELSE epoch\(\1\) / \d+ END", r"\1"),
    (r"\(list_position\(\[[$\d, ]*\], (@\d+)\) - 1\)", r"\1"),
    (r"CASE WHEN isfinite\((@\d+)\) THEN \1 ELSE \S+ END", r"\1"),
    (r"coalesce\((@\d+), \(?[-+\d.e]+\)?\)", r"\1"),
    (r"\b(DATE|TIMESTAMP|TIMESTAMPTZ) (?=\$)", ""),
    (r"(@\d+) > (\S+) AND \1 <= ([^\s)]+)", r"\2 < \1 <= \3"),
    (r"(@\d+)([^@]*) OR \1 IS NULL", r"\1\2 or NULL"),
    (r"\+ \(-([\d.e-]+)\)", r"- \1"),
    (r"(?<![\d.])1\.0 \* |(?<=[\d)] )\* ", ""),
    (r"^\(((?:[^()]|\([^()]*\))*)\)$", r"\1"),
    (r"\b(AND|OR|NOT|IN)\b", lambda match: match[0].lower()),
    ("<=", "≤"),
    (">=", "≥"),
    ("<>", "≠"),
]


def readable(condition: str) -> str:
    quoted: dict[str, str] = {}
    plain = _QUOTED.sub(
        lambda match: quoted.setdefault(match[0], f"{_MARKS[match[0][0]]}{len(quoted)}"),
        condition[:_LONGEST],
    )
    for pattern, replacement in _REWRITES:
        plain = re.sub(pattern, replacement, plain)
    spelt = {mark: text[1:-1].replace(text[0] * 2, text[0]) or "''" for text, mark in quoted.items()}
    return re.sub(r"[@$]\d+", lambda match: spelt.get(match[0], match[0]), plain)
