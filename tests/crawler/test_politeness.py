"""robots.txt, delays, retries and the pages' own wishes."""

import gzip
import socket
import threading
import time
from email.utils import formatdate
from itertools import pairwise

import pytest

import dbmine_crawler
from dbmine_crawler import limits
from dbmine_crawler.robots import Rules
from tests.crawler.sites import Answer, StubNetwork, in_turn, page, redirect, slowly, text

FORBID_B = "User-agent: *\nDisallow: /b"
TWO = {"/": page("/a", "/b"), "*": page()}


@pytest.mark.parametrize(
    ("robots", "path", "allowed"),
    [
        ("User-agent: *\nDisallow: /a\nAllow: /a/b", "/a/b/c", True),
        ("User-agent: *\nAllow: /a\nDisallow: /a/b", "/a/b/c", False),
        ("User-agent: *\nDisallow: /a\nAllow: /a", "/a", True),
        ("User-agent: *\nDisallow: /*.pdf$", "/x/y.pdf", False),
        ("User-agent: *\nDisallow: /*.pdf$", "/y.pdf?page=2", True),
        ("User-agent: *\nDisallow: /*?sort=", "/list?sort=up", False),
        ("User-agent: *\nDisallow: /A", "/a", True),
        ("User-agent: *\nDisallow:", "/", True),
        ("User-agent: *\nDisallow: /caf\u00e9", "/caf%C3%A9", False),
        ("User-agent: *\nDisallow: /%7Eme", "/~me", False),
        ("User-agent: *\nDisallow: /\nAllow: /index.html", "/", False),
        ("User-agent: *\nDisallow: /\nAllow: /index.html", "/index.html", True),
        ("User-agent: *\nDisallow: /\n\nUser-agent: DBMine\nDisallow: /x", "/", True),
        ("User-agent: dbmine/2.0\nDisallow: /", "/", False),
        ("User-agent: db\nAllow: /\nUser-agent: *\nDisallow: /", "/", False),
        ("User-agent: dbminer\nDisallow: /", "/", True),
        ("User-agent: dbmine\nDisallow: /x\nUser-agent: b\nDisallow: /\nUser-agent: dbmine\nDisallow: /y", "/y", False),
        ("User-agent: dbmine\nColour: red\nUser-agent: other\nDisallow: /", "/", False),
        ("User-agent: *\rDisallow: /a # not\u2028Allow: /a\r", "/a", False),
        ("\ufeffUser-agent: *\nDisallow: /", "/", False),
        ("Disallow: /", "/", True),
    ],
)
def test_matching(robots, path, allowed):
    assert Rules(robots.encode()).allows(f"http://127.0.0.1{path}") == allowed


@pytest.mark.parametrize(
    "robots",
    [
        text(FORBID_B),
        text(FORBID_B.encode("utf-8-sig")),
        text(b"# caf\xe9\n" + FORBID_B.encode()),
        text(gzip.compress(FORBID_B.encode()), headers={"Content-Encoding": "gzip"}),
        text("# padding\n" * 51_000 + FORBID_B),
        text(FORBID_B + "\n" + "# padding\n" * 500_000),
        text("User-agent: Mozilla\nDisallow: /\nUser-agent: dbmine\nDisallow: /b"),
    ],
    ids=["plain", "bom", "latin-1", "gzip", "500 KiB", "5 MB", "token"],
)
def test_forbidden_pages_are_not_fetched(serve, crawl, robots):
    site = serve({**TWO, "/robots.txt": robots})
    summary = crawl(site, user_agent="Mozilla/5.0")
    assert site.page_hits == {"/": 1, "/a": 1} and site.hits["/robots.txt"] == 1
    assert (summary.pending, summary.note) == (0, "robots.txt forbids 1 URL")
    assert {request.headers["User-Agent"] for request in site.requests} == {"Mozilla/5.0"}


@pytest.mark.parametrize("status", [401, 403, 404, 410])
def test_a_4xx_robots_allows_all(serve, crawl, status):
    assert crawl(serve({**TWO, "/robots.txt": text(FORBID_B, status=status)})).pages == 3


def test_a_5xx_robots_forbids_all_until_a_later_call(serve, crawl):
    site = serve({**TWO, "/robots.txt": text("", status=503)})
    summary = crawl(site)
    assert (summary.pages, summary.pending, site.page_hits) == (0, 1, {})
    assert "robots.txt cannot be read: HTTP 503" in summary.note
    del site.routes["/robots.txt"]
    assert crawl(site).pages == 3


