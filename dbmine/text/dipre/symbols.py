"""The alphabet of a skeleton: a uint32 that is a character, or a tag with its name and main class."""

import html.entities
from typing import Any

import numpy as np

from dbmine.runtime import Array
from dbmine.runtime.kernel import kernel

TAG, CLOSING, INLINE = 1 << 31, 1 << 30, 1 << 29
CLASS = (1 << 21) - 1
SPACE = ord(" ")

# Unicode keeps these for a program's own use. In a pattern they stand for a field, any text, and any digits.
FIELD, TEXT, NUMBER = 0xFDD0, 0xFDD1, 0xFDD2

_INLINE = (
    "a abbr acronym b bdi bdo big cite code data del dfn em font i ins kbd label mark nobr q rp rt ruby s samp small "
    "span strike strong sub sup time tt u var"
)
_BLOCKS = (
    "edge element address article aside blockquote body br button caption center dd details dialog div dl dt fieldset "
    "figcaption figure footer form h1 h2 h3 h4 h5 h6 head header hgroup hr html legend li main menu nav ol option p "
    "pre section select summary table tbody td tfoot th thead title tr ul"
)
_DROPPED = "area base col colgroup embed img input link meta noscript param picture source track wbr"
_UNSEEN = "iframe script style svg template textarea"
_ROW_STATES = "active alt current even odd selected"  # parts of class names that differ between rows
_ROW_CLASSES = "first last"

NAMES = [*_BLOCKS.split(), *_INLINE.split()]
TAGS = {name: TAG | INLINE * (name in _INLINE.split()) | index << 21 for index, name in enumerate(NAMES)}
EDGE, BREAK, PRE = TAGS["edge"], TAGS["br"], TAGS["pre"]
"""EDGE starts and ends each page. In a pattern it stands for any tag that ends a line."""
OTHER = TAGS["element"]
DROPPED, UNSEEN = 1, 2

TAG_SEED, ENTITY_SEED, STATE_SEED = 1, 2, 3
_NAME_MASK = (1 << 55) - 1
_SLOTS = 1 << 13


def name_hash(name: str, state: int = 0) -> int:
    for character in name:
        state = (state * 131 + ord(character)) & _NAME_MASK
    return state


@kernel
def extend_name(state: int, byte: Any) -> int:
    return int(state * 131 + byte) & _NAME_MASK


def _name_table() -> Array:
    meanings = {name_hash(name, TAG_SEED): symbol for name, symbol in TAGS.items()}
    meanings |= {name_hash(name, TAG_SEED): DROPPED for name in _DROPPED.split()}
    meanings |= {name_hash(name, TAG_SEED): UNSEEN for name in _UNSEEN.split()}
    meanings |= {name_hash(name, STATE_SEED): 1 for name in _ROW_STATES.split()}
    meanings |= {name_hash(name): 1 for name in _ROW_CLASSES.split()}
    meanings |= {name_hash(name, ENTITY_SEED): ord(text[0]) for name, text in html.entities.html5.items()}
    table = np.zeros((_SLOTS, 2), np.int64)
    for key, meaning in meanings.items():
        slot = key % _SLOTS
        while table[slot, 0]:
            slot = (slot + 1) % _SLOTS
        table[slot] = key, meaning
    return table


NAME_TABLE = _name_table()
"""A hash table of the names of tags, entities and row states."""


@kernel
def meaning_of(table: Array, key: int) -> int:
    slot = key & (_SLOTS - 1)
    while table[slot, 0] != 0 and table[slot, 0] != key:
        slot = (slot + 1) & (_SLOTS - 1)
    return int(table[slot, 1])


@kernel
def ends_line(symbol: Any) -> Any:
    return symbol & (TAG | INLINE) == TAG


@kernel
def is_wall(symbol: Any) -> Any:
    """Whether no field can hold it."""
    return symbol & (TAG | INLINE) == TAG and symbol != BREAK


@kernel
def nesting(symbol: Any) -> int:
    """1 for an opening inline tag, -1 for a closing one, and else 0."""
    return 0 if symbol & (TAG | INLINE) != TAG | INLINE else -1 if symbol & CLOSING else 1


@kernel
def is_digit(symbol: Any) -> Any:
    return 48 <= symbol <= 57
