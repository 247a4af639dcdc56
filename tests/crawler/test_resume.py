"""However a crawl is cut off, the same call ends with the tables of an unbroken one."""

import os
import random
import signal
import subprocess
import sys
import threading
from pathlib import Path

import duckdb
import pytest

import dbmine_crawler
from tests.crawler.sites import Answer, page, redirect, text

ROOT = Path(__file__).parents[2]
COUNT, MAX_PAGES = 500, 400
PROGRAM = """
import resource, signal, sys, dbmine
path, seed, max_pages, room = sys.argv[1:]
signal.signal(signal.SIGINT, signal.default_int_handler)
connection = dbmine.connect(path)
if int(room):
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(room), int(room)))
connection.execute(f"CALL crawl('{seed}', max_pages := {max_pages}, delay := 0.004)").fetchall()
"""


def web_page(request):
    number = int(request.path.strip("/") or 0)
    chance = random.Random(number)
    if number % 23 == 22:
        return Answer(status=404)
    links = [f"/{target}" for target in chance.sample(range(1, COUNT), 5)]
    return page(*links, title=f"Page {number}") + chance.randbytes(1000).hex()


def tables(path):
    queries = ["SELECT * EXCLUDE (fetched_at) FROM web.pages", "FROM web.links", "FROM web.graph"]
    with duckdb.connect(path) as connection:
        return [connection.execute(f"{query} ORDER BY ALL").fetchall() for query in queries]


class Crawls:
    def __init__(self, serve, folder):
        listed = text("<urlset><url><loc>/499</loc></url></urlset>")
        self.site = serve({"/start": redirect("/"), "/sitemap.xml": listed, "*": self._answer})
        self.seed, self.path = self.site.url + "start", folder / "broken.duckdb"
        self._reached, self._moment = threading.Event(), float("inf")
        self.finish(folder / "unbroken.duckdb")
        self.expected = tables(folder / "unbroken.duckdb")
        self.site.requests.clear()

    def _answer(self, request):
        if len(self.site.requests) >= self._moment:
            self._reached.set()
        return web_page(request)

    def start(self, room=0):
        command = [sys.executable, "-c", PROGRAM, *map(str, (self.path, self.seed, MAX_PAGES, room))]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "crawler")])}
        return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)

    def cut_off(self, signal_number, requests):
        self._moment = len(self.site.requests) + requests
        self._reached.clear()
        process = self.start()
        assert self._reached.wait(60)
        process.send_signal(signal_number)
        return process.communicate(timeout=60)[1]

    def finish(self, path):
        with duckdb.connect(path) as connection:
            return dbmine_crawler.crawl(connection, self.seed, max_pages=MAX_PAGES)

    def assert_resumes(self):
        self.finish(self.path)
        assert tables(self.path) == self.expected


@pytest.fixture
def crawls(serve, tmp_path, monkeypatch):
    monkeypatch.setattr("dbmine_crawler.scheduler._PATIENCE_SECONDS", 60)
    return Crawls(serve, tmp_path)


def test_ctrl_c(crawls):
    message = crawls.cut_off(signal.SIGINT, 150)
    assert "interrupt" in message.lower() and len(crawls.site.requests) < MAX_PAGES
    crawls.assert_resumes()
    assert sum(crawls.site.page_hits.values()) <= MAX_PAGES + 48  # those that were under way


def test_kill_at_random_moments(crawls):
    for requests in random.Random(0).sample(range(5, 160), 2):
        crawls.cut_off(signal.SIGKILL, requests)
    crawls.cut_off(signal.SIGKILL, 60)
    crawls.assert_resumes()


def test_a_kill_loses_little(crawls):
    crawls.cut_off(signal.SIGKILL, 380)
    assert len(tables(crawls.path)[0]) > 0
    crawls.assert_resumes()


def test_full_disk(crawls):
    message = crawls.start(room=1_000_000).communicate(timeout=60)[1]
    assert "crawl: cannot store more pages" in message and "repeat the call" in message
    assert 0 < len(tables(crawls.path)[0]) < MAX_PAGES
    crawls.assert_resumes()


def test_a_crawl_of_format_1_opens_and_resumes(serve, crawl, sql, pages, edges):
    site = serve({"*": page("/")})
    sql((ROOT / "fixtures/web/crawl_format_1.sql").read_text().replace("http://127.0.0.1:8000", site.origin))
    assert edges() == [("/", "/about"), ("/about", "/")] and edges("web.content_graph") == [("/", "/about")]
    assert crawl(site)[:4] == (6, 7, 0, 0)
    assert site.page_hits == {"/busy": 1, "/listed": 1, "/team": 1}
    assert pages("(depth, title)") == {
        "/": (0, "Home"),
        "/old": (1, None),
        "/about": (1, "About"),
        "/busy": (1, "A page"),
        "/listed": (1, "A page"),
        "/team": (2, "A page"),
    }
