"""BM25 over a page's text, its title and the anchors of links to it, weighted by PageRank from the seeds."""

from dataclasses import dataclass

import numpy as np

from dbmine.links.graph import Links
from dbmine.links.pagerank import Surfer
from dbmine.runtime import Array, Work
from dbmine.runtime.kernel import kernel
from dbmine.runtime.texts import Texts
from dbmine.text.slices import Slice, map_slices
from dbmine.text.words import LINE_END, read_words

K1, B = 1.2, 0.75
ANCHOR_GAIN = 5  # how many mentions it is worth if all links to a page say a word and nothing else
RANK_POWER = 0.2
_LEAST_RANK = 1e-4  # of the mean, for pages that no followed link reaches
_FREE_MENTIONS, _FREE_SHARE = 8, 0.08
_TAX = 0.15


@dataclass(frozen=True)
class Mentions:
    """How often each row of a text column has each term, where it does at all, and how many words each row has."""

    rows: Array
    terms: Array
    counts: Array
    lengths: Array

    @staticmethod
    def of(texts: Texts, terms: Array, work: Work) -> "Mentions":
        """`terms` are rising hashes."""

        def count(piece: Slice) -> tuple[Array, Array, Array, Array]:
            words = read_words(piece.texts, by_character=True)
            lengths, found = np.empty(len(piece.texts), np.int64), np.empty(len(words.hashes), np.int64)
            cells, counts = np.unique(
                found[: _find(words.hashes, words.rows, terms, lengths, found)], return_counts=True
            )
            return piece.first_row + cells // len(terms), cells % len(terms), counts, lengths

        nothing = (np.empty(0, np.int64),) * 4
        return Mentions(*map(np.concatenate, zip(nothing, *map_slices(count, texts, work, "rows"), strict=True)))

    def weighed(self) -> Array:
        """The counts, with a long row's counting for less."""
        return (
            np.asarray(self.counts / (1 - B + B * self.lengths[self.rows] / self.lengths[self.lengths > 0].mean()))
            if len(self.rows)
            else np.empty(0)
        )


def landings(redirects: Array, is_page: Array) -> Array:
    """The page where each URL ends up, or -1. So does the spare last entry, which a link to an unknown URL reads."""
    ends = np.append(np.where(redirects >= 0, redirects, np.arange(len(redirects))), -1)
    for _ in range(len(redirects).bit_length()):
        ends = ends[ends]
    return np.asarray(np.where(np.append(is_page & (redirects < 0), False)[ends], ends, -1))


def seed_rank(sources: Array, targets: Array, is_seed: Array, work: Work) -> Array:
    """Rank enters at the seeds alone, so pages gain none by their number."""
    links = Links(len(is_seed), sources.astype(np.int32), targets.astype(np.int32), None)
    return Surfer(links, _TAX, work).scores(is_seed / is_seed.sum(), 1e-9, 1000)


def anchor_mentions(anchors: Mentions, sources: Array, targets: Array, is_counted: Array, rank: Array) -> Mentions:
    """A term's count is its share of the anchors' words, with each link weighed by the rank that it carries."""
    out_degrees = np.bincount(sources[is_counted], minlength=len(rank))
    flows = np.where(is_counted, _lifted(rank)[sources] / np.maximum(out_degrees[sources], 1), 0)
    inflows = np.bincount(targets[is_counted], flows[is_counted], len(rank))
    kept = is_counted[anchors.rows]
    links = anchors.rows[kept]
    shares = anchors.counts[kept] / anchors.lengths[links] * flows[links] / inflows[targets[links]]
    cells, which = np.unique(targets[links].astype(np.int64) << 32 | anchors.terms[kept], return_inverse=True)
    return Mentions(cells >> 32, cells & 0xFFFFFFFF, ANCHOR_GAIN * np.bincount(which, shares), np.ones(len(rank)))


def scores(
    text: Mentions, title: Mentions, anchors: Mentions, rank: Array, is_indexed: Array, term_count: int
) -> tuple[Array, Array]:
    """Each page's score, and each term's weight."""
    fields = text, title, anchors
    pages, terms = (np.concatenate([getattr(field, name) for field in fields]) for name in ("rows", "terms"))
    cells = np.unique((pages * term_count + terms)[is_indexed[pages]])
    holders = np.bincount(cells % term_count, minlength=term_count)
    weights = np.log1p((is_indexed.sum() - holders + 0.5) / (holders + 0.5))
    counts = np.concatenate([field.weighed() for field in fields])
    relevance = np.bincount(pages, weights[terms] * counts * (K1 + 1) / (counts + K1), len(rank))
    # BM25 only stops rewarding repetition. Far more of it than prose has counts against a page.
    restraint = np.ones(len(rank))
    for field in text, title:
        free = _FREE_MENTIONS + _FREE_SHARE * field.lengths[field.rows]
        np.minimum.at(restraint, field.rows, (free / field.counts) ** 2)
    return relevance * restraint * is_indexed * (_lifted(rank) * len(rank)) ** RANK_POWER, weights


def _lifted(rank: Array) -> Array:
    return rank + _LEAST_RANK / len(rank)


@kernel
def _find(hashes: Array, rows: Array, terms: Array, lengths: Array, found: Array) -> int:
    """List `row * len(terms) + term` for each mention."""
    count, maybe = 0, np.zeros(1 << 12, np.bool_)
    for word in terms:
        maybe[word >> np.uint64(52)] = True
    for row in range(len(lengths)):
        length = 0
        for word in hashes[rows[row] : rows[row + 1]]:
            length += word != LINE_END
            for term in range(len(terms) if maybe[word >> np.uint64(52)] else 0):
                if terms[term] == word:
                    found[count] = row * len(terms) + term
                    count += 1
        lengths[row] = length
    return count
