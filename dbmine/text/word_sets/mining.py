"""From a text column to its unusual word sets, or to the figures of one."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from dbmine.runtime import Array, InputError, Lists
from dbmine.runtime.arrays import offsets_of
from dbmine.text.word_sets.corpus import Bags, Corpus
from dbmine.text.word_sets.dice import search_dynamically
from dbmine.text.word_sets.exact import search_exactly
from dbmine.text.word_sets.ranking import Best, rarities_of
from dbmine.text.word_sets.vocabulary import count_words
from dbmine.text.words import read_words, text_array


@dataclass(frozen=True)
class WordSets:
    words: list[list[str]]
    documents: Array
    expected: Array
    interest: Array


def top_sets(corpus: Corpus, min_docs: int, max_size: int, top: int, seed: int) -> WordSets:
    """Exact, unless the corpus is bounded."""
    vocabulary, twins = count_words(corpus, min_docs)
    best = Best(top, max_size, corpus.work)
    if len(vocabulary) > 1 and corpus.is_bounded:
        search_dynamically(corpus, vocabulary, min_docs, best, seed)
    elif len(vocabulary) > 1:
        search_exactly(corpus, vocabulary, min_docs, best)
    best.settle()
    twin_sizes, codes = np.diff(twins.hashes.offsets), best.sets[best.sets >= 0]
    twin_interests = rarities_of(twins.frequencies, corpus.size) * (twin_sizes - 1) / twin_sizes
    order = np.argsort(-np.concatenate([twin_interests, best.interests]), kind="stable")[:top]
    offsets = offsets_of(np.concatenate([twin_sizes, (best.sets >= 0).sum(axis=1)]))
    hashes = Lists(offsets, np.concatenate([twins.hashes.values, vocabulary.hashes[codes]])).take(order)
    frequencies = np.concatenate([np.repeat(twins.frequencies, twin_sizes), vocabulary.frequencies[codes]])
    spellings = corpus.spellings(hashes.values)
    words = [sorted(map(spellings.__getitem__, each.tolist())) for each in np.split(hashes.values, hashes.offsets[1:])]
    documents = np.concatenate([twins.frequencies, best.counts])[order]
    return _measured(words[:-1], documents, Lists(offsets, frequencies).take(order), corpus.size)


def varied_sets(find: Callable[[int], WordSets], top: int, max_shared: int) -> WordSets:
    """The best sets that share at most `max_shared` words with each better one that is kept."""
    asked = 10 * top
    while True:
        sets, kept = find(asked), list[int]()
        holders: dict[str, list[int]] = {}
        for index, words in enumerate(sets.words):
            shared = Counter(other for word in words for other in holders.get(word, ()))
            if len(kept) < top and max(shared.values(), default=0) <= max_shared:
                kept.append(index)
                for word in words:
                    holders.setdefault(word, []).append(index)
        if len(kept) == top or len(sets.words) < asked:
            figures = sets.documents[kept], sets.expected[kept], sets.interest[kept]
            return WordSets([sets.words[index] for index in kept], *figures)
        asked *= 10


def one_set(corpus: Corpus, given: list[str]) -> WordSets:
    read = read_words(text_array(given), spans=True)
    for text, own in zip(given, np.split(read.hashes, read.rows[1:-1]), strict=False):
        if not (own % 2).any() or not (own[:-1] % 2).all():
            raise InputError(f"words holds {text[:80]!r}. Each word must have a letter: numbers are left out")
    spellings = {int(read.hashes[index]): read.spelling(int(index)) for index in np.flatnonzero(read.hashes)}
    if not spellings:
        raise InputError("words is empty. Give a list such as ['new', 'york']")
    wanted = np.array(sorted(spellings), np.uint64)

    counts = sum(corpus.map(partial(_count, wanted)), np.zeros(len(wanted) + 1, np.int64))
    frequencies = Lists(np.array([0, len(wanted)]), counts[:-1])
    return _measured([sorted(spellings.values())], counts[-1:], frequencies, corpus.size)


def _count(wanted: Array, bags: Bags) -> Array:
    is_wanted = np.isin(bags.hashes, wanted)
    each = np.bincount(np.searchsorted(wanted, bags.hashes[is_wanted]), minlength=len(wanted))
    return np.append(each, np.count_nonzero(np.bincount(bags.owners[is_wanted]) == len(wanted)))


def _measured(words: list[list[str]], documents: Array, frequencies: Lists, document_count: int) -> WordSets:
    """In logarithms, because the product of many words' shares underflows."""
    with np.errstate(divide="ignore", invalid="ignore"):
        chance = np.add.reduceat(np.log2(frequencies.values / document_count), frequencies.offsets[:-1])
        interest = (np.log2(documents / document_count) - chance) / np.diff(frequencies.offsets)
    return WordSets(words, documents, document_count * np.exp2(chance), interest)
