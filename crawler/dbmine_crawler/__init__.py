"""A polite, resumable web crawler that fills DuckDB tables. See docs/crawling.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dbmine_crawler.errors import CrawlError

if TYPE_CHECKING:
    from dbmine_crawler.api import Summary, crawl, import_warc

__all__ = ["CrawlError", "Summary", "crawl", "import_warc"]


def __getattr__(name: str) -> Any:
    # Late, so that `import dbmine` and the parser processes do not pay for the HTTP stack.
    if name in __all__:
        return getattr(import_module("dbmine_crawler.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
