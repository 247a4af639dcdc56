"""DIPRE's results as columns."""

from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.runtime import Array
from dbmine.text.dipre.matching import match_patterns
from dbmine.text.dipre.pages import Pages
from dbmine.text.dipre.patterns import Pattern
from dbmine.text.dipre.rounds import Extraction, Verdict
from dbmine.text.dipre.shapes import well_formed
from dbmine.text.dipre.values import Tuples, Values, combined
from dbmine.text.words import text_array


def found_tuples(extraction: Extraction, fields: list[str]) -> dict[str, Any]:
    """A row a tuple, in the order of its round and values. It is spelt as it was given, or else first matched."""
    tuples, pages, seeds = extraction.tuples, extraction.pages, extraction.seeds
    identities, rows = np.unique(tuples.identities, return_inverse=True)
    doubts, rounds, spellings = np.ones(len(identities)), np.full(len(identities), -1), np.zeros(len(identities), int)
    doubts[rows[seeds]], rounds[rows[seeds]] = 0, 0
    for number in sorted(seeds.tolist(), key=lambda number: [texts[number] for texts in tuples.texts], reverse=True):
        spellings[rows[number]] = number
    sightings = [rows[extraction.seed_sightings[:, 0]] << 32 | pages.first_with_url[extraction.seed_sightings[:, 1]]]
    for verdict in extraction.verdicts:
        if (matches := verdict.matches) is not None and verdict.confidence is not None:
            pages.work.check()
            numbers = matches.tuples[np.argsort(matches.pages.astype(np.int64) << 32 | matches.starts[:, 0])]
            own, firsts = np.unique(rows[numbers], return_index=True)
            doubts[own] *= 1 - verdict.confidence
            is_new = rounds[own] < 0
            rounds[own[is_new]], spellings[own[is_new]] = verdict.round, numbers[firsts[is_new]]
            sightings.append(rows[matches.tuples] << 32 | pages.first_with_url[matches.pages])
    seen = _distinct(np.concatenate(sightings))
    kept = np.flatnonzero(rounds >= 0)
    pages.work.need_rows(len(kept), "lower rounds")
    first, end = np.searchsorted(seen, kept << 32), np.searchsorted(seen, (kept + 1) << 32)
    examples = pa.array(np.append(seen, 0)[first] & 0xFFFFFFFF, mask=first == end)
    columns = {name: text_array(tuples.column(field, spellings[kept])) for field, name in enumerate(fields)}
    columns |= {"confidence": 1 - doubts[kept], "round": rounds[kept], "pages": end - first}
    return _sorted({**columns, "example_url": text_array(pages.urls).take(examples)}, ["round", *fields])


def pattern_rows(verdicts: list[Verdict], fields: list[str]) -> dict[str, Any]:
    rows = [
        {
            "field_order": [fields[field] for field in verdict.pattern.order],
            "url_prefix": verdict.pattern.url_prefix,
            "prefix": verdict.pattern.prefix,
            "middles": list(verdict.pattern.middles),
            "suffix": verdict.pattern.suffix,
            "specificity": float(verdict.pattern.specificity),
            "tuples": verdict.tuples,
            "confidence": verdict.confidence,
            "round": verdict.round,
            "accepted": int(verdict.refusal is None),
            "reason": verdict.refusal,
            "url_contains": verdict.pattern.url_contains,
            "formats": list(verdict.pattern.formats),
            "greedy": fields[verdict.pattern.greedy] if verdict.pattern.greedy >= 0 else None,
        }
        for verdict in sorted(verdicts, key=lambda each: (each.round, bool(each.refusal), -each.tuples, each.pattern))
    ]
    columns = {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
    return columns and {**columns, "formats": pa.array(columns["formats"], pa.list_(pa.string()))}


def applied(pages: Pages, patterns: list[Pattern], fields: list[str]) -> dict[str, Any]:
    """Each distinct tuple that the patterns match on each URL."""
    tuples, places = Tuples(len(fields)), [np.empty(0, np.int64)]
    header = combined(Values.of(fields).loose[None])
    for pattern, matches in zip(patterns, match_patterns(pages, patterns, tuples, "pages"), strict=True):
        is_good = well_formed(tuples, matches.tuples, pattern.order, pattern.formats)
        kept = matches[is_good & (tuples.identities[matches.tuples] != header)]
        places.append(pages.first_with_url[kept.pages] << 32 | kept.tuples)
    found = _distinct(np.concatenate(places))
    pages.work.need_rows(len(found), "pass fewer pages")
    columns = {name: _coded(found & 0xFFFFFFFF, texts) for name, texts in zip(fields, tuples.texts, strict=True)}
    return {**columns, "url": _coded(found >> 32, pages.urls)}


def _coded(codes: Array, texts: list[str]) -> Any:
    return pa.DictionaryArray.from_arrays(codes, text_array(texts))


def _distinct(numbers: Array) -> Array:
    numbers.sort()
    return np.asarray(numbers[np.diff(numbers, prepend=-1) != 0])


def _sorted(columns: dict[str, Any], by: list[str]) -> dict[str, Any]:
    table = pa.table(columns).sort_by([(name, "ascending") for name in by])
    return {name: table[name].combine_chunks() for name in columns}
