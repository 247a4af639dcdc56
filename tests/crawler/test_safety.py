"""Where secrets go, and which addresses a page can lead to. The network here is a stub: nothing is contacted."""

import asyncio
import base64

import duckdb
import pytest

import dbmine_crawler
from dbmine_crawler.addresses import Guard
from dbmine_crawler.errors import PageError
from dbmine_crawler.transport import Transport
from tests.crawler.sites import Answer, StubNetwork, in_turn, page, redirect, text

INSIDE = [
    "127.0.0.1",
    "2130706433",
    "0.0.0.0",
    "10.1.2.3",
    "192.168.0.1",
    "100.64.0.1",
    "169.254.1.1",
    "[::1]",
    "[fe80::1]",
    "[fd00::1]",
    "[::ffff:10.0.0.1]",
    "[64:ff9b::a00:1]",
    "inner.test",
    "mixed.test",
]
NAMES = {"inner.test": ["10.0.0.7"], "mixed.test": ["93.184.216.34", "127.0.0.1"], "office.test": ["192.168.1.1"]}


def crawl_stub(con, network, seeds="http://public.test/", **options):
    return dbmine_crawler.crawl(con, seeds, scope="any", delay=0, **network.arguments, **options)


def test_links_do_not_lead_inside(con, sql):
    network = StubNetwork({"http://public.test/": page(*(f"http://{host}/" for host in INSIDE)), "*": page()}, NAMES)
    crawl_stub(con, network)
    assert all(url.startswith("http://public.test/") for url in network.urls)
    assert sql("SELECT count(*) FROM web.pages WHERE error LIKE 'refused: % address, and no seed is one'") == [(13,)]


@pytest.mark.parametrize(
    "routes",
    [
        {"http://public.test/": redirect("http://inner.test/")},
        {"http://public.test/": page(head='<meta http-equiv=refresh content="0;url=http://inner.test/">')},
        {"http://public.test/robots.txt": redirect("http://inner.test/")},
        {"http://public.test/robots.txt": text("Sitemap: http://inner.test/")},
        {"http://public.test/robots.txt": text("Sitemap: /map"), "http://public.test/map": redirect("//inner.test/")},
    ],
)
def test_nothing_else_leads_inside(con, routes):
    network = StubNetwork({"*": page(), **routes}, NAMES)
    for _ in range(2):
        assert "refused: inner.test is a private address" in crawl_stub(con, network, refresh=True).note
    assert not any("inner" in url for url in network.urls)


def test_a_private_seed_allows_its_own_kind_also_after_resuming(con):
    network = StubNetwork({"*": page("http://inner.test/", "http://169.254.1.1/", "http://127.0.0.1/")}, NAMES)
    crawl_stub(con, network, "http://office.test/", max_pages=1)
    crawl_stub(con, network, "http://office.test/")
    assert {url.split("/")[2] for url in network.urls} == {"office.test", "inner.test"}


def test_a_name_that_turns_private_is_refused_when_connecting(monkeypatch):
    monkeypatch.setattr("dbmine_crawler.addresses._CACHE_SECONDS", 0)
    answers = in_turn(["93.184.216.34"], ["10.0.0.7"])
    guard = Guard(["public.test"], StubNetwork({}, {"public.test": lambda: answers(None)}).resolve)

    async def look_up_twice():
        async with Transport(guard) as transport:
            resolver = transport._session(proxied=False).connector._resolver
            assert [entry["host"] for entry in await resolver.resolve("public.test")] == ["93.184.216.34"]
            await resolver.resolve("public.test")

    with pytest.raises(PageError, match="private address"):
        asyncio.run(look_up_twice())


def test_secrets_reach_only_the_seeds_hosts_and_are_not_stored(serve, tmp_path):
    other = serve({"*": page()})
    home = Answer(page(other.url, "/out"), headers={"Set-Cookie": "session=c00kie"})
    site = serve({"/": home, "/out": redirect(other.url + "landing")})
    with duckdb.connect(tmp_path / "crawl.duckdb") as connection:
        seed = site.url.replace("//", "//me:pa%24%24word@")
        dbmine_crawler.crawl(connection, seed, scope="any", headers={"X-Key": "t0ken"}, warc=tmp_path / "crawl.warc")
        tables = connection.execute("SELECT table_name FROM duckdb_tables()").fetchall()
        stored = str([connection.execute(f"FROM web.{table}").fetchall() for (table,) in tables])
    login = base64.b64encode(b"me:pa$$word").decode()
    assert {(each.headers["X-Key"], each.headers["Authorization"]) for each in site.requests} == {
        ("t0ken", f"Basic {login}")
    }
    assert {(each.headers["X-Key"], each.headers["Authorization"]) for each in other.requests} == {(None, None)}
    assert other.page_hits == {"/": 1, "/landing": 1}
    stored += (tmp_path / "crawl.warc").read_text()
    assert not any(secret in stored for secret in ("t0ken", "word", login, "c00kie"))


def test_secrets_do_not_follow_a_seed_to_another_host_or_down_to_http(con):
    home = Answer(
        page("http://a.test/plain", "https://b.test/"), headers={"Set-Cookie": ["a=1; Secure", "b=2; Domain=test"]}
    )
    network = StubNetwork({"https://a.test/": home, "https://a.test/go": redirect("https://www.a.test/"), "*": page()})
    crawl_stub(con, network, ["https://a.test/", "https://a.test/go"], headers={"X-Key": "t0ken"})
    assert {"http://a.test/plain", "https://b.test/", "https://www.a.test/"} <= set(network.urls)
    for request in network.requests:
        assert ("X-Key" in request.headers) == request.path.startswith("https://a.test/")
        assert "Cookie" not in request.headers or request.path.startswith("https://a.test/")
