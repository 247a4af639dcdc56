"""Which machine may fetch what. The stations run in this process, each on a stub network of its own."""

import asyncio

import pytest

import dbmine_crawler
from dbmine_crawler import CrawlError, limits, outpost, spread
from dbmine_crawler.sender import Request
from dbmine_crawler.station import Errand, Settings, Station
from tests.crawler.sites import StubNetwork, page, slowly

INSIDE = {"intranet.test": ["10.0.0.5"]}


class Stations:
    def __init__(self, *networks):
        self.networks = dict(enumerate(networks))

    async def names(self):
        return self.networks

    def link(self, name):
        return Direct(Station(**self.networks[name].arguments))


class Direct:
    def __init__(self, station):
        self.station = station

    def call(self, method, *arguments):
        return getattr(self.station, method)(*arguments)

    def release(self):
        pass


@pytest.fixture
def elsewhere(monkeypatch):
    monkeypatch.setattr(outpost, "machine", lambda: ("another",))


def crawl(con, here, workers, seeds):
    dbmine_crawler.crawl(con, seeds, scope="any", delay=0, sitemaps=False, workers=workers, **here.arguments)
    return dict(con.execute("SELECT url, error FROM web.pages").fetchall())


@pytest.mark.usefixtures("elsewhere")
def test_only_public_hosts_go_to_other_machines(con):
    here, there = (StubNetwork({"*": page()}, INSIDE) for _ in range(2))
    errors = crawl(con, here, Stations(there), ["http://a.test/", "http://intranet.test/"])
    assert errors == {"http://a.test/": None, "http://intranet.test/": None}
    assert here.urls == ["http://intranet.test/robots.txt", "http://intranet.test/"]
    assert there.urls == ["http://a.test/robots.txt", "http://a.test/"]


@pytest.mark.usefixtures("elsewhere")
def test_a_private_seed_does_not_open_a_workers_own_network(con):
    here = StubNetwork({"*": page("http://b.test/")}, INSIDE)
    there = StubNetwork({"*": page()}, {"b.test": ["10.0.0.9"]})
    errors = crawl(con, here, Stations(there), "http://intranet.test/")
    assert errors["http://b.test/"].startswith("refused: b.test is a private address")
    assert there.urls == []


def test_a_public_page_leads_no_worker_to_a_private_address(con):
    here, there = (StubNetwork({"*": page("http://intranet.test/")}, INSIDE) for _ in range(2))
    errors = crawl(con, here, Stations(there), "http://a.test/")
    assert errors["http://intranet.test/"].startswith("refused: intranet.test is a private address")
    assert here.urls == [] and there.urls == ["http://a.test/robots.txt", "http://a.test/"]


def test_a_page_that_keeps_costing_workers_ends_the_call(con, monkeypatch):
    monkeypatch.setattr(limits, "LEASE_SECONDS", 0.1)
    monkeypatch.setattr(spread, "_ROLL_CALL_SECONDS", 0.02)
    there = StubNetwork({"http://a.test/": slowly(page(), 0.15)})  # freezes the station past its lease
    with pytest.raises(CrawlError, match="lost with its worker 4 times"):
        crawl(con, StubNetwork({}), Stations(there), "http://a.test/")


def test_a_worker_that_cannot_start_says_why(con, monkeypatch):
    async def fail(*_):
        raise ImportError("no selectolax")

    monkeypatch.setattr(Station, "open", fail)
    with pytest.raises(CrawlError, match=r"a worker cannot crawl: .*no selectolax"):
        crawl(con, StubNetwork({}), Stations(StubNetwork({})), "http://a.test/")


def test_a_station_spaces_its_requests_and_drops_them_when_the_caller_falls_silent():
    network = StubNetwork({"*": page()})

    async def abandon():
        station = Station(**network.arguments)
        await station.open(Settings(60, 1000, False, 0.5))
        request = Request("http://a.test/", "page", {}, 0)
        await station.give([Errand(number, request, "a.test", 0.3, 9, frozenset()) for number in range(9)])
        await asyncio.sleep(1)
        with pytest.raises(ConnectionError):
            await station.give([])

    asyncio.run(abandon())
    assert 1 <= len(network.requests) <= 2
