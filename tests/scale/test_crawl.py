"""Crawling on a Dask cluster."""

import base64
import gzip
import os
import signal
import threading
import time
from collections import Counter
from itertools import pairwise

import duckdb
import psutil
import pytest

import dbmine
from dbmine_crawler import limits, outpost
from tests.crawler.conftest import _plain_network, serve  # noqa: F401
from tests.crawler.sites import Answer, in_turn, page, redirect, text

TABLES = [
    "SELECT * EXCLUDE (fetched_at) FROM {}.pages",
    "FROM {}.links",
    "FROM {}.graph",
    "SELECT * EXCLUDE (fetched_at) FROM {}.crawl_sitemaps",
]
LEASE = 1.5


@pytest.fixture
def sites(serve, monkeypatch):  # noqa: F811
    monkeypatch.setattr("dbmine_crawler.scheduler._PATIENCE_SECONDS", 60)
    return serve


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr(limits, "LEASE_SECONDS", LEASE)


def tables(run, schema="web"):
    return [run(f"{query.format(schema)} ORDER BY ALL") for query in TABLES]


def tree(request, count=60):
    number = int(request.path.strip("/") or 0)
    return page(*(f"/{child}" for child in range(4 * number + 1, min(4 * number + 5, count))), "/", title=str(number))


def sender_of(request, dask):
    """The process that has this request's connection open."""
    for process in [*dask.workers, psutil.Process()]:
        if any(each.laddr.port == request.client_port for each in psutil.Process(process.pid).net_connections("tcp4")):
            return process
    return None


def every_kind_of_page():
    def tagged(request):
        return Answer(status=304) if request.headers["If-None-Match"] else Answer(page(), headers={"ETag": '"1"'})

    routes = {
        "/moved": redirect("/tagged"),
        "/tagged": tagged,
        "/gone": Answer(status=404),
        "/broken": Answer(status=500),
        "/packed": Answer(gzip.compress(page("/1").encode()), headers={"Content-Encoding": "gzip"}),
        "/bomb": Answer(gzip.compress(b"<p>" + bytes(100_000)), headers={"Content-Encoding": "gzip"}),
        "/large": "<p>" + "x" * 100_000,
        "/latin": Answer("<title>Café</title>".encode("latin-1"), type="text/html; charset=latin1"),
        "/hidden": page("/2", head='<meta name="robots" content="noindex">'),
        "/paper": Answer(b"%PDF-1.7", type="application/pdf"),
        "/secret": page(),
        "/skipped": page(),
    }
    return routes | {
        "/robots.txt": text("User-agent: *\nDisallow: /secret\nSitemap: /sitemap.xml\nSitemap: /damaged.xml"),
        "/sitemap.xml": text("<urlset><url><loc>/listed</loc></url></urlset>"),
        "/damaged.xml": text("nothing"),
        "/listed": page(),
        "/": page(*routes),
        "*": lambda request: tree(request, 12),
    }


def test_tables_archive_and_refresh_equal_a_local_crawls(sql, remote, sites, tmp_path):
    served = [sites(every_kind_of_page()) for _ in range(2)]
    call = "CALL crawl(?, max_bytes := 50000, exclude := 'skipped', warc := ?, refresh := ?)"
    outcomes = []
    for name, run in ("local", sql), ("remote", remote):
        warc, outcome = str(tmp_path / f"{name}.warc.gz"), []
        for refresh in False, True:
            *counts, _, note = run(call, [site.url for site in served], warc, refresh)[0]
            outcome += [counts, sorted(note.split(". ")), tables(run), [site.hits for site in served]]
        run("CALL import_warc(?, schema := 'archive')", warc)
        outcomes.append([*outcome, run("SELECT url, status, html FROM archive.pages ORDER BY ALL")])
        for site in served:
            site.requests.clear()
    assert outcomes[1] == outcomes[0]
    assert outcomes[1][0][2] == 8  # errors
    assert remote.cluster.received_bytes > 100 * outcomes[1][0][0]


def test_each_host_has_one_worker_and_both_work(remote, dask, sites):
    senders = set()

    def noted(request):
        senders.add((request.headers["Host"], sender_of(request, dask)))
        return tree(request, 8)

    remote("CALL crawl(?)", [sites({"*": noted}).url for _ in range(4)])
    assert len(senders) == 4
    assert {sender for _, sender in senders} == set(dask.workers)


def test_loopback_is_the_callers_when_the_workers_are_elsewhere(remote, dask, sites, monkeypatch):
    monkeypatch.setattr(outpost, "machine", lambda: ("another",))
    senders = set()
    site = sites({"*": lambda request: senders.add(sender_of(request, dask).pid) or tree(request, 5)})
    assert remote("CALL crawl(?)", site.url)[0][0] == 5
    assert senders == {os.getpid()}


