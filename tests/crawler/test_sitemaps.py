import gzip

import pytest

from dbmine_crawler import limits
from tests.crawler.sites import Answer, in_turn, page, redirect, text


def xml(root, urls):
    entries = "".join(f"<url><loc>\n {url} </loc><image:loc>/picture</image:loc></url>" for url in urls)
    return Answer(f'<?xml version="1.0"?><{root} xmlns="x">{entries}</{root}>'.encode(), type="application/xml")


def urlset(*urls):
    return xml("urlset", urls)


def index(*urls):
    return xml("sitemapindex", urls)


def packed(body, **more):
    return Answer(gzip.compress(body), type="application/gzip", **more)


def test_every_kind_of_sitemap(serve, crawl, pages):
    site, elsewhere = serve({"/": page(), "*": page()}), serve({})
    site.routes |= {
        "/robots.txt": text(f"Sitemap: /index\nUser-agent: *\nDisallow: /no\nSitemap: {elsewhere.url}map"),
        "/index": index("/index", "/gz", "/twice", "/encoded", "/text", "/moved", "/prefixed", "/no.xml"),
        "/gz": packed(urlset("/a?x=1&amp;y=2", "<![CDATA[/b?x=1&amp;y]]>", "/no", "http://[", elsewhere.url).body),
        "/twice": packed(gzip.compress(urlset("/c?x=1&copy=2").body)),
        "/encoded": packed(gzip.compress(urlset("/d").body), headers={"Content-Encoding": "gzip"}),
        "/text": text(f"{site.url}e\r\n\r\n{site.url}f\r\n".encode("utf-16")),
        "/moved": redirect("/new"),
        "/new": urlset("/g"),
        "/prefixed": text("<s:urlset xmlns:s='x'><s:url><s:loc>/h</s:loc></s:url></s:urlset>"),
    }
    elsewhere.routes["/map"] = urlset(site.url + "i")
    crawl(site)
    listed = ["/a?x=1&y=2", "/b?x=1&amp;y", "/c?x=1&copy=2", "/d", "/e", "/f", "/g", "/h", "/i"]
    assert pages("depth") == {"/": 0, **dict.fromkeys(listed, 1)}
    assert set(site.hits.values()) == {1} and "/no.xml" not in site.hits and elsewhere.page_hits == {"/map": 1}


@pytest.mark.parametrize(
    ("sitemap", "problem"),
    [
        (Answer(gzip.compress(urlset("/a").body)[:-12]), "the compressed body is cut short"),
        (Answer(b"\x1f\x8b\x08 not gzip at all"), "the compressed body is damaged"),
        (lambda request: packed(bytes(limits.SITEMAP_BYTES + 1)), "the body is larger than 67,108,864 bytes"),
        (lambda request: text("http://127.0.0.1/\n" * 250_001), "it lists more than 250,000 URLs"),
        (text("\0\1\2"), "not a sitemap"),
        (redirect("/bad"), "its redirects lead nowhere"),
    ],
)
def test_a_damaged_sitemap_is_noted(serve, crawl, sitemap, problem):
    site = serve({"/sitemap.xml": index("/bad", "/good"), "/bad": sitemap, "/good": urlset("/b"), "*": page()})
    summary = crawl(site)
    assert summary.pages == 2 and summary.note == f"the sitemap {site.url}bad cannot be read: {problem}"


def test_indexes_that_never_end(serve, crawl):
    site = serve({"/": page(), "/sitemap.xml": index("/m"), "*": lambda request: index(request.path + "m")})
    assert "nested over 5 deep" in crawl(site).note and len(site.page_hits) == 6


def test_a_sitemap_crawl_resumes(serve, crawl):
    maps = {f"/map{part}": urlset(*(f"/{part}-{number}" for number in range(10))) for part in range(8)}
    site = serve({"/sitemap.xml": index(*maps), **maps, "*": page()})
    assert crawl(site, max_pages=5, connections=1).pages == 5
    assert "/map7" not in site.hits
    assert crawl(site, max_pages=30).pages == 30
    assert crawl(site)[:4] == (81, 0, 0, 0)
    assert set(site.page_hits.values()) == {1} and site.hits["/sitemap.xml"] == 1


def test_a_failed_sitemap_is_read_by_a_later_call_and_all_by_a_refresh(serve, crawl):
    down = Answer(status=500)
    site = serve({"/sitemap.xml": in_turn(down, down, down, urlset("/a"), urlset("/b")), "*": page()})
    assert [crawl(site).pages, crawl(site).pages, crawl(site, refresh=True).pages] == [1, 2, 3]


def test_choosing_sitemaps(serve, crawl, pages):
    site = serve({"/sitemap.xml": urlset("/a"), "/mine": urlset("/b"), "*": page()})
    assert crawl(site, sitemaps=False).pages == 1 and "/sitemap.xml" not in site.hits
    crawl(site, sitemaps=[site.url + "mine"])
    assert set(pages()) == {"/", "/b"}
    assert crawl(site).pages == 3


def test_a_sitemap_as_the_seed(serve, crawl, pages):
    site = serve({"/maps/books.xml": urlset("/a", "/b"), "*": page()})
    crawl(site.url + "maps/books.xml", max_pages=2)
    crawl(site.url + "maps/books.xml")
    assert pages("depth") == {"/maps/books.xml": 0, "/a": 1, "/b": 1}
