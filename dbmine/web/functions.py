"""The web functions' SQL face. The crawler is imported on first use."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import duckdb

import dbmine_crawler
from dbmine.bridge import Context, Range, Reads, Result, Rows, Setup, Text, scalar_function, table_function
from dbmine.runtime import InputError
from dbmine_crawler import options
from dbmine_crawler.errors import PageError

if TYPE_CHECKING:
    from dbmine_crawler import Summary

SUMMARY = {
    "pages": "BIGINT",
    "links": "BIGINT",
    "errors": "BIGINT",
    "pending": "BIGINT",
    "seconds": "DOUBLE",
    "note": "VARCHAR",
}

Schema = Annotated[str, "The schema that holds the crawl."]
Html = Annotated[str, "A page, or a piece of one."]
Css = Annotated[str, "A CSS selector."]
MaxBytes = Annotated[int, Range(1), "The largest page, in bytes after decompression."]


def _create_tables(cursor: Any, schema: str) -> None:
    from dbmine_crawler.tables import open_schema

    with suppress(dbmine_crawler.CrawlError):  # the call reports it
        open_schema(cursor, schema)


def _drop_unused_tables(cursor: Any, schema: str) -> None:
    from dbmine_crawler.store import Store

    with suppress(dbmine_crawler.CrawlError):
        Store(cursor, schema).drop_if_unused()


TABLES = Setup("schema", _create_tables, _drop_unused_tables)


@table_function(SUMMARY, effect=True, setup=TABLES)
def crawl(
    context: Context,
    seeds: Annotated[list[str] | None, "The URL or URLs to start from."] = None,
    schema: Schema = options.SCHEMA,
    max_pages: Annotated[int, Range(1), "The most rows in `pages`, earlier calls included."] = options.MAX_PAGES,
    max_depth: Annotated[int, Range(0), "The most links from a seed to a page."] = options.MAX_DEPTH,
    scope: Annotated[options.ScopeName, "How far from the seeds to go."] = options.SCOPE,
    delay: Annotated[float | None, Range(0), "Seconds between requests to a host: 1, or 0 on loopback."] = None,
    connections: Annotated[int | None, Range(1), "Requests to a host at one time: 1, or 16 on loopback."] = None,
    seed_table: Annotated[Rows | None, Reads(url=Text(nullable=False)), "Seeds, in a `url` column."] = None,
    include: Annotated[list[str] | None, "Follow only URLs that match one of these regular expressions."] = None,
    exclude: Annotated[list[str] | None, "Follow no URL that matches one of these regular expressions."] = None,
    sitemaps: Annotated[bool | list[str], "Whether to read the seeds' sitemaps, or the URLs of those to read."] = True,
    refresh: Annotated[bool, "Revisit the stored pages."] = False,
    headers: Annotated[dict[str, str] | None, "Request headers, sent to the seeds' hosts only."] = None,
    user_agent: Annotated[str, "The User-Agent header. robots.txt is always read as `dbmine`."] = options.USER_AGENT,
    timeout: Annotated[float, Range(above=0), "Seconds for one request, with its whole body."] = options.TIMEOUT,
    max_bytes: MaxBytes = options.MAX_BYTES,
    max_seconds: Annotated[float | None, Range(above=0), "Stop after this long."] = None,
    warc: Annotated[str | None, "A WARC file to append the responses to, compressed if it ends in `.gz`."] = None,
) -> Result:
    """Fetch web pages into `pages`, `links`, `graph` and `content_graph`. Repeating a call resumes it.

    The result counts the whole stored crawl, and its `note` says why any URL was left.

    Example:
        CALL crawl('http://127.0.0.1:8000/', max_pages := 20);
    """
    chosen = {name: value for name, value in locals().items() if name not in ("context", "seeds", "seed_table")}
    urls = (seeds or []) + (sorted(seed_table["url"].to_list()) if seed_table else [])
    if context.work.cluster:
        from dbmine.web.workers import DaskWorkers

        chosen["workers"] = DaskWorkers(context.work.cluster)
    return _fill(context, dbmine_crawler.crawl, urls, **chosen)


@table_function(SUMMARY, effect=True, setup=TABLES)
def import_warc(
    context: Context,
    path: Annotated[str, "A WARC file, plain or compressed, or a glob of several."],
    schema: Schema = options.SCHEMA,
    max_bytes: MaxBytes = options.MAX_BYTES,
) -> Result:
    """Fill the tables of a crawl from a WARC file. The latest capture of each URL is kept.

    Example:
        CALL crawl('http://127.0.0.1:8000/', max_pages := 20, warc := 'site.warc.gz');
        CALL import_warc('site.warc.gz', schema := 'archive');
    """
    return _fill(context, dbmine_crawler.import_warc, path, schema=schema, max_bytes=max_bytes)


@scalar_function("VARCHAR")
def html_text(html: Html) -> Any:
    """The text that a reader sees, with a line for each block and without scripts and styles.

    Example:
        SELECT html_text('<h1>Emma</h1><p>by <b>Jane</b> Austen</p><script>count()</script>');
    """
    return _extract("text_of", html)


@scalar_function("VARCHAR[]")
def html_select(html: Html, css: Css) -> Any:
    """The text of each element that a CSS selector matches, in document order.

    Example:
        SELECT html_select('<li><b>Emma</b>, 1815<li><b>Dracula</b>, 1897', 'li > b');
    """
    return _extract("select", html, css)


@scalar_function("VARCHAR[]")
def html_attribute(html: Html, css: Css, name: Annotated[str, "The attribute's name."]) -> Any:
    """An attribute of each element that a CSS selector matches, or NULL for one that lacks it.

    Example:
        SELECT html_attribute('<a href="/emma">Emma</a><a href="/dracula">Dracula</a>', 'a', 'href');
    """
    return _extract("attribute", html, css, name)


@scalar_function("VARCHAR[][][]")
def html_tables(html: Html) -> Any:
    """Each table, as a list of rows of cell texts. A cell that spans several places stands in each.

    Example:
        SELECT unnest(html_tables('<table><tr><th>Title<th>Year<tr><td>Emma<td>1815</table>')[1]);
    """
    return _extract("tables", html)


def _extract(name: str, *arguments: str) -> Any:
    from dbmine_crawler import extract

    try:
        return getattr(extract, name)(*arguments)
    except PageError as error:
        raise InputError(str(error)) from error


def _fill(context: Context, function: Callable[..., "Summary"], *arguments: Any, **chosen: Any) -> Result:
    def progress(done: int, total: int | None) -> None:
        context.work.progress(done, total, "pages")

    try:
        with context.cursor() as cursor:
            summary = function(cursor, *arguments, progress=progress, **chosen)
    except dbmine_crawler.CrawlError as error:
        with suppress(duckdb.Error), context.cursor() as cursor:
            _drop_unused_tables(cursor, chosen["schema"])
        raise InputError(str(error)) from error
    return {name: [value] for name, value in summary._asdict().items()}