def test_an_unreachable_robots_forbids_all(serve, crawl, pages):
    site = serve({**TWO, "/robots.txt": Answer(raw=b"")})
    assert "robots.txt cannot be read: the server closed the connection" in crawl(site).note
    assert site.hits == {"/robots.txt": 3} and pages("error")["/"].startswith("robots.txt cannot be read")
    del site.routes["/robots.txt"]
    assert crawl(site)[:4] == (3, 2, 0, 0)


def test_a_closed_port(crawl):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        summary = crawl(f"http://127.0.0.1:{unused.getsockname()[1]}/")
    assert summary.errors == 1 and "connection refused" in summary.note


@pytest.mark.parametrize(("hops", "stored"), [(5, 2), (6, 3)])
def test_robots_is_followed_through_five_redirects(serve, crawl, hops, stored):
    other = serve({f"/{hop}": redirect(f"/{hop + 1}") for hop in range(1, hops)} | {f"/{hops}": text(FORBID_B)})
    assert crawl(serve({**TWO, "/robots.txt": redirect(other.url + "1")})).pages == stored


def test_robots_is_fetched_again_when_it_is_old(serve, crawl, monkeypatch):
    assert limits.ROBOTS_SECONDS == 24 * 3600
    monkeypatch.setattr(limits, "ROBOTS_SECONDS", 0.2)
    site = serve({**TWO, "/": slowly(TWO["/"], 0.3), "/robots.txt": in_turn(text(""), text(FORBID_B))})
    crawl(site)
    assert site.page_hits == {"/": 1, "/a": 1}


@pytest.mark.parametrize(("delay", "robots"), [(0.15, ""), (0.01, "User-agent: *\nCrawl-delay: 0.15")])
def test_one_limiter_paces_every_request(con, delay, robots):
    routes = {
        "http://a.test/": redirect("https://a.test/"),
        "http://a.test/robots.txt": text(robots),
        "https://a.test/": in_turn(Answer(status=500), page()),
    }
    network = StubNetwork(routes)
    dbmine_crawler.crawl(con, "http://a.test/", delay=delay, connections=4, **network.arguments)
    assert len(network.requests) == 7  # with robots.txt and a sitemap for each scheme
    times = [request.time for request in network.requests]
    assert all(time - times[0] >= 0.149 * index for index, time in enumerate(times))


def test_delay_and_connections_on_a_real_server(serve, crawl):
    paced = serve({**TWO, "/robots.txt": text("User-agent: dbmine\nCrawl-delay: 0.1")})
    crawl(paced)
    assert len(paced.requests) == 5 and paced.times()[-1] - paced.times()[0] >= 0.4
    together = threading.Barrier(3, timeout=20)
    wide = serve({"/": page(*range(12)), "*": lambda request: (together.wait(), page())[1]})
    assert crawl(wide, connections=3, schema="wide").errors == 0 and wide.most_open == 3


def test_a_public_host_gets_a_request_a_second(con):
    network = StubNetwork({"*": page()})
    dbmine_crawler.crawl(con, "http://a.test/", sitemaps=False, **network.arguments)
    assert network.requests[1].time - network.requests[0].time >= 1


def test_a_slow_host_holds_up_no_other(serve, crawl):
    finished = threading.Event()
    chain = {f"/{step}": page(f"/{step + 1}") for step in range(10)}
    quick = serve({**chain, "/10": lambda request: finished.set() or page()})
    slow = serve(
        {"/robots.txt": lambda request: text("" if finished.wait(20) else "User-agent: *\nDisallow: /"), **TWO}
    )
    assert crawl([slow.url, quick.url + "0"]).pages == 14


def test_a_slow_page_holds_up_its_host_only_briefly(serve, crawl, monkeypatch):
    monkeypatch.setattr("dbmine_crawler.scheduler._PATIENCE_SECONDS", 0.05)
    finished = threading.Event()
    routes = {"/b": page("/c"), "/c": lambda request: finished.set() or page()}
    site = serve({**TWO, **routes, "/a": lambda request: Answer(status=200 if finished.wait(20) else 404)})
    assert crawl(site)[:3] == (4, 3, 0)


