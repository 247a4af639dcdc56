"""A page's source reduced to what patterns compare.

Entities are decoded. White space is one space, which stands outside inline tags and never beside a block tag. A tag
keeps its name and one class. Comments, scripts, images and empty inline elements vanish. Every round reads every page
again, which a tree-building parser would make several times slower.
"""

import html
from dataclasses import dataclass
from typing import Any

import numpy as np

from dbmine.runtime import Array
from dbmine.runtime.kernel import kernel
from dbmine.runtime.texts import buffers_of
from dbmine.text.dipre.symbols import (
    BREAK,
    CLASS,
    CLOSING,
    DROPPED,
    EDGE,
    ENTITY_SEED,
    FIELD,
    INLINE,
    NAME_TABLE,
    NUMBER,
    OTHER,
    PRE,
    SPACE,
    STATE_SEED,
    TAG_SEED,
    UNSEEN,
    extend_name,
    is_digit,
    meaning_of,
    name_hash,
)

_OPEN, _SHUT, _SLASH, _EQUALS, _AMPERSAND, _HASH, _SEMICOLON, _BANG, _QUERY, _DASH, _UNDERSCORE = b"<>/=&#;!?-_"
_QUOTE, _APOSTROPHE, _NEWLINE, _X = b"\"'\nx"
_CLASS_ATTRIBUTE = name_hash("class")
_WINDOWS_1252 = np.array([ord(html.unescape(f"&#{number};")) for number in range(128, 160)])


@dataclass(frozen=True)
class Skeletons:
    """Page i is `symbols[starts[i]:starts[i + 1]]`, and begins and ends with EDGE."""

    symbols: Array
    starts: Array


def skeletons_of(pages: Any, *, placeholders: bool = False) -> Skeletons:
    """Of an Arrow large_string array. Only a pattern's own text may hold `placeholders`."""
    offsets, data = buffers_of(pages)
    symbols, starts = np.empty(len(data) + 2 * len(pages), np.uint32), np.zeros(len(offsets), np.int64)
    _reduce(data, offsets, NAME_TABLE, placeholders, symbols, starts)
    return Skeletons(symbols[: starts[-1]], starts)


@kernel
def _reduce(data: Array, offsets: Array, names: Array, placeholders: bool, symbols: Array, starts: Array) -> None:
    count = 0
    for page in range(len(offsets) - 1):
        place, end = offsets[page], offsets[page + 1]
        symbols[count] = EDGE
        count = opened = count + 1  # `opened` is where the opening inline tags just written start
        spaced, in_line = False, False
        keeps_lines = _find(data, place, end, _OPEN) == end  # plain text
        while place < end:
            symbol = int(data[np.uint64(place)])
            place += 1
            if symbol == _OPEN:
                symbol, place = _markup(data, place, end, names)
            elif symbol == _AMPERSAND:
                symbol, place = _entity(data, place, end, names)
            elif symbol >= 0x80:
                more = 1 + (symbol >= 0xE0) + (symbol >= 0xF0)
                symbol &= 0x3F >> more
                for _ in range(more):
                    symbol = symbol << 6 | data[place] & 0x3F
                    place += 1
            elif symbol == _NEWLINE and keeps_lines and in_line:
                symbol = BREAK
            if symbol <= SPACE or (symbol >= 0x7F and _is_wide_space(symbol)):
                spaced |= in_line and symbol >= 0
            elif symbol < 0x7F or (symbol < EDGE and not _is_invisible(symbol, placeholders)):
                if spaced:
                    for moved in range(count, opened, -1):
                        symbols[moved] = symbols[moved - 1]
                    symbols[opened] = SPACE
                    count += 1
                symbols[np.uint64(count)] = symbol
                count = opened = count + 1
                spaced, in_line = False, True
            elif symbol & INLINE and symbol & CLOSING and symbols[count - 1] & ~CLASS == symbol & ~CLOSING:
                count -= 1
                opened = min(opened, count)
            elif symbol >= EDGE:
                symbols[count] = symbol
                count += 1
                opened = opened if symbol & (INLINE | CLOSING) == INLINE else count
                if not symbol & INLINE:
                    spaced = in_line = False
                    keeps_lines = not symbol & CLOSING if symbol & ~(CLASS | CLOSING) == PRE else keeps_lines
        symbols[count] = EDGE
        starts[page + 1] = count = count + 1


@kernel
def _is_wide_space(point: int) -> bool:
    return point in (0x7F, 0x85, 0xA0, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000) or 0x2000 <= point <= 0x200A


@kernel
def _is_invisible(point: int, placeholders: bool) -> bool:
    return point in (0xAD, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF) or (FIELD <= point <= NUMBER and not placeholders)


@kernel
def _is_letter(byte: Any) -> Any:
    return 97 <= byte | 32 <= 122


@kernel
def _find(data: Array, place: int, end: int, byte: Any) -> int:
    while place < end and data[np.uint64(place)] != byte:
        place += 1
    return place


