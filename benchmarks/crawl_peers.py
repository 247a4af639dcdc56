"""Scrapy and Crawlee, tuned: uvloop, no logs, a set in front of their queues, and batches of Arrow rows into DuckDB.

Usage: crawl_peers.py scrapy|crawlee parsel|selectolax SEED DATABASE. Prints the seconds from the call to the last
commit. Parsel is the parser that both come with.
"""

import asyncio
import sys
import time

import can_ada
import duckdb
import pyarrow as pa
from lxml import etree
from parsel import Selector
from selectolax.lexbor import LexborHTMLParser

CONNECTIONS = 16


def with_parsel(html):
    root = Selector(body=html, encoding="utf-8", type="html").root
    anchors = [(anchor.get("href"), anchor.text_content()) for anchor in root.xpath("//a[@href]")]
    etree.strip_elements(root, "script", "style", with_tail=False)
    return root.findtext(".//title"), " ".join(root.body.itertext()), anchors


def with_selectolax(html):
    tree = LexborHTMLParser(html)
    anchors = [(anchor.attributes["href"] or "", anchor.text()) for anchor in tree.css("a[href]")]
    title = tree.css_first("title")
    tree.strip_tags(["script", "style"])
    return title.text() if title else None, tree.body.text(separator=" "), anchors


class Tables:
    def __init__(self, seed, path, extract):
        self.con = duckdb.connect(path)
        self.con.execute("CREATE SCHEMA web")
        self.con.execute("CREATE TABLE web.pages (url TEXT, title TEXT, text TEXT USING COMPRESSION uncompressed)")
        self.con.execute("CREATE TABLE web.links (source TEXT, target TEXT, anchor TEXT)")
        self.extract = extract
        self.origin = can_ada.parse(seed).origin + "/"
        self.seen = {seed}
        self.rows = {"pages": [], "links": []}

    def add(self, url, html):
        """Store a page, and return the URLs on its site that are new."""
        title, text, anchors = self.extract(html)
        base, new = can_ada.parse(url), []
        for href, anchor in anchors:
            try:
                target = (base + href).href.partition("#")[0]
            except ValueError:
                continue
            if target.startswith("http"):
                self.rows["links"].append((url, target, anchor))
            if target not in self.seen and target.startswith(self.origin):
                self.seen.add(target)
                new.append(target)
        self.rows["pages"].append((url, title, text))
        if len(self.rows["pages"]) >= 1000:
            self.flush()
        return new

    def flush(self):
        for table, rows in self.rows.items():
            if rows:
                self.con.register("batch", pa.table(list(map(pa.array, zip(*rows, strict=True))), ["a", "b", "c"]))
                self.con.execute(f"INSERT INTO web.{table} FROM batch")
                rows.clear()


def scrapy_job():
    import scrapy
    from scrapy.crawler import CrawlerProcess

    def job(seed, tables):
        class Spider(scrapy.Spider):
            name = "benchmark"
            start_urls = (seed,)

            def parse(self, response):
                if b"html" in response.headers.get("Content-Type", b""):
                    for url in tables.add(response.url, response.body):
                        yield scrapy.Request(url, dont_filter=True)

        settings = {
            "LOG_ENABLED": False,
            "ROBOTSTXT_OBEY": True,
            "COOKIES_ENABLED": False,
            "REFERER_ENABLED": False,
            "METAREFRESH_ENABLED": False,
            "TELNETCONSOLE_ENABLED": False,
            "DOWNLOAD_DELAY": 0,
            "CONCURRENT_REQUESTS": CONNECTIONS,
            "CONCURRENT_REQUESTS_PER_DOMAIN": CONNECTIONS,
            "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
        }
        process = CrawlerProcess(settings)
        process.crawl(Spider)
        process.start()

    return job


def crawlee_job():
    import uvloop
    from crawlee import ConcurrencySettings
    from crawlee.crawlers import HttpCrawler
    from crawlee.storage_clients import MemoryStorageClient

    async def run(seed, tables):
        crawler = HttpCrawler(
            storage_client=MemoryStorageClient(),
            concurrency_settings=ConcurrencySettings(CONNECTIONS, CONNECTIONS, desired_concurrency=CONNECTIONS),
            respect_robots_txt_file=True,
            use_session_pool=False,
            max_request_retries=0,
            configure_logging=False,
        )
        crawler.log.disabled = True

        @crawler.router.default_handler
        async def handle(context):
            if "html" in context.http_response.headers.get("content-type", ""):
                await context.add_requests(tables.add(context.request.url, await context.http_response.read()))

        await crawler.run([seed])

    return lambda seed, tables: asyncio.Runner(loop_factory=uvloop.new_event_loop).run(run(seed, tables))


if __name__ == "__main__":
    name, parser, seed, path = sys.argv[1:]
    job = {"scrapy": scrapy_job, "crawlee": crawlee_job}[name]()
    began = time.perf_counter()
    tables = Tables(seed, path, {"parsel": with_parsel, "selectolax": with_selectolax}[parser])
    job(seed, tables)
    tables.flush()
    print(time.perf_counter() - began)
