"""Cutting text in any script into words, each known by a 64-bit hash of its folded spelling."""

import hashlib
import re
import threading
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.runtime import Array
from dbmine.runtime.kernel import kernel
from dbmine.runtime.texts import buffers_of

LINE_END = 0
"""Follows each line's last word. No word has this hash."""

# Thai, Lao, Myanmar, Khmer, kana and Han, which are written without spaces.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200c\u200d\u2060"))  # soft hyphen and joiners, which stand inside words

_GAP, _NEWLINE, _UNKNOWN, _ALONE, _MARK, _DIGIT, _LETTER = range(7)
_MULTIPLIER = 0x9E3779B97F4A7C15
_SPREAD = np.uint64(0xD6E8FEB86659FD93)
_ONE = np.uint64(1)


def fold(text: str) -> str:
    """One spelling for all letter cases and Unicode forms."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text).casefold()).translate(_INVISIBLE)


class _Alphabet:
    """Each character's kind, and the step `hash * scale + shift` that stands for hashing its folded, decomposed form.

    Describing all of Unicode takes seconds, so a block of 128 characters is filled in when a text first holds one.
    """

    def __init__(self) -> None:
        self.kinds = np.full(0x110000, _UNKNOWN, np.uint8)
        self.steps = np.zeros((0x110000, 2), np.uint64)
        self._lock = threading.Lock()
        self.learn(0)

    def learn(self, block: int) -> None:
        with self._lock:
            for point in range(block << 7, (block + 1) << 7):
                scale, shift = 1, 0
                for part in unicodedata.normalize("NFKD", fold(chr(point))):
                    value = int.from_bytes(hashlib.blake2b(ord(part).to_bytes(3), digest_size=8).digest())
                    scale, shift = scale * _MULTIPLIER % 2**64, (shift * _MULTIPLIER + value) % 2**64
                self.steps[point] = scale, shift
                self.kinds[point] = _kind(chr(point))


def _kind(character: str) -> int:
    category = unicodedata.category(character)
    if character in "\n\r\u2028\u2029":
        return _NEWLINE
    if category[0] in "LM" and _UNSPACED_RUN.match(character):
        return _ALONE
    if category[0] == "L":
        return _LETTER
    if category in ("Nd", "Nl") or character == "_":
        return _DIGIT
    return _MARK if category[0] == "M" or ord(character) in _INVISIBLE else _GAP


_ALPHABET = _Alphabet()


@dataclass(frozen=True)
class Words:
    """Row i's words are `hashes[rows[i]:rows[i + 1]]`. A hash is odd if the word has a letter."""

    hashes: Array
    rows: Array
    spans: Array  # where each word starts and ends in `data`, if asked for
    data: Array

    def spelling(self, index: int) -> str:
        start, end = self.spans[index]
        return fold(self.data[start:end].tobytes().decode())


def read_words(texts: Any, *, by_character: bool = False, unsplit: bool = False, spans: bool = False) -> Words:
    """The words of an Arrow large_string array. NULL has none.

    Text without spaces is cut by ICU's dictionaries, or else `by_character` into its characters and their pairs. It
    stays `unsplit` for texts that are single words already.
    """
    words, unspaced = _read(texts, by_character, spans)
    if unspaced and not by_character and not unsplit:
        words, _ = _read(
            text_array([_UNSPACED_RUN.sub(_spaced, text or "") for text in texts.to_pylist()]), False, spans
        )
    return words


def text_array(texts: list[str]) -> Any:
    return pa.array(texts, pa.large_string())


def _spaced(run: re.Match[str]) -> str:
    from icu4py.breakers import WordBreaker

    return f" {' '.join(WordBreaker(run[0], 'root'))} "


def _read(texts: Any, by_character: bool, spans: bool) -> tuple[Words, bool]:
    offsets, data = buffers_of(texts)
    room = len(data) + len(texts) + 1
    hashes, rows = np.empty(room, np.uint64), np.zeros(len(offsets), np.int64)
    places = np.empty((room if spans else 0, 2), np.int64)
    row, unspaced, tables = 0, False, (_ALPHABET.kinds, _ALPHABET.steps)
    while True:
        row, unknown, met = _scan(data, offsets, row, *tables, by_character, hashes, rows, places)
        unspaced |= met
        if row == len(texts):
            return Words(hashes[: rows[-1]], rows, places[: rows[-1]], data), unspaced
        for block in {ord(each) >> 7 for each in set(data[unknown : offsets[row + 1]].tobytes().decode())}:
            if _ALPHABET.kinds[(block << 7) + 127] == _UNKNOWN:
                _ALPHABET.learn(block)


@kernel
def mix(value: Any) -> Any:
    """Spread each bit of a uint64 over all the others."""
    value = (value ^ (value >> np.uint64(32))) * _SPREAD
    value = (value ^ (value >> np.uint64(32))) * _SPREAD
    return value ^ (value >> np.uint64(32))


@kernel
def _word_hash(state: Any, has_letter: bool) -> Any:
    return (mix(state) << np.uint64(2)) | np.uint64(2) | np.uint64(has_letter)


@kernel
def _scan(
    data: Array,
    offsets: Array,
    first_row: int,
    kinds: Array,
    steps: Array,
    by_character: bool,
    hashes: Array,
    rows: Array,
    spans: Array,
) -> tuple[int, int, bool]:
    """Returns the row where it stopped, the place of the unknown character there, and whether it met unspaced text."""
    unspaced, zero = False, np.uint64(0)
    for row in range(first_row, len(offsets) - 1):
        count = line_start = np.uint64(rows[row])
        place, end = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        start, state, has_letter, inside = place, zero, False, False
        last_alone, last_start, last_end = zero, zero, end + _ONE
        while place <= end:
            point, here = np.uint64(data[place]) if place < end else np.uint64(10), place
            place += _ONE
            if point >= 0x80:
                more = np.uint64(1 + (point >= 0xE0) + (point >= 0xF0))
                point &= np.uint64(0x3F) >> more
                for _ in range(more):
                    point = (point << np.uint64(6)) | (np.uint64(data[place]) & np.uint64(0x3F))
                    place += _ONE
            kind = kinds[point]
            if kind >= _DIGIT or (kind == _MARK and inside) or (kind == _ALONE and not by_character):
                unspaced |= kind == _ALONE
                start = start if inside else here
                state = state * steps[point, 0] + steps[point, 1]
                has_letter |= (kind == _LETTER) | (kind == _ALONE)
                inside = True
                continue
            if inside:
                hashes[count] = _word_hash(state, has_letter)
                if len(spans):
                    spans[count, 0], spans[count, 1] = start, here
                count += _ONE
                state, has_letter, inside = zero, False, False
            if kind == _GAP:
                continue
            if kind == _UNKNOWN:
                return row, int(np.int64(here)), unspaced
            if kind == _NEWLINE and count > line_start:
                hashes[count] = LINE_END
                if len(spans):
                    spans[count, 0] = spans[count, 1] = here
                count = line_start = count + _ONE
            if kind == _ALONE:
                for is_pair in range(1 + (last_end == here)):
                    hashes[count] = _word_hash(
                        (last_alone * steps[point, 0] if is_pair else zero) + steps[point, 1], True
                    )
                    if len(spans):
                        spans[count, 0], spans[count, 1] = last_start if is_pair else here, place
                    count += _ONE
                last_alone, last_start, last_end = steps[point, 1], here, place
        rows[row + 1] = count
    return len(offsets) - 1, 0, unspaced
