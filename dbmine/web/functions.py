"""The web functions' SQL face. The crawler is imported on first use."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import dbmine_crawler
from dbmine.bridge import Context, Range, Reads, Result, Rows, Text, table_function
from dbmine.runtime import InputError
from dbmine_crawler import options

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
MaxBytes = Annotated[int, Range(1), "The largest page, in bytes after decompression."]


@table_function(SUMMARY, effect=True)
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
    return _fill(context, dbmine_crawler.crawl, urls, **chosen)


def _fill(context: Context, function: Callable[..., "Summary"], *arguments: Any, **chosen: Any) -> Result:
    def progress(done: int, total: int | None) -> None:
        context.work.progress(done, total, "pages")

    try:
        with context.cursor() as cursor:
            summary = function(cursor, *arguments, progress=progress, **chosen)
    except dbmine_crawler.CrawlError as error:
        raise InputError(str(error)) from error
    return {name: [value] for name, value in summary._asdict().items()}
