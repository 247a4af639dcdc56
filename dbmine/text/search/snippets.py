"""The passage of a page that shows most of a query."""

from collections.abc import Iterator

import numpy as np

from dbmine.runtime import Array, Work
from dbmine.runtime.texts import Texts
from dbmine.text.slices import Slice, map_slices
from dbmine.text.words import Words, read_words

WORDS = 30
_LEAD = 6  # words before the first term
_MOST_CHARACTERS = 400


def snippets(texts: Texts, terms: Array, weights: Array, work: Work) -> Iterator[str]:
    def cut(piece: Slice) -> list[str]:
        words = read_words(piece.texts, by_character=True, spans=True)
        return [_snippet(words, row, terms, weights) for row in range(len(piece.texts))]

    return (snippet for some in map_slices(cut, texts, work, "snippets") for snippet in some)


def _snippet(words: Words, row: int, terms: Array, weights: Array) -> str:
    first, end = words.rows[row : row + 2]
    if first == end:
        return ""
    own = words.hashes[first:end]
    places = np.flatnonzero(np.isin(own, terms))
    worth = np.zeros(len(places))
    for term in np.unique(own[places]):
        mentions = places[own[places] == term]
        is_shown = np.searchsorted(mentions, places + WORDS - _LEAD) > np.searchsorted(mentions, places)
        worth += weights[np.searchsorted(terms, term)] * is_shown
    start = first + (max(places[np.argmax(worth)] - _LEAD, 0) if len(places) else 0)
    last = min(start + WORDS, end - 1)
    text = " ".join(words.data[words.spans[start, 0] : words.spans[last, 1]].tobytes().decode().split())
    is_cut = last < end - 1 or len(text) > _MOST_CHARACTERS
    return "… " * int(start > first) + text[:_MOST_CHARACTERS] + " …" * int(is_cut)