@pytest.mark.parametrize(
    "failure", [*(Answer(status=code) for code in (408, 429, 500, 503)), Answer(raw=b"junk\r\n\r\n")]
)
def test_retries_with_back_off_and_again_in_a_later_call(serve, crawl, pages, failure):
    site = serve({**TWO, "/a": in_turn(failure, page()), "/b": in_turn(failure, failure, failure, page("/c"))})
    assert crawl(site, max_pages=3).errors == 1
    first, second = (later - earlier for earlier, later in pairwise(site.times("/b")))
    assert first >= 0.02 and second >= 0.04
    assert crawl(site, max_pages=3)[:4] == (3, 3, 0, 1)
    assert site.page_hits == {"/": 1, "/a": 2, "/b": 4} and set(pages().values()) == {200}


@pytest.mark.parametrize("value", [lambda: "1", lambda: formatdate(time.time() + 1.6, usegmt=True)], ids=["1", "date"])
def test_retry_after_pauses_the_host(serve, crawl, value):
    answers = [lambda: page("/a"), lambda: Answer(status=429, headers={"Retry-After": value()})]
    site = serve({"/": lambda request: answers.pop()(), "/a": page()})
    assert crawl(site).errors == 0
    assert site.times("/")[1] - site.times("/")[0] >= 0.5


@pytest.mark.parametrize("value", ["soon", "-5", "nan", "Mon, 99 Jan 99999 00:00:00 GMT", formatdate(0, usegmt=True)])
def test_a_useless_retry_after_is_ignored(serve, crawl, value):
    assert crawl(serve({"/": in_turn(Answer(status=503, headers={"Retry-After": value}), page())})).errors == 0


def test_a_wait_past_the_ceiling_leaves_the_host_for_later(serve, crawl):
    site = serve({**TWO, "/a": in_turn(Answer(status=429, headers={"Retry-After": "86400"}), page())})
    summary = crawl(site, connections=1)
    assert summary.pending == 1 and "left alone for 86,400 seconds" in summary.note
    assert crawl(site)[:4] == (3, 2, 0, 0)
    sleepy = serve({**TWO, "/robots.txt": text("User-agent: *\nCrawl-delay: 86400")})
    assert "86,400 seconds between requests" in crawl(sleepy, schema="sleepy").note and sleepy.page_hits == {}


def test_a_host_that_keeps_failing_is_left_for_later(serve, crawl):
    site = serve({"/": page(*range(300)), "*": Answer(status=502)})
    summary = crawl(site)
    assert summary.pending > 200 and "30 pages in a row failed" in summary.note
    site.routes["*"] = page()
    assert crawl(site)[:4] == (301, 300, 0, 0)


@pytest.mark.parametrize(
    ("head", "header", "robots"),
    [
        ('<meta name="ROBOTS" content="NoFollow">', [], "nofollow"),
        ('<meta name="dbmine" content="noindex,follow">', [], "noindex"),
        ('<meta name="robots" content="none">', [], "noindex, nofollow"),
        ('<meta name="otherbot" content="none"><meta name=robots content="max-image-preview: none">', [], None),
        ("", ["noindex, nofollow"], "noindex, nofollow"),
        ("", ["otherbot: noindex, nofollow", "max-image-preview: none"], None),
        ("", ["otherbot: noindex", "DBMine: nofollow"], "nofollow"),
        ("", ["unavailable_after: 25 Jun 2040 15:00:00 PST, noindex"], "noindex"),
    ],
)
def test_meta_robots_and_x_robots_tag(serve, crawl, pages, sql, head, header, robots):
    site = serve({"/": Answer(page("/a", head=head), headers={"X-Robots-Tag": header}), "/a": page()})
    crawl(site)
    crawl(site)
    noindex, nofollow = "noindex" in (robots or ""), "nofollow" in (robots or "")
    assert pages("(robots, coalesce(title, text, html) IS NULL)")["/"] == (robots, noindex)
    assert sql("SELECT nofollow FROM web.links") == [(nofollow,)] and ("/a" in site.hits) != nofollow


def test_rel_nofollow(serve, crawl):
    site = serve({"/": '<a href=/a rel="external nofollow">1</a><a href=/b rel=ugc>2</a><a href=/c rel>3</a>', "*": ""})
    assert crawl(site).links == 3 and site.page_hits == {"/": 1, "/c": 1}
