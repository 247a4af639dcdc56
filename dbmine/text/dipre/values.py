"""Field values: their text, and a hash that ignores tags, letter case and the style of quotes and dashes."""

import html
from typing import Any

import numpy as np

from dbmine.runtime import Array
from dbmine.runtime.kernel import kernel
from dbmine.text.dipre.skeleton import skeletons_of
from dbmine.text.dipre.symbols import BREAK, SPACE, TAG
from dbmine.text.words import text_array

_PLAIN = dict.fromkeys("\u2018\u2019\u02bc", "'") | dict.fromkeys("\u201c\u201d", '"')
_PLAIN |= dict.fromkeys("\u2010\u2011\u2012\u2013\u2014", "-")
_TABLE_END = 0x2100  # past the alphabets that have letter case
_LOOSE = np.array(
    [
        ord(_PLAIN.get(each, each.upper()[:1].lower()[0] if len(each.upper()) == 1 else each))
        for each in map(chr, range(_TABLE_END))
    ],
    np.uint32,
)
_IS_WORD = np.array([each.isalnum() and not "\u0e00" <= each <= "\u0eff" for each in map(chr, range(_TABLE_END))])
_WORD_LOOSE = _LOOSE * _IS_WORD
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@kernel
def is_word(symbol: Any) -> Any:
    """Whether it is a letter or digit of a script that puts spaces between words."""
    return symbol < _TABLE_END and _IS_WORD[symbol]


@kernel
def chain(state: Any, symbol: Any) -> Any:
    return (state + np.uint64(symbol)) * _MULTIPLIER


@kernel
def extend_value(state: Any, symbol: Any) -> Any:
    return chain(state, _LOOSE[symbol] if symbol < _TABLE_END else symbol)


@kernel
def extend_through_word(state: Any, symbols: Array, place: int) -> tuple[Any, int]:
    """Take in the letters and digits from `place` on. Returns the hash and the place after them."""
    at = np.uint64(place)
    while symbols[at] < _TABLE_END and _WORD_LOOSE[symbols[at]]:
        state, at = chain(state, _WORD_LOOSE[symbols[at]]), at + np.uint64(1)
    return state, int(np.int64(at))


@kernel
def character_of(symbol: Any, after_text: bool) -> Any:
    """What a symbol adds to a value's text, or 0. A run of line breaks is one space."""
    if symbol < TAG:
        return symbol
    return np.uint32(SPACE if symbol == BREAK and after_text else 0)


@kernel
def _write_text(symbols: Array, spans: Array, points: Array, ends: Array) -> None:
    count = 0
    for index in range(len(spans)):
        first = count
        for place in range(spans[index, 0], spans[index, 1]):
            points[count] = character_of(symbols[place], count > first and points[count - 1] != SPACE)
            count += points[count] != 0
        count -= count > first and points[count - 1] == SPACE
        ends[index + 1] = count


@kernel
def _hash_text(points: Array, ends: Array, loose: Array, exact: Array) -> None:
    for index in range(len(loose)):
        loose_state = exact_state = np.uint64(0)
        for point in points[ends[index] : ends[index + 1]]:
            loose_state, exact_state = extend_value(loose_state, point), chain(exact_state, point)
        loose[index], exact[index] = loose_state, exact_state


class Values:
    """The clean text of some spans of a skeleton."""

    def __init__(self, symbols: Array, spans: Array) -> None:
        self.points = np.empty(int((spans[:, 1] - spans[:, 0]).sum()) + 1, np.uint32)
        self.ends = np.zeros(len(spans) + 1, np.int64)
        self.loose, self.exact = np.empty((2, len(spans)), np.uint64)
        _write_text(symbols, np.ascontiguousarray(spans), self.points, self.ends)
        _hash_text(self.points, self.ends, self.loose, self.exact)

    @staticmethod
    def of(texts: list[str]) -> "Values":
        """Plain text, cleaned as a page's is."""
        skeletons = skeletons_of(text_array([html.escape(text) for text in texts]))
        return Values(skeletons.symbols, np.column_stack([skeletons.starts[:-1], skeletons.starts[1:]]))

    def texts(self, chosen: Array) -> list[str]:
        whole = self.points[: self.ends[-1]].tobytes().decode("utf-32-le") if len(chosen) else ""
        return [
            whole[start:end]
            for start, end in zip(self.ends[chosen].tolist(), self.ends[chosen + 1].tolist(), strict=True)
        ]


def combined(hashes: Array) -> Array:
    """One hash for each row of hashes."""
    whole = np.zeros(len(hashes), np.uint64)
    for column in hashes.T:
        whole = (whole ^ (whole >> np.uint64(31)) ^ column) * _MULTIPLIER
    return whole


class Tuples:
    """Every spelling of a tuple that was given or matched, numbered as it comes. The numbers must decide nothing."""

    def __init__(self, width: int) -> None:
        self.texts: list[list[str]] = [[] for _ in range(width)]
        self.size_in_bytes = 0
        self._numbers: dict[int, int] = {}
        self._hashes = [np.empty((0, width), np.uint64)]
        self._identities = np.empty(0, np.uint64)

    def add(self, values: Values) -> Array:
        """The numbers of tuples whose values are given a tuple at a time."""
        width, count = len(self.texts), len(self._numbers)
        spellings, firsts, which = np.unique(combined(values.exact.reshape(-1, width)), True, True)
        numbers = np.array(
            [self._numbers.setdefault(each, len(self._numbers)) for each in spellings.tolist()], np.int32
        )
        new = firsts[numbers >= count]
        for field, texts in enumerate(self.texts):
            fresh = values.texts(new * width + field)
            self.size_in_bytes += 150 * len(fresh) + sum(map(len, fresh))
            texts += fresh
        self._hashes.append(values.loose.reshape(-1, width)[new])
        return np.asarray(numbers[which])

    @property
    def hashes(self) -> Array:
        """Each tuple's loose hash of each value."""
        if len(self._hashes) > 1:
            self._hashes = [np.concatenate(self._hashes)]
        return self._hashes[0]

    @property
    def identities(self) -> Array:
        """Equal for spellings of one tuple."""
        if len(self._identities) < len(self._numbers):
            self._identities = combined(self.hashes)
        return self._identities

    def column(self, field: int, numbers: Array) -> list[str]:
        return list(map(self.texts[field].__getitem__, numbers.tolist()))
