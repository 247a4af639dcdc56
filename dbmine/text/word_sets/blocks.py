"""A corpus on disk, in blocks of about 5,000 documents whose content and order do not depend on the rows' order."""

from functools import partial

import numpy as np

from dbmine.runtime import Array, Lists
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.disk import DiskArray
from dbmine.text.word_sets.corpus import Bags, Corpus
from dbmine.text.word_sets.vocabulary import END, Vocabulary

DOCUMENTS_A_BLOCK = 5000
_CODES_A_BLOCK = 1 << 20


class Blocks:
    def __init__(self, corpus: Corpus, vocabulary: Vocabulary) -> None:
        self._codes = DiskArray(np.uint32, corpus.work)
        self._count = -min(-corpus.size // DOCUMENTS_A_BLOCK, -int(vocabulary.frequencies.sum()) // _CODES_A_BLOCK)
        by_block = partial(_by_block, vocabulary, self._count)
        self._offsets = sum((part.offsets for part in corpus.map(by_block)), np.zeros(self._count + 1, np.int64))
        cursors = self._offsets[:-1].copy()
        for part in corpus.map(by_block):
            for block in np.flatnonzero(np.diff(part.offsets)).tolist():
                self._codes[int(cursors[block]) :] = part.values[part.offsets[block] : part.offsets[block + 1]]
            cursors += np.diff(part.offsets)
        weights = (vocabulary.hashes >> np.uint64(16)).astype(np.uint32)
        for block in range(self._count):
            corpus.work.check()
            self._sort(block, weights)

    def __len__(self) -> int:
        return self._count

    def read(self, block: int) -> Array:
        return self._codes[int(self._offsets[block]) : int(self._offsets[block + 1])]

    def _sort(self, block: int, weights: Array) -> None:
        documents = documents_of(self.read(block))
        sums = np.add.reduceat(weights.take(documents.values, mode="clip"), documents.offsets[:-1], dtype=np.uint64)
        start = self._offsets[block]
        for some in np.array_split(np.argsort(sums), 8):  # in parts, to keep the index arrays small
            codes = documents.take(some).values
            self._codes[int(start) :] = codes
            start += len(codes)


def _by_block(vocabulary: Vocabulary, count: int, bags: Bags) -> Lists:
    blocks = (bags.identities % np.uint64(count)).astype(np.int64)
    order = np.argsort(blocks)
    documents = documents_of(vocabulary.encode(bags)).take(order)
    return Lists(documents.offsets[np.searchsorted(blocks[order], np.arange(count + 1))], documents.values)


def documents_of(codes: Array) -> Lists:
    """Each document's codes, with its END."""
    return Lists(offsets_of(np.diff(np.flatnonzero(codes == END), prepend=-1)), codes)
