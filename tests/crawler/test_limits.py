"""Bodies and pages that are damaged, endless or too large."""

import gzip
import itertools
import ssl
import time
import zlib

import pytest
import trustme

from dbmine_crawler import limits
from tests.crawler.sites import Answer, page

BODY = page("/next", title="Whole").encode()
CHUNKED = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n"


def encoded(body, coding="gzip"):
    return Answer(body, headers={"Content-Encoding": coding})


def drip(request):
    return Answer(time.sleep(0.02) or b"<p>more" for _ in itertools.count())


def endless(start, kind):
    return lambda request: Answer(itertools.chain([start], itertools.repeat(bytes(65536))), type=kind)


@pytest.fixture
def outcomes(serve, crawl, pages):
    """Crawl a page for each route, and give an expression's value for each."""

    def run(routes, value, **options):
        run.site = serve({"/": page(*routes), **routes})
        crawl(run.site, max_depth=1, **options)
        return {path: outcome for path, outcome in pages(value).items() if path != "/"}

    return run


def test_compressed_bodies(outcomes):
    routes = {
        "/gzip": encoded(gzip.compress(BODY)),
        "/members": encoded(gzip.compress(BODY[:30]) + gzip.compress(BODY[30:])),
        "/padded": encoded(gzip.compress(BODY) + b"\0\0"),
        "/twice": encoded(gzip.compress(gzip.compress(BODY)), "gzip, GZIP"),
        "/zlib": encoded(zlib.compress(BODY), "deflate"),
        "/deflate": encoded(zlib.compress(BODY, wbits=-15), "deflate"),
        "/mistake": encoded(BODY, "utf-8"),
        "/chunked": Answer(
            raw=b"HTTP/1.1 200 Tr\xe8s bien\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n"
            % (len(BODY), BODY)
        ),
    }
    assert outcomes(routes, "html") == dict.fromkeys(routes, BODY.decode())


def test_a_page_past_a_limit_is_an_error_and_is_not_stored(outcomes, sql):
    too_large = "the body is larger than 2,000,000 bytes"
    cases = {
        "/cut": (encoded(gzip.compress(BODY)[:-9]), "the compressed body is cut short"),
        "/damaged": (encoded(b"\x1f\x8b" + BODY), "the compressed body is damaged"),
        "/brotli": (encoded(BODY, "br"), "the body is compressed with br, which was not asked for"),
        "/short": (Answer(BODY, headers={"Content-Length": 999, "Connection": "close"}), "the body was cut short"),
        "/chunks": (Answer(raw=CHUNKED + b"3\r\n<p>\r\n"), "the body was cut short"),
        "/part": (Answer(BODY, status=206), "HTTP 206 Partial Content"),
        "/bomb": (encoded(gzip.compress(BODY + b" " * 5_000_000) * 200), too_large),
        "/large": (Answer(BODY + b" " * 2_000_000), too_large),
        "/endless": (endless(BODY, "text/html"), too_large),
        "/links": (Answer("<a href=/a></a>" * 100_001), "the page has more than 100,000 links"),
        "/nested": (Answer("<div>" * 300_000), "elements are nested more than 10,000 deep"),
        "/balanced": (Answer("<ul><li>" * 50_000 + "</li></ul>" * 50_000), "elements are nested more than 10,000 deep"),
        "/header": (Answer(BODY, headers={"Padding": "x" * 100_000}), "the answer is not valid HTTP"),
        "/" + "x" * 8000: (Answer(BODY), "the URL is longer than 8,000 characters"),
    }
    found = outcomes({path: answer for path, (answer, _) in cases.items()}, "(error, html, text)", max_bytes=2_000_000)
    assert found == {path: (error, None, None) for path, (_, error) in cases.items()}
    assert sql("SELECT count(DISTINCT source) FROM web.links") == [(1,)]


def test_large_real_pages_are_within_the_limits(outcomes):
    routes = {
        "/unclosed": Answer("<table>" + "<tr><td><font>1<br><td>2" * 20_000),
        "/deep": Answer("<div>" * 3000 + "text"),
        "/cookie": Answer(BODY, headers={"Content-Security-Policy": "x" * 30_000}),
        "/" + "x" * 4000: Answer(BODY),
    }
    assert outcomes(routes, "error") == dict.fromkeys(routes)


def test_a_dripping_body_times_out(outcomes):
    assert outcomes({"/drip": drip}, "(error, html)", timeout=0.4) == {"/drip": ("timed out after 0.4 seconds", None)}


