"""What the surroundings of several occurrences have in common."""

import re
from collections.abc import Sequence
from itertools import pairwise

from dbmine.text.dipre.symbols import BREAK, CLASS, CLOSING, EDGE, INLINE, NUMBER, SPACE, TAG, TAGS, TEXT

Symbols = list[int]

CHARACTERS = 10
REACH_BEFORE, REACH_AFTER = 600, 40

_MOST_TAGS = 40
_CELLS = {TAGS["td"], TAGS["th"]}
_HOLDERS = {TAGS[name] for name in ("dd", "div", "p", "td")}
_HEADING_ENDS = {TAGS[f"h{level}"] | CLOSING for level in range(1, 7)}
_ENOUGH_FOR_HEADING = 4  # fewer occurrences may all be their lists' first rows by chance
_CONTAINERS = {TAGS[name] for name in ("body", "dl", "edge", "main", "ol", "table", "tbody", "ul")}
_PAGE_NUMBER = re.compile(r"(?<![a-z])(?:p|pg|page|offset|start)[-_=/]?(?=\d)", re.IGNORECASE)


def common_start(urls: Sequence[str]) -> str:
    """Of sorted URLs."""
    first, last = urls[0], urls[-1]
    return first[: next((place for place, each in enumerate(first) if each != last[place]), None)]


def common_url(urls: Sequence[str], host: str) -> tuple[str, str]:
    """The common prefix, cut before a page number, and the path segments that all share further on."""
    prefix = common_start(urls)
    if numbered := _PAGE_NUMBER.search(prefix, len(host)):
        prefix = prefix[: numbered.end()]
    segments = re.findall(r"/[^/?\d]+", urls[0][len(prefix) :])
    shared = (each for each in segments if all(each in url[len(prefix) :] for url in urls))
    return prefix, "" if urls[0] == urls[-1] else next((each for each in shared if not each.startswith("/index")), "")


def common_prefix(befores: list[Symbols], middles: list[Symbols]) -> Symbols:
    """Back to the start of the row, through at most CHARACTERS characters of text that touch the field's tags."""
    depth = _elements_left(middles) + 1
    return _shared_symbols(
        [_before(before[::-1], depth, len(befores) >= _ENOUGH_FOR_HEADING) for before in befores], backward=True
    )[::-1]


def common_suffix(afters: list[Symbols]) -> Symbols:
    return _shared_symbols([_after(after) for after in afters], backward=False)


def common_middle(middles: list[Symbols]) -> Symbols:
    """They have the same tags. Text between two is a wildcard if it differs, or opens a block and is no label."""
    columns = list(zip(*(_pieces(_without_digits(middle)) for middle in middles), strict=True))
    common: Symbols = []
    for place, column in enumerate(columns):
        if place % 2:
            common.append(_common_tag([piece[0] for piece in column]) or EDGE)
            continue
        is_data = (
            0 < place < len(columns) - 1 and common[-1] & ~CLASS in _HOLDERS and column[0][-1:] not in ([], [ord(":")])
        )
        common += [TEXT] if is_data or column.count(column[0]) < len(column) else column[0]
    return common


def _pieces(symbols: Symbols) -> list[Symbols]:
    """Runs of text, perhaps empty, and the tags between them."""
    tags = [place for place, symbol in enumerate(symbols) if symbol >= TAG]
    cuts = [0, *(cut for place in tags for cut in (place, place + 1)), len(symbols)]
    return [symbols[start:end] for start, end in pairwise(cuts)]


def _without_digits(symbols: Symbols) -> Symbols:
    masked = [NUMBER if 48 <= symbol <= 57 else symbol for symbol in symbols]
    return [symbol for last, symbol in pairwise([0, *masked]) if not last == symbol == NUMBER]


def _is_block(symbol: int) -> bool:
    return symbol & (TAG | INLINE) == TAG


