"""What a crawl finds, and what it keeps away from."""

import base64

import duckdb
import pytest

import dbmine_crawler
from dbmine_crawler import limits
from dbmine_crawler.urls import read_typed
from tests.crawler.sites import Answer, StubNetwork, in_turn, page, redirect, slowly, text


def test_malformed_links_cost_only_themselves(serve, crawl, sql):
    broken = ["http://[oops", "http://a b/", "http://x:99999/", "https://", "javascript:go()", "mailto:a@b", "data:,x"]
    site = serve(
        {"/": page(*broken, " /a\n", "/b c", "/%7Ed#top", "\\e", "/caf\u00e9?q=%zz", "/f|[g]") + "<a>no</a>", "*": ""}
    )
    assert crawl(site).errors == 0
    assert set(site.page_hits) == {"/", "/a", "/b%20c", "/~d", "/e", "/caf%C3%A9?q=%zz", "/f|[g]"}


def test_links_resolve_against_the_last_hop_or_the_base(serve, crawl, edges):
    routes = {
        "/": redirect("/docs/guide"),
        "/docs/guide": page("intro", "?page=2", "../based", "other"),
        "/docs/other": page("intro", "?page=2"),
        "/based": page("x", "#top", head='<base target=_top><base href="/deep/"><base href="/ignored/">'),
    }
    crawl(serve({**routes, "*": ""}))
    assert edges("web.links") == [
        ("/based", "/deep/"),
        ("/based", "/deep/x"),
        ("/docs/guide", "/based"),
        ("/docs/guide", "/docs/guide?page=2"),
        ("/docs/guide", "/docs/intro"),
        ("/docs/guide", "/docs/other"),
        ("/docs/other", "/docs/intro"),
        ("/docs/other", "/docs/other?page=2"),
    ]


def test_anchor_text(serve, crawl, sql):
    home = """<a href=1> two\n <b>wo</b>rds<script>x</script></a><a href=2><img alt="A logo"></a>
        <a href=3 title=Next></a><a href=4><div>Title</div><div>Price</div></a>
        <map><area href=5 alt=North></map><a href=6></a>"""
    crawl(serve({"/": home}), max_depth=0)
    anchors = [anchor for (anchor,) in sql("SELECT anchor FROM web.links ORDER BY target")]
    assert anchors == ["two words", "A logo", "Next", "Title Price", "North", ""]


def test_frames_refresh_and_canonical(serve, crawl, pages, edges):
    routes = {
        "/": '<frameset><frame src="/left"><frame src="/right"></frameset>',
        "/left": '<iframe src="/inner"></iframe><link rel="Canonical" href="/proper"><a href=/moved>x</a>',
        "/right": page(head='<noscript><meta http-equiv=refresh content="0; url=/plain"></noscript>'),
        "/inner": page(head='<meta http-equiv=refresh content="600; url=/later">'),
        "/moved": page(head="""<meta http-equiv="Refresh" content="0;URL='/here'">"""),
        "/here": page(head='<meta http-equiv=refresh content="30">'),
    }
    site = serve({**routes, "*": page()})
    crawl(site)
    assert set(pages()) == {*routes, "/proper", "/plain", "/later"}
    assert {path: to for path, to in pages("redirect_to").items() if to} == {"/moved": site.url + "here"}
    assert pages("canonical")["/left"] == site.url + "proper" and ("/left", "/here") in edges()


def test_a_seed_that_redirects_takes_its_scope_along(serve, crawl, pages):
    new = serve({"/home": page("/a"), "/a": page("/b"), "/b": page()})
    old = serve({"/": redirect(new.url + "home", 301)})
    crawl(old, max_pages=3)
    crawl(old)
    assert pages("depth") == {"/": 0, "/home": 0, "/a": 1, "/b": 2}