def test_politeness(remote, sites):
    def slow(request):
        time.sleep(0.05)
        return tree(request, 12)

    narrow = sites({"*": slow})
    paced = sites({"/robots.txt": text("User-agent: *\nCrawl-delay: 0.2"), "*": lambda request: tree(request, 5)})
    busy = sites({"/": in_turn(Answer(status=429, headers={"Retry-After": "1"}), page())})
    closed = sites({"/": Answer(status=503, headers={"Retry-After": "9999"})})
    [summary] = remote("CALL crawl(?, connections := 2)", [site.url for site in (narrow, paced, busy, closed)])
    assert narrow.most_open == 2
    assert paced.times()[-1] - paced.times()[0] >= 0.2 * (len(paced.requests) - 1)
    assert busy.times("/")[1] - busy.times("/")[0] >= 1
    assert closed.page_hits == {"/": 1} and "left alone for 9,999 seconds" in summary[-1]


def test_headers_credentials_and_cookies_reach_only_the_seeds_host(remote, sites):
    other = sites({"*": page()})
    site = sites({"/": Answer(page("/a", other.url), headers={"Set-Cookie": "pass=yes"}), "/a": page()})
    seed = site.url.replace("//", "//me:word@")
    remote("CALL crawl(?, scope := 'any', headers := {'X-Key': 't0ken'}, user_agent := 'mine')", seed)
    [last] = [each.headers for each in site.requests if each.path == "/a"]
    login = "Basic " + base64.b64encode(b"me:word").decode()
    assert [last[name] for name in ("X-Key", "Authorization", "Cookie")] == ["t0ken", login, "pass=yes"]
    seen = {tuple(each.headers[name] for name in ("X-Key", "Authorization", "User-Agent")) for each in other.requests}
    assert seen == {(None, None, "mine")}


@pytest.mark.usefixtures("short_lease")
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_losing_a_worker_loses_no_page_and_keeps_the_pace(sql, remote, dask, sites, blow):
    victims, armed = [], []

    def striking(request):
        if armed and request.path == "/9" and not victims:
            victims.append((sender_of(request, dask), time.monotonic()))
            victims[0][0].send_signal(blow)
        return tree(request)

    served = [sites({"*": striking}), sites({"*": tree})]
    seeds = [site.url for site in served]
    sql("CALL crawl(?)", seeds)
    served[0].requests.clear()
    armed.append(True)
    try:
        remote("CALL crawl(?, connections := 1)", seeds)
    finally:
        victims[0][0].send_signal(signal.SIGCONT)
    assert tables(remote) == tables(sql)
    assert served[0].page_hits["/9"] == 2
    assert Counter(served[0].page_hits.values()) == {1: 59, 2: 1}
    assert min(moment for moment in served[0].times() if moment > victims[0][1]) > victims[0][1] + LEASE


@pytest.mark.usefixtures("short_lease")
def test_retry_after_crawl_delay_and_cookies_pass_to_the_next_owner(remote, dask, sites):
    def refuse(request):
        threading.Timer(0.5, sender_of(request, dask).kill).start()
        return Answer(status=429, headers={"Retry-After": "3", "Set-Cookie": "pass=yes"})

    answers = iter([refuse, lambda _: page("/a", "/b")])
    rules = text("User-agent: *\nCrawl-delay: 0.2")
    site = sites({"/robots.txt": rules, "/": lambda request: next(answers)(request), "*": page()})
    assert remote("CALL crawl(?, sitemaps := false)", site.url)[0][:4] == (3, 2, 0, 0)
    assert len(dask.workers) == 1
    gaps = [later - earlier for earlier, later in pairwise(site.times())]
    assert gaps[1] >= 3 and min(gaps) > 0.1
    assert site.hits["/robots.txt"] == 1 and site.requests[-1].headers["Cookie"] == "pass=yes"


def test_ctrl_c_stops_the_workers_and_a_repeat_resumes(sql, remote, dask, sites):
    armed = []

    def interrupting(request):
        if request.path == "/20" and armed:
            armed.clear()
            os.kill(os.getpid(), signal.SIGINT)
        return tree(request)

    site = sites({"*": interrupting})
    sql("CALL crawl(?)", site.url)
    armed.append(True)
    with pytest.raises((KeyboardInterrupt, RuntimeError, duckdb.Error)):
        remote("CALL crawl(?, delay := 0.03)", site.url)
    deadline = time.monotonic() + 5
    while any(dask.client.run(lambda dask_worker: len(dask_worker.state.actors)).values()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert not any(psutil.Process(worker.pid).children() for worker in dask.workers)
    assert 0 < remote("SELECT count(*) FROM web.pages")[0][0] < 60
    remote("CALL crawl(?)", site.url)
    assert tables(remote) == tables(sql)


@pytest.mark.usefixtures("short_lease")
def test_losing_the_scheduler_is_an_error_and_keeps_the_pages(own_dask, sites):
    def striking(request):
        if request.path == "/9":
            own_dask.scheduler.kill()
        return tree(request)

    own_dask.have_workers(1)
    with dbmine.connect(scheduler=own_dask.address) as connection:
        with pytest.raises(duckdb.InvalidInputException, match="no Dask scheduler answers"):
            connection.execute("CALL crawl(?, connections := 1)", [sites({"*": striking}).url]).fetchall()
        assert connection.execute("SELECT count(*) FROM web.pages").fetchall()[0][0] >= 5
