"""A pattern as users see and write it, and as symbols."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np

from dbmine.runtime import Array, InputError
from dbmine.text.dipre.skeleton import skeletons_of
from dbmine.text.dipre.symbols import CLASS, CLOSING, EDGE, FIELD, NAMES, NUMBER, TAG, TEXT
from dbmine.text.words import text_array

_WILDCARDS = {TEXT: "{text}", NUMBER: "{number}", EDGE: "{edge}"}
_MEANINGS = {"{text}": chr(TEXT), "{number}": chr(NUMBER), "{edge}": "<edge>"}
_SPECIAL = re.compile("|".join([*map(re.escape, _MEANINGS), f"[{chr(FIELD)}-{chr(NUMBER)}]"]))


@dataclass(frozen=True, order=True)
class Pattern:
    url_prefix: str
    url_contains: str  # after the prefix
    order: tuple[int, ...]  # the fields as they come on the page
    prefix: str
    middles: tuple[str, ...]
    suffix: str
    formats: tuple[str, ...] = ()  # in the same order
    greedy: int = -1  # the field that gets the text where a middle comes twice

    @property
    def specificity(self) -> int:
        return prod(map(len, [self.url_prefix, self.prefix, *self.middles, self.suffix]))

    def covers(self, url: str) -> bool:
        return url.startswith(self.url_prefix) and self.url_contains in url[len(self.url_prefix) :]

    def symbols(self) -> Array:
        """The prefix, middles and suffix, with FIELD between them."""
        parts = [
            _SPECIAL.sub(lambda found: _MEANINGS.get(found[0], ""), part)
            for part in (self.prefix, *self.middles, self.suffix)
        ]
        source = chr(FIELD).join(parts)
        # A letter at each end keeps a space there, unless a block tag stands beside it.
        symbols = skeletons_of(text_array([f"x{source}x"]), placeholders=True).symbols[2:-2]
        gaps = np.diff(np.flatnonzero(symbols == FIELD), prepend=-1, append=len(symbols))
        if len(gaps) != len(parts) or gaps.min() == 1:
            shown = " ... ".join((self.prefix, *self.middles, self.suffix))
            raise InputError(f"patterns has {shown[:200]!r}. Prefix, middles and suffix each need text or whole tags")
        return symbols


def written(symbols: list[int], class_name: Callable[[int], str]) -> str:
    """As HTML, in which a page's text cannot pass for a tag or a wildcard."""
    parts = []
    for symbol in symbols:
        if symbol in _WILDCARDS:
            parts.append(_WILDCARDS[symbol])
        elif symbol < TAG:
            parts.append(html.escape(chr(symbol), quote=False).replace("{", "&#123;"))
        else:
            named = f' class="{class_name(symbol)}"' if symbol & CLASS else ""
            parts.append(f"<{'/' if symbol & CLOSING else ''}{NAMES[symbol >> 21 & 0xFF]}{named}>")
    return "".join(parts)