def test_a_seed_that_redirects_to_https_and_www(con):
    routes = {"http://a.test/": redirect("https://a.test/"), "https://a.test/": redirect("https://www.a.test/")}
    network = StubNetwork({**routes, "*": page("/x", "http://other.test/")})
    assert dbmine_crawler.crawl(con, "a.test", delay=0, **network.arguments).pages == 4
    assert "https://www.a.test/x" in network.urls and not any("other" in url for url in network.urls)


def test_a_redirect_out_of_scope_or_into_a_forbidden_path_is_not_followed(serve, crawl, pages):
    other = serve({"*": page()})
    routes = {"/out": redirect(other.url), "/in": redirect("/private"), "/skip": redirect("/excluded")}
    site = serve({"/": page(*routes), **routes, "/robots.txt": text("User-agent: *\nDisallow: /private"), "*": page()})
    for _ in range(2):
        crawl(site, exclude="excluded")
    assert other.requests == [] and set(site.page_hits) == {"/", *routes}
    assert pages("redirect_to")["/out"] == other.url


def test_broken_redirects_are_rows(serve, crawl, pages):
    routes = {
        "/one": redirect("/two"),
        "/two": redirect("/one"),
        "/self": redirect("/self"),
        "/bad": redirect("http://[oops"),
        "/file": redirect("file:///etc/passwd"),
        "/bare": Answer(status=302),
        "/latin": redirect("/caf\xe9"),
    }
    endless = {f"/r{hop}": redirect(f"/r{hop + 1}") for hop in range(40)}
    site = serve({"/": page(*routes, "/r0"), **routes, **endless, "/caf%C3%A9": page()})
    for _ in range(2):
        crawl(site)
    invalid = "the redirect's Location is not a valid http or https URL"
    assert {path: error for path, error in pages("error").items() if error} == {
        **dict.fromkeys(["/one", "/two", "/self"], "redirect loop"),
        **dict.fromkeys(["/bad", "/file"], invalid),
        "/bare": "HTTP 302 Found",
        "/r20": "more than 20 redirects in a row",
    }
    assert set(site.page_hits.values()) == {1} and "/r21" not in site.hits


def test_cookies_also_through_a_redirect_and_back(serve, crawl, pages):
    def gated(request):
        return page("/a") if request.headers["Cookie"] == "mine=1; pass=yes" else redirect("/gate")

    site = serve({"/": gated, "/a": gated, "/gate": redirect("/", **{"Set-Cookie": "pass=yes; Path=/"})})
    assert crawl(site, headers={"Cookie": "mine=1"})[:4] == (3, 2, 0, 0)
    assert pages() == {"/": 200, "/gate": 302, "/a": 200}


def test_a_cookie_that_is_not_ascii_goes_back_as_it_came(serve, crawl):
    sent = "name=Zoë".encode().decode("latin-1")
    site = serve({"/": Answer(page("/a"), headers={"Set-Cookie": sent}), "/a": page()})
    assert crawl(site).errors == 0
    assert [each.headers["Cookie"] for each in site.requests if each.path == "/a"] == [sent]


@pytest.mark.parametrize(
    ("scope", "reached"),
    [("path", 1), ("host", 3), ("domain", 4), ("any", 5)],
)
@pytest.mark.parametrize("seed", ["/docs/", "/docs", "/docs/index.html"])
def test_scopes(con, scope, reached, seed):
    links = [
        "https://www.shop.co.uk/docs/a",
        "http://www.shop.co.uk/docsy",
        "http://www.shop.co.uk/",
        "http://blog.shop.co.uk/docs/",
        "http://other.co.uk/docs/",
    ]
    network = StubNetwork({"*": page(*links)})
    dbmine_crawler.crawl(con, f"http://www.shop.co.uk{seed}", scope=scope, delay=0, **network.arguments)
    assert [link for link in links if link in network.urls] == links[:reached]