@kernel
def _name(data: Array, place: int, end: int, state: Any) -> tuple[int, int]:
    """The hash of a tag's or an attribute's name in lower case, and where it ends."""
    while place < end:
        byte = data[np.uint64(place)]
        if byte <= SPACE or (byte == _SHUT) | (byte == _SLASH) | (byte == _EQUALS):
            break
        state, place = extend_name(state, byte | 32), place + 1
    return state, place


@kernel
def _markup(data: Array, place: int, end: int, names: Array) -> tuple[int, int]:
    """Read on from a '<'. Returns its symbol, or -1 for nothing, and the place after it."""
    if place + 2 < end and data[place] == _BANG and data[place + 1] == data[place + 2] == _DASH:
        place = _find(data, place + 3, end, _SHUT)
        while place < end and not data[place - 1] == data[place - 2] == _DASH:
            place = _find(data, place + 1, end, _SHUT)
        return -1, place + 1
    if place < end and (data[place] == _BANG) | (data[place] == _QUERY):
        return -1, _find(data, place, end, _SHUT) + 1
    closing = place < end and data[place] == _SLASH
    if place + closing >= end or not _is_letter(data[place + closing]):
        return _OPEN, place
    name, place = _name(data, place + closing, end, np.int64(TAG_SEED))
    symbol, main_class = meaning_of(names, name) or OTHER, 0
    while place < end and data[place] != _SHUT:
        attribute, after = _name(data, place, end, np.int64(0))
        place = max(after, place + (data[place] != _EQUALS))
        while place < end and data[place] <= SPACE:
            place += 1
        if place < end and data[place] == _EQUALS:
            first, last, place = _attribute_value(data, place + 1, end)
            if attribute == _CLASS_ATTRIBUTE:
                main_class = _main_class(data, first, last, names)
    if symbol == UNSEEN and not closing and data[place - 1] != _SLASH:
        while place < end and (
            data[place - 1] != _SLASH or _name(data, place, min(end, place + 9), np.int64(TAG_SEED))[0] != name
        ):
            place = _find(data, place, end, _OPEN) + 1
            place += place < end and data[place] == _SLASH
        place = _find(data, place, end, _SHUT)
    if symbol in (DROPPED, UNSEEN):
        return -1, place + 1
    return symbol if symbol == BREAK else symbol | (CLOSING if closing else main_class), place + 1


@kernel
def _attribute_value(data: Array, place: int, end: int) -> tuple[int, int, int]:
    """Where it starts and ends, and the place after it."""
    while place < end and data[place] <= SPACE:
        place += 1
    if place < end and (data[place] == _QUOTE) | (data[place] == _APOSTROPHE):
        last = _find(data, place + 1, end, data[place])
        return place + 1, last, min(last + 1, end)
    last = place
    while last < end and data[last] > SPACE and data[last] != _SHUT:
        last += 1
    return place, last, last


@kernel
def _main_class(data: Array, first: int, last: int, names: Array) -> int:
    """A hash of the first class that is only letters, '-' and '_', and does not name a row's state."""
    whole, part, steady = 0, STATE_SEED, True
    for place in range(first, last + 1):
        byte = int(data[np.uint64(place)]) if place < last else SPACE
        if _is_letter(byte):
            whole, part = extend_name(whole, byte), extend_name(part, byte | 32)
            continue
        steady &= meaning_of(names, part) == 0 and (byte <= SPACE or (byte == _DASH) | (byte == _UNDERSCORE))
        if byte <= SPACE and steady and whole and meaning_of(names, whole) == 0:
            return whole & CLASS
        whole, part, steady = extend_name(whole, byte) * (byte > SPACE), STATE_SEED, steady or byte <= SPACE
    return 0


@kernel
def _entity(data: Array, place: int, end: int, names: Array) -> tuple[int, int]:
    """Read on from a '&'. Returns a character and the place after it."""
    if place + 1 < end and data[place] == _HASH:
        is_hex = data[place + 1] | 32 == _X
        first = last = place + 1 + is_hex
        point = 0
        while last < end and (is_digit(data[last]) or (is_hex and 97 <= data[last] | 32 <= 102)):
            point = min(point * (16 if is_hex else 10) + (data[last] & 15) + 9 * (data[last] > 57), 0x110000)
            last += 1
        if last == first:
            return _AMPERSAND, place
        point = _WINDOWS_1252[point - 128] if 128 <= point < 160 else point
        is_valid = 0 < point < 0x110000 and not 0xD800 <= point < 0xE000
        return point if is_valid else 0xFFFD, last + (last < end and data[last] == _SEMICOLON)
    state, point, after = ENTITY_SEED, _AMPERSAND, place
    for last in range(place, min(place + 32, end)):
        if not (_is_letter(data[last]) or is_digit(data[last]) or data[last] == _SEMICOLON):
            break
        state = extend_name(state, data[last])
        meaning = meaning_of(names, state)
        if meaning:
            point, after = meaning, last + 1
    return point, after
