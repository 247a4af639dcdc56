"""Text columns as bags of words."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from dbmine.features.encoding import Feature
from dbmine.features.raw import RawColumn
from dbmine.runtime import Array, InputError
from dbmine.text.words import LINE_END, read_words, text_array

BAG_WORDS = 50_000
"""A bag keeps the words that most rows hold."""

TELLING_WORDS = 200
"""A method that cannot take a bag gets a feature for each of the words that say most about the target."""

_PIECE_BYTES = 8 << 20


@dataclass(frozen=True)
class _Counts:
    """A row for each text and an empty one for NULL, and a column for each of the rising `hashes`."""

    matrix: Any
    hashes: Array
    first_texts: Array  # for each word, a text that holds it


def word_counts(raw: RawColumn, words: tuple[str | None, ...]) -> Any:
    """How often each row holds each word, as a CSR array."""
    if raw.texts is None and not np.isnan(raw.values).all():
        raise InputError(f"column '{raw.name}' is {raw.type}, but was text in training. Cast it in a subquery")
    if raw.texts is None:
        return csr_array((len(raw.values), len(words)))
    counts, wanted = raw.derived("words", _count), _hashes_of(words)
    places = np.searchsorted(counts.hashes, wanted)
    found = np.flatnonzero(np.append(counts.hashes, np.uint64(LINE_END))[places] == wanted)
    choice = csr_array((np.ones(len(found)), (places[found], found)), (len(counts.hashes) + 1, len(words)))
    return counts.matrix[raw.values] @ choice


def learn_bag(raw: RawColumn) -> Feature:
    counts = raw.derived("words", _count)
    holders = np.bincount(counts.matrix[raw.values].indices, minlength=len(counts.hashes))
    words = _spellings(raw, counts, _best(holders, holders > 0, BAG_WORDS))
    return Feature(raw.name, "VARCHAR", "bag", words)


def learn_words(raw: RawColumn, targets: Any) -> list[Feature]:
    """Features for the words most correlated with any column of `targets`, which has a row for each row."""
    counts, rows = raw.derived("words", _count), len(raw.values)
    holds = (counts.matrix[raw.values] > 0).astype(np.float64)
    holders = np.asarray(holds.sum(axis=0))
    centred = targets - targets.mean(axis=0)
    covariances = (holds.T @ centred) / np.maximum(centred.std(axis=0), 1e-300)
    strengths = np.round((covariances**2).max(axis=1) / np.maximum(holders * (rows - holders), 1), 12)
    words = _spellings(raw, counts, _best(strengths, (holders > 0) & (holders < rows), TELLING_WORDS))
    shares = (word_counts(raw, words) > 0).sum(axis=0) / rows
    return [
        Feature(raw.name, "VARCHAR", "word", (word,), share, (share * (1 - share)) ** 0.5 or 1.0)
        for word, share in zip(words, shares.tolist(), strict=True)
    ]


def holds_word(text: str, word: str) -> bool:
    wanted = _hashes_of((word,))[0]
    return bool(wanted != LINE_END and wanted in read_words(text_array([text])).hashes)


def _best(scores: Array, is_allowed: Array, count: int) -> Array:
    allowed = np.flatnonzero(is_allowed)
    return allowed[np.argsort(-scores[allowed], kind="stable")[:count]]


def _count(texts: Any) -> _Counts:
    texts = texts.cast(pa.large_string())
    step = max(1, len(texts) * _PIECE_BYTES // max(texts.nbytes, 1))
    pieces = [_count_piece(texts[start : start + step]) for start in range(0, len(texts), step)]
    hashes = np.unique(np.concatenate([np.empty(0, np.uint64), *(own for _, own in pieces)]))
    width = len(hashes) + 1
    parts = [
        csr_array((part.data, np.searchsorted(hashes, own)[part.indices], part.indptr), (part.shape[0], width))
        for part, own in pieces
    ]
    matrix = vstack([*parts, csr_array((1, width), dtype=np.float32)], format="csr")
    first_texts = np.zeros(width, np.int64)
    first_texts[matrix.indices] = np.repeat(np.arange(len(texts) + 1), np.diff(matrix.indptr))
    return _Counts(matrix, hashes, first_texts)


def _count_piece(texts: Any) -> tuple[Any, Array]:
    words = read_words(texts)
    coded = pa.array(words.hashes).dictionary_encode()
    hashes, codes = np.asarray(coded.dictionary), np.array(coded.indices)
    matrix = csr_array(((words.hashes != LINE_END).astype(np.float32), codes, words.rows), (len(texts), len(hashes)))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix, np.where(hashes == LINE_END, hashes.max(initial=0), hashes)


def _spellings(raw: RawColumn, counts: _Counts, chosen: Array) -> tuple[str, ...]:
    """In alphabetical order."""
    known: dict[int, str] = raw.derived("spellings", lambda _: {})
    wanted = counts.hashes[chosen]
    unknown = chosen[[hashed not in known for hashed in wanted.tolist()]] if len(chosen) else chosen
    holders = np.unique(counts.first_texts[unknown])
    for start in range(0, len(holders), 1024):
        words = read_words(raw.texts.take(holders[start : start + 1024]).cast(pa.large_string()), spans=True)
        hashes, firsts = np.unique(words.hashes, return_index=True)
        is_new = np.isin(hashes, counts.hashes[unknown])
        known |= {
            int(hashed): words.spelling(first) for hashed, first in zip(hashes[is_new], firsts[is_new], strict=True)
        }
    return tuple(sorted(known[hashed] for hashed in wanted.tolist()))


@lru_cache(maxsize=64)
def _hashes_of(words: tuple[str | None, ...]) -> Array:
    """LINE_END, which no text holds, for anything but one word."""
    read = read_words(text_array([word or "" for word in words]), unsplit=True)
    is_one = np.diff(read.rows) == 2
    return np.where(is_one, np.append(read.hashes, np.uint64(LINE_END))[read.rows[:-1]], np.uint64(LINE_END))