def _elements_left(middles: list[Symbols]) -> int:
    """How many blocks around the first field end before the last field starts."""
    depth = lowest = 0
    for symbol in (symbol for middle in middles for symbol in middle):
        if _is_block(symbol) and symbol != BREAK:
            depth += -1 if symbol & CLOSING else 1
            lowest = min(lowest, depth)
    return -lowest


def _before(backward: Symbols, depth: int, with_heading: bool) -> Symbols:
    """Outward from the field, through at most `depth` opening blocks, and perhaps the end of a heading."""
    context = _up_to_block(backward)
    rest = backward[len(context) :]
    if not rest or not _is_block(rest[0]) or sum(symbol < TAG for symbol in context) >= CHARACTERS:
        return _without_digits(context)
    if rest[0] & ~CLASS in _CELLS:
        return _without_digits(context) + _cells_before(rest)
    opened = []
    for symbol in rest[:depth]:
        if not _is_block(symbol) or symbol & CLOSING or symbol == BREAK or symbol & ~CLASS in _CONTAINERS:
            break
        opened.append(symbol)
    heading = [symbol for symbol in rest[len(opened) :][:1] if opened and with_heading and symbol in _HEADING_ENDS]
    return _without_digits(context) + (opened or [EDGE]) + heading


def _cells_before(backward: Symbols) -> Symbols:
    """Back to the start of the table row, which fixes the column."""
    context: Symbols = []
    for symbol in backward:
        if symbol & ~CLASS == TAGS["tr"]:
            return [*context, TAGS["tr"]]
        if symbol >= TAG and symbol & ~(CLASS | CLOSING) in _CELLS:
            context += [TEXT, symbol] if context and not symbol & CLOSING else [symbol]
        elif _is_block(symbol) or len(context) > _MOST_TAGS:
            break
    return backward[:1]


def _after(forward: Symbols) -> Symbols:
    """The closing tags that follow the field, or else the text and the first tag."""
    first_tag = next(place for place, symbol in enumerate([*forward, EDGE]) if symbol >= TAG)
    if first_tag > CHARACTERS or first_tag == len(forward):
        return _without_digits(_up_to_block(forward[:first_tag]))
    end = first_tag + 1
    while (
        first_tag == 0
        and end < len(forward)
        and forward[end - 1] & INLINE
        and forward[end - 1] & forward[end] & CLOSING
    ):
        end += 1
    last = forward[end - 1]
    return [*_without_digits(forward[: end - 1]), EDGE if _is_block(last) and not last & CLOSING else last]


def _up_to_block(symbols: Symbols) -> Symbols:
    """At most CHARACTERS characters, and no part of a word."""
    characters = 0
    for place, symbol in enumerate(symbols):
        if _is_block(symbol) or place > _MOST_TAGS:
            return symbols[:place]
        characters += symbol < TAG
        if characters > CHARACTERS:
            return _whole_words(symbols[:place], [symbol])
    return symbols


def _whole_words(context: Symbols, further: Symbols) -> Symbols:
    """Without the last word, if one of the `further` symbols goes on with it."""
    end = len(context)
    while end and any(map(_is_letter, further)) and _is_letter(context[end - 1]):
        end -= 1
    return context[:end]


def _is_letter(symbol: int) -> bool:
    return symbol < 0x2100 and chr(symbol).isalpha()


def _shared_symbols(contexts: list[Symbols], backward: bool) -> Symbols:
    common: Symbols = []
    for column in zip(*contexts, strict=False):
        if min(column) >= TAG and (tag := _common_tag(column)):
            common.append(tag)
            if tag == EDGE:
                break
        elif column.count(column[0]) == len(column):
            common.append(column[0])
        else:
            common = _whole_words(common, list(column))
            break
    while common[-1:] == [TEXT] or (common[-1:] == [SPACE] and backward and len(common) > 1):
        common.pop()
    return [] if common == [SPACE] else common


def _common_tag(tags: Sequence[int]) -> int | None:
    if len(set(tags)) == 1:
        return tags[0]
    if len({tag & ~CLASS for tag in tags}) == 1:
        return tags[0] & ~CLASS
    return EDGE if all(map(_is_block, tags)) else None