def test_a_page_that_hangs_the_parser_costs_only_itself(outcomes, monkeypatch):
    monkeypatch.setattr(limits, "PARSE_SECONDS", 1.0)
    routes = {"/a-slow": Answer("<div></x>" * 1_000_000), **{f"/b{number}": Answer(BODY) for number in range(20)}}
    assert outcomes(routes, "error") == {**dict.fromkeys(routes), "/a-slow": "parsing took more than 1 seconds"}


def test_other_media_are_neither_downloaded_nor_parsed(outcomes):
    routes = {
        "/video": endless(b"", "video/mp4"),
        "/pdf": endless(b"%PDF-1.7 <a href=/x>", "application/pdf"),
        "/mislabelled": endless(b"%PDF-1.7 <a href=/x>", "text/html"),
        "/unlabelled": endless(b"\x00\x01\x02", None),
        "/text": Answer(BODY, type="Text/Plain; charset=utf-8"),
    }
    kinds = ["video/mp4", "application/pdf", "application/pdf", "application/octet-stream", "text/plain"]
    found = outcomes(routes, "(status, content_type, html, error)", max_bytes=10**10)
    assert found == {path: (200, kind, None, None) for path, kind in zip(routes, kinds, strict=True)}
    assert outcomes.site.bytes_sent < 50_000_000  # what the sockets' buffers take


def test_charsets(outcomes):
    html = "<title>Caf\u00e9 \u20ac</title>"
    routes = {
        "/header": Answer(html.encode("cp1252"), type="text/html; charset=ISO-8859-1"),
        "/meta": Answer(f"<meta charset=iso-8859-15>{html}".encode("iso-8859-15")),
        "/utf-16": Answer(html.encode("utf-16"), type="text/html; charset=utf-8"),
        "/bom": Answer(html.encode("utf-8-sig")),
        "/undeclared": Answer(html.encode(), type=None),
        "/unknown": Answer(html.encode(), type="text/html; charset=klingon"),
        "/invalid": Answer(html.encode() + b"\xff\0\xed\xa0\x80"),
        "/late-meta": Answer(f"<style>{' ' * 9000}</style><meta charset=windows-1250>{html}".encode("cp1250")),
        "/http-equiv": Answer(f'<meta http-equiv=Content-Type content="a; charset=latin1">{html}'.encode("cp1252")),
        "/xml": Answer(f'<?xml version="1.0" encoding="windows-1252"?>{html}'.encode("cp1252")),
        "/says-utf-16": Answer(f"<meta charset=utf-16>{html}".encode()),
        "/header-wins": Answer(f"<meta charset=koi8-r>{html}".encode(), type="text/html; charset=utf-8"),
        "/mark-wins": Answer(f"<meta charset=koi8-r>{html}".encode("utf-8-sig")),
        "/ends-in-meta": Answer(html.encode() + b"<meta"),
    }
    assert outcomes(routes, "(title, contains(html, title), html[1])") == dict.fromkeys(
        routes, ("Caf\u00e9 \u20ac", True, "<")
    )


def test_a_label_that_only_browsers_know(outcomes):
    routes = {"/hebrew": Answer(b"<title>\xe0\xe1</title>", type="text/html; charset=iso-8859-8-i")}
    assert outcomes(routes, "title") == {"/hebrew": "\u05d0\u05d1"}


def test_xhtml_may_close_any_tag_in_itself(outcomes):
    source = '<html><head><script src="a.js"/></head><body><a id="top"/>one<br/>two</body></html>'
    routes = {"/xhtml": Answer(source.encode(), type="application/xhtml+xml")}
    assert outcomes(routes, "(text, html)") == {"/xhtml": ("one\ntwo", source)}


def test_a_refresh_for_browsers_without_scripts_is_no_redirect(outcomes):
    refresh = '<noscript><meta http-equiv=refresh content="0; url=/plain"></noscript>'
    routes = {"/head": Answer(f"<head>{refresh}</head>text".encode()), "/body": Answer(f"text{refresh}".encode())}
    assert outcomes(routes, "redirect_to") == dict.fromkeys(routes)


def test_a_query_is_sent_in_the_encoding_of_its_page(serve, crawl):
    site = serve({"/": Answer(page("/\u00e9?\u00e9").encode("latin-1"), type="text/html; charset=latin1")})
    crawl(site)
    assert "/%C3%A9?%E9" in site.hits


def test_https_needs_a_trusted_certificate(serve, crawl, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    site = serve({"/": page()}, tls=context)
    assert "the certificate is not trusted" in crawl(site).note and site.requests == []
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    assert crawl(site)[:3] == (1, 0, 0)
