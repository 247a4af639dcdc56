import gzip
import shutil
import subprocess

import duckdb
import pytest
from warcio.archiveiterator import ArchiveIterator

from tests.crawler.sites import Answer, page, redirect, text

CHUNKED = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
ROUTES = {
    "/": page("/old", "/latin", "/chunked", "/notes", "/missing"),
    "/old": redirect("/new"),
    "/new": page("/deep"),
    "/deep": page("/"),
    "/latin": Answer("<title>Caf\u00e9</title>".encode("latin-1"), type="text/html; charset=latin-1"),
    "/chunked": Answer(raw=CHUNKED + b"7\r\n<title>\r\n6\r\nPieces\r\n0\r\n\r\n"),
    "/notes": text("plain"),
    "/robots.txt": text(""),
}
PAGES = "SELECT url, status, content_type, depth, title, text, html, redirect_to, error FROM {}.pages ORDER BY url"


def records(path):
    with open(path, "rb") as file:
        iterator = ArchiveIterator(file, check_digests="raise")
        return [(each.rec_type, each.rec_headers["WARC-Target-URI"], each.content_stream().read()) for each in iterator]


def assert_same_crawl(sql):
    assert sql(PAGES.format("archive")) == sql(PAGES.format("web"))
    for relation in "links", "graph":
        assert sql(f"FROM archive.{relation} ORDER BY ALL") == sql(f"FROM web.{relation} ORDER BY ALL") != []


@pytest.mark.parametrize("name", ["site.warc", "it's.warc.gz"])
def test_a_written_file_gives_the_same_crawl(serve, crawl, sql, tmp_path, name):
    packed = Answer(gzip.compress(page("/").encode()), headers={"Content-Encoding": "gzip"})
    site, path = serve({**ROUTES, "/deep": packed}), tmp_path / name
    crawl(site, warc=str(path), max_pages=3, sitemaps=False)
    crawl(site, warc=str(path), sitemaps=False)
    written = records(path)
    assert [kind for kind, _, _ in written] == ["warcinfo"] + ["response"] * 10
    assert ("response", site.url + "chunked", b"<title>Pieces") in written
    for _ in range(2):
        assert sql("CALL import_warc(?, schema := 'archive')", str(path))[0][:4] == (8, 7, 1, 0)
    assert_same_crawl(sql)


@pytest.mark.skipif(not shutil.which("wget"), reason="needs wget")
@pytest.mark.parametrize("options", [[], ["--no-warc-compression"]])
def test_imports_what_wget_wrote(serve, crawl, sql, tmp_path, options):
    site = serve(ROUTES)
    subprocess.run(
        ["wget", "--no-config", "-q", "-r", "--warc-file=site", *options, site.url], cwd=tmp_path, check=False
    )
    sql("CALL import_warc(?, 'archive')", f"{tmp_path}/site.warc*")
    crawl(site)
    assert_same_crawl(sql)
    site.requests.clear()
    assert crawl(site, schema="archive", sitemaps=False).pages == 8 and site.requests == []


def test_a_body_that_was_not_read_whole_is_not_imported_as_if_it_were(serve, crawl, sql, tmp_path):
    crawl(serve({"/": "<p>" + "x" * 5000}), warc=str(tmp_path / "a.warc"), max_bytes=2000, sitemaps=False)
    sql("CALL import_warc(?, 'archive')", str(tmp_path / "a.warc"))
    assert sql("SELECT html, error FROM archive.pages") == [(None, "the body was cut short")]


def test_an_older_capture_does_not_replace_a_page(serve, crawl, sql, tmp_path):
    site = serve({"/": page(title="Old")})
    crawl(site, warc=str(tmp_path / "a.warc"), sitemaps=False)
    site.routes["/"] = page(title="New")
    crawl(site, refresh=True, sitemaps=False)
    sql("CALL import_warc(?)", str(tmp_path / "a.warc"))
    assert sql("SELECT title FROM web.pages") == [("New",)]


@pytest.mark.parametrize("name", ["site.warc", "site.warc.gz"])
@pytest.mark.parametrize("kept", [1, 60, -40])
def test_a_torn_record(serve, crawl, sql, tmp_path, name, kept):
    site, path, other = serve(ROUTES), tmp_path / name, tmp_path / f"other-{name}"
    crawl(site, warc=str(path), max_pages=1)
    crawl(site.url + "deep", warc=str(other), max_pages=1, sitemaps=False, schema="other")
    path.write_bytes(path.read_bytes() + other.read_bytes()[:kept])
    with pytest.raises(duckdb.Error, match=r"import_warc: .* is damaged or cut short after \d records"):
        sql("CALL import_warc(?, 'archive')", str(path))
    assert sql("SELECT url FROM archive.pages") == [(site.url,)]
    crawl(site, warc=str(path))
    assert {url for _, url, _ in records(path)} >= {site.origin + each for each in ROUTES}


def test_files_that_are_no_warc(serve, crawl, sql, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("my notes")
    with pytest.raises(duckdb.Error, match="exists and is not a plain WARC file"):
        crawl(serve(ROUTES), warc=str(path))
    assert path.read_text() == "my notes"
    with pytest.raises(duckdb.Error, match="cannot write the warc file"):
        crawl(serve(ROUTES), warc=str(tmp_path / "no" / "a.warc"))
    with pytest.raises(duckdb.Error, match=r"import_warc: .* is not a WARC file"):
        sql("CALL import_warc(?)", str(path))
    with pytest.raises(duckdb.Error, match="matches no file"):
        sql("CALL import_warc(?)", str(tmp_path / "absent.warc"))


def test_duckdb_settings_on_files_hold(serve, crawl, sql, tmp_path):
    (tmp_path / "open").mkdir()
    for folder in tmp_path, tmp_path / "open":
        crawl(serve({"/": page()}), warc=str(folder / "a.warc"), sitemaps=False)
    sql(f"SET allowed_directories = ['{tmp_path}/open']; SET enable_external_access = false")
    assert sql("CALL import_warc(?, 'archive')", f"{tmp_path}/open/a.warc")[0][0] == 1
    (tmp_path / "open" / "link.warc").symlink_to(tmp_path / "a.warc")
    for path in "a.warc", "open/../a.warc", "open/link.warc", "open/l*":
        with pytest.raises(duckdb.Error, match="import_warc: Permission Error"):
            sql("CALL import_warc(?, 'archive')", f"{tmp_path}/{path}")