def test_include_exclude_and_depth_can_be_widened_later(serve, crawl):
    site = serve({"/": page("/book/1", "/book/1.pdf", "/about"), "/book/1": page("/book/2"), "*": page()})
    assert crawl(site, include="/book/", exclude=[r"\.pdf$", "nothing"], max_depth=1).pending == 0
    assert set(site.page_hits) == {"/", "/book/1"}
    assert crawl(site).pages == 5 and set(site.page_hits.values()) == {1}


def test_the_note_says_when_max_depth_left_pages(serve, crawl):
    site = serve({f"/{step}": page("/0", f"/{min(step + 1, 4)}") for step in range(5)})
    for _ in range(2):
        assert "max_depth" in crawl(site.url + "0", max_depth=3).note
    assert crawl(site.url + "0", max_depth=4).note is None


def test_seed_table(serve, con, sql, crawl, pages, tmp_path):
    site = serve({"*": page("/more")})
    sql("CREATE TEMP TABLE todo AS FROM (VALUES (?), (?), (NULL), (' ')) t(URL)", f" {site.url}a ", f"{site.url}a#b")
    crawl(seed_table="todo", max_depth=0)
    (tmp_path / "seeds.csv").write_text(f"url\n{site.url}b\n")
    dbmine_crawler.crawl(con, seed_table=str(tmp_path / "seeds.csv"), max_depth=0)
    assert pages("depth") == {"/a": 0, "/b": 0}
    with pytest.raises(duckdb.Error, match=r"crawl: .*url"):
        crawl(seed_table="(SELECT 1 AS address)")


def test_a_seed_without_a_scheme(serve, crawl):
    assert crawl(f"localhost:{serve({'/a': page()}).port}/a")[:3] == (1, 0, 0)


@pytest.mark.parametrize(
    ("typed", "headers", "url"),
    [
        ("Example.test", False, "http://example.test/"),
        ("example.test/a?b=http://c/", False, "http://example.test/a?b=http://c/"),
        ("//example.test:443", False, "https://example.test/"),
        ("example.test", True, "https://example.test/"),
        ("//me:secret@example.test", False, "https://example.test/"),
        ("127.0.0.1:8000", True, "http://127.0.0.1:8000/"),
        ("[::1]:8000", False, "http://[::1]:8000/"),
        ("HTTP://b\u00fccher.test", True, "http://xn--bcher-kva.test/"),
    ],
)
def test_typed_urls(typed, headers, url):
    assert read_typed(typed, "seeds", headers)[0] == url


def test_proxies_from_the_environment(serve, crawl, monkeypatch, sql):
    behind, direct = serve({}), serve({"/": page()})
    proxy = serve({behind.url: page(title="Through the proxy")})
    monkeypatch.setenv("http_proxy", f"http://me:hush@127.0.0.1:{proxy.port}")
    monkeypatch.setenv("https_proxy", f"http://me:hush@127.0.0.1:{proxy.port}")
    monkeypatch.setenv("no_proxy", f"127.0.0.1:{direct.port}")
    summary = crawl([behind.url, direct.url, behind.url.replace("http", "https")])
    assert sql("SELECT title FROM web.pages ORDER BY ALL") == [("A page",), ("Through the proxy",), (None,)]
    assert behind.requests == [] and "the proxy answered HTTP 404" in summary.note
    login = "Basic " + base64.b64encode(b"me:hush").decode()
    assert {request.headers["Proxy-Authorization"] for request in proxy.requests} == {login}
    monkeypatch.setenv("http_proxy", "socks5://127.0.0.1:1")
    with pytest.raises(duckdb.Error, match="proxy for http is not an http or https URL"):
        crawl(behind, schema="other")


def tree(request):
    number = int(request.path.strip("/") or 0)
    return page(*(f"/{child}" for child in range(number * 7 + 1, number * 7 + 8) if child < 400), "/")


