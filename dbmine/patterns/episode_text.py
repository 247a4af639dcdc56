"""Reading an episode such as '(A, {B, C})' as a partial order of events."""

import re
from dataclasses import dataclass
from functools import lru_cache

from dbmine.runtime import InputError

MAX_EVENTS = 200
_TOKEN = re.compile(r"""\s*(?:([(){},])|"((?:[^"]|"")*)"|'((?:[^']|'')*)'|([^(){},"'\s][^(){},]*)|(\S))""")
_CLOSERS = {"(": ")", "{": "}"}


@dataclass(frozen=True)
class Episode:
    names: tuple[str, ...]
    earlier: tuple[frozenset[int], ...]  # for each event, all those that must come before it


@lru_cache(maxsize=16)
def parse(text: str) -> Episode:
    names: list[str] = []
    earlier: list[frozenset[int]] = []
    nest: list[tuple[str, int, frozenset[int]]] = []  # each open bracket, its first event, and what precedes it
    before: frozenset[int] = frozenset()
    wants_part = True
    for token in _TOKEN.finditer(text.rstrip()):
        mark, double_quoted, single_quoted, bare, stray = token.groups()
        if wants_part and mark in _CLOSERS:
            nest.append((mark, len(names), before))
        elif wants_part and mark is None and stray is None:
            quote, name = ('"', double_quoted) if single_quoted is None else ("'", single_quoted)
            names.append(bare.strip() if bare else name.replace(2 * quote, quote))
            earlier.append(before)
            wants_part = False
        elif not wants_part and nest and mark == ",":
            bracket, first, outer = nest[-1]
            before, wants_part = outer.union(range(first, len(names))) if bracket == "(" else outer, True
        elif not wants_part and nest and mark == _CLOSERS[nest[-1][0]]:
            nest.pop()
        else:
            raise _misread(f"has an unexpected {token[0].strip()[:40]} at character {token.end()}")
        if len(names) > MAX_EVENTS:
            raise InputError(f"episode has more than {MAX_EVENTS} events. Shorten it")
    if nest or wants_part:
        raise _misread("ends too soon")
    return Episode(tuple(names), tuple(earlier))


def _misread(problem: str) -> InputError:
    return InputError(
        f"episode {problem}. Write (A, B) for a series and {{A, B}} for any order, "
        "with double quotes around a name that holds brackets or commas"
    )
