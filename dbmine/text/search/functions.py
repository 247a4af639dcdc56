"""Search in SQL."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np

from dbmine.bridge import Context, Key, Number, Range, Reads, Result, Rows, Text, identifier, table_function
from dbmine.runtime import InputError
from dbmine.runtime.quoting import builtin

MOST_TERMS = 1000


def _id(url: str) -> str:
    """URLs travel as hashes, which is several times faster for a million links."""
    return f"CASE WHEN {url} IS NOT NULL THEN ({builtin('hash', url)} >> 1)::BIGINT END"


def _pages(arguments: Mapping[str, Any]) -> str:
    is_page = "status BETWEEN 200 AND 299 AND error IS NULL"
    return f"""(
        SELECT {_id("url")} AS id, {_id("redirect_to")} AS redirect, url, title, text, depth = 0 AS is_seed,
            {is_page} AS is_page, {is_page} AND redirect_to IS NULL AND text IS NOT NULL AS is_indexed
        FROM {identifier(arguments["schema"])}.pages)"""


def _links(arguments: Mapping[str, Any]) -> str:
    return f"""(
        SELECT {_id("source")} AS source, {_id("target")} AS target, anchor
        FROM {identifier(arguments["schema"])}.links link WHERE NOT nofollow AND link.source <> link.target)"""


_URL = Key("url", ordered=False, lookup=True, nullable=True)
_PAGES = Reads(
    sql=_pages,
    id=Key("url", ordered=False),
    redirect=_URL,
    url=Text(),
    title=Text(),
    text=Text(),
    is_seed=Number(),
    is_page=Number(),
    is_indexed=Number(),
)


@table_function({"url": "VARCHAR", "title": "VARCHAR", "score": "DOUBLE", "snippet": "VARCHAR"})
def search_pages(
    context: Context,
    pages: Annotated[Rows, _PAGES],
    links: Annotated[Rows, Reads(sql=_links, source=_URL, target=_URL, anchor=Text())],
    query: Annotated[str, "The words to look for. A page needs only one of them."],
    schema: Annotated[str, "The schema of the crawl."] = "web",
    top: Annotated[int, Range(1), "How many pages to return."] = 10,
) -> Result:
    """The crawled pages that answer a query best, best first.

    The score is BM25 over a page's text, its title and the anchor text of links to it, weighted by PageRank that
    teleports to the crawl's seeds. There is no index to build or to keep fresh.

    Example:
        CALL crawl('http://127.0.0.1:8000/');
        FROM search_pages('buried treasure');
    """
    import pyarrow as pa

    from dbmine.text.search import scoring
    from dbmine.text.search.snippets import snippets
    from dbmine.text.words import LINE_END, read_words, text_array

    work, terms = (
        context.work,
        np.setdiff1d(read_words(text_array([query]), by_character=True).hashes, np.uint64(LINE_END)),
    )
    if len(terms) > MOST_TERMS:
        raise InputError(f"query has more than {MOST_TERMS:,} different words. Shorten it")
    if len(terms) == 0 or len(pages) == 0:
        return {}
    work.need(60 * len(links) + 200 * len(pages), "search a smaller crawl")
    row_of = np.full(len(context.keys["url"]) + 1, -1)
    row_of[pages["id"]] = np.arange(len(pages))
    landing = scoring.landings(row_of[pages["redirect"]], pages["is_page"] == 1)
    sources, targets = row_of[links["source"]], landing[row_of[links["target"]]]
    is_counted = (landing[sources] == sources) & (sources >= 0) & (targets >= 0) & (sources != targets)
    is_seed = np.isin(np.arange(len(pages)), landing[:-1][pages["is_seed"] == 1])
    rank = scoring.seed_rank(sources[is_counted], targets[is_counted], is_seed | ~is_seed.any(), work)
    text, title, anchors = (
        scoring.Mentions.of(each, terms, work) for each in (pages["text"], pages["title"], links["anchor"])
    )
    anchors = scoring.anchor_mentions(anchors, sources, targets, is_counted, rank)
    scores, weights = scoring.scores(text, title, anchors, rank, pages["is_indexed"] == 1, len(terms))

    found = np.flatnonzero(scores)
    rounded = scores[found].astype(np.float32)  # so that like pages tie, and go by URL
    ranked = pa.table({"row": found, "score": rounded, "url": text_array(pages["url"].take(found).to_list())})
    rows = ranked.sort_by([("score", "descending"), ("url", "ascending")])["row"].to_numpy()[:top]
    rising, places = np.unique(rows, return_inverse=True)
    columns = {name: pages[name].take(rising).to_list() for name in ("url", "title")}
    columns["snippet"] = list(snippets(pages["text"].take(rising), terms, weights, work))
    return {"score": scores[rows]} | {name: text_array(values).take(places) for name, values in columns.items()}