@pytest.mark.parametrize("limit", [1, 5, 50])
def test_max_pages_is_exact(serve, crawl, limit):
    sites = [serve({"*": tree}) for _ in range(3)]
    summary = crawl([site.url for site in sites], max_pages=limit)
    assert summary.pages == sum(sum(site.page_hits.values()) for site in sites) == limit
    assert summary.pending > 0 and "max_pages" in summary.note


def test_full_queues_are_refilled_from_the_tables(serve, crawl, pages, monkeypatch):
    site = serve({"*": tree})
    crawl(site, max_pages=300)
    expected = pages("depth")
    monkeypatch.setattr(limits, "QUEUED_A_HOST", 400)
    assert crawl(site)[:4] == (400, 799, 0, 0)
    assert expected.items() <= pages("depth").items()
    monkeypatch.setattr(limits, "QUEUED_A_HOST", 30)
    assert crawl(site, schema="small")[:4] == (400, 799, 0, 0)
    assert set(site.page_hits.values()) == {2}


def test_depth_is_the_shortest_way_also_through_a_slow_host(serve, crawl, pages):
    quick = serve({f"/{step}": page(f"/{step + 1}") for step in range(9)})
    slow = serve({"/": slowly(page(quick.url + "3"), 0.7)})
    crawl([quick.url + "0", slow.url], max_depth=4)
    assert pages("depth") == {"/": 0, "/0": 0, "/1": 1, "/2": 2, "/3": 1, "/4": 2, "/5": 3, "/6": 4}


def versioned(body, etag=None, modified=None):
    def answer(request):
        same = request.headers["If-None-Match"] == etag if etag else request.headers["If-Modified-Since"] == modified
        return (
            Answer(status=304)
            if same
            else Answer(body, headers={"ETag": etag} if etag else {"Last-Modified": modified})
        )

    return answer


def test_refresh(serve, crawl, pages, edges):
    routes = {
        "/": versioned(page("/dated", "/changed", "/gone", "/down"), etag='"1"'),
        "/dated": versioned(page("/"), modified="Mon, 01 Jan 2024 00:00:00 GMT"),
        "/changed": versioned(page("/dated"), etag='"1"'),
        "/gone": in_turn(page("/"), Answer(status=410)),
        "/down": in_turn(page("/"), Answer(status=503)),
    }
    site = serve(routes)
    crawl(site)
    before = pages("fetched_at")
    routes["/"] = lambda request: Answer(status=304 if request.headers["If-None-Match"] == '"1"' else 400)
    routes["/dated"] = lambda request: Answer(status=304 if "2024" in request.headers["If-Modified-Since"] else 400)
    routes |= {"/changed": versioned(page("/new", title="New"), etag='"2"'), "/new": page()}
    assert crawl(site, refresh=True).note == "1 page had gone. 1 page could not be refreshed and stayed unchanged"
    assert pages("(status, title)") == {
        **dict.fromkeys(["/", "/dated", "/down", "/new"], (200, "A page")),
        "/changed": (200, "New"),
        "/gone": (410, None),
    }
    assert [edge for edge in edges("web.links") if edge[0] != "/"] == [
        ("/changed", "/new"),
        ("/dated", "/"),
        ("/down", "/"),
    ]
    assert [path for path, time in before.items() if pages("fetched_at")[path] == time] == ["/down"]
    crawl(site, refresh=True, max_pages=1)
    assert site.hits["/"] == 3 and site.hits["/new"] == 2


def test_an_interrupted_refresh_goes_on_where_it_was(serve, con, crawl):
    site = serve({"/": versioned(page("/a"), etag='"1"'), "/a": page()})
    crawl(site)
    site.routes["/a"] = slowly(page(), 30)

    def stop_at_the_second_page(done, total):
        if site.hits["/a"] == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dbmine_crawler.crawl(con, site.url, refresh=True, progress=stop_at_the_second_page)
    site.routes["/a"] = page()
    crawl(site, refresh=True)
    assert site.page_hits == {"/": 2, "/a": 3}
