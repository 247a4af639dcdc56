"""Endless parts of a site must not use up max_pages."""

import re

import pytest

from dbmine_crawler.traps import suspects
from tests.crawler.sites import page


def months(shape):
    def answer(request):
        year, month = map(int, re.findall(r"\d+", request.path))
        nearby = [year * 12 + month - 1 + step for step in (-120, -12, -1, 1, 12, 120)]
        return page(*(shape.format(each // 12, each % 12 + 1) for each in nearby))

    return shape.format(2024, 1), answer


TRAPS = {
    "calendar path": months("/events/{}/{:02}/"),
    "calendar query": months("/list?year={}&month={}"),
    "repeating segments": ("/x/", lambda request: page("a/", "b/")),
    "growing value": ("/s?q=a", lambda request: page(request.path + "a", request.path + "b")),
    "growing query": ("/s?a=1", lambda request: page(*(f"{request.path}&{name}=1" for name in "abc"))),
}


@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_leaves_the_budget_to_real_pages(serve, crawl, pages, name):
    entrance, trap = TRAPS[name]
    story = {f"/story{step}": page(f"/story{step + 1}") for step in range(30)}
    site = serve({"/": page(entrance, "/story0"), **story, "/story30": page(), "*": trap})
    summary = crawl(site, max_pages=300, max_depth=1000)
    assert "/story30" in pages() and summary.pages < 150
    assert summary.pending > 0 and "a tenth of max_pages" in summary.note
    assert crawl(site, max_pages=300, max_depth=1000)[:4] == summary[:4]


def test_archives_and_long_lists_are_no_traps(serve, crawl):
    years = {f"/{year}/": page(*(f"/{year}/{month:02}/" for month in range(1, 13))) for year in (2020, 2021)}
    days = {f"/{year}/{month:02}/": page("01/", "02/a-post") for year in (2020, 2021) for month in range(1, 13)}
    listing = {f"/list?page={number}": page(f"/list?page={number + 1}") for number in range(1, 60)}
    summary = crawl(
        serve({"/": page(*years, "/list?page=1"), **years, **days, **listing, "*": page()}), max_depth=99, max_pages=200
    )
    assert summary.pages == 1 + 2 + 24 + 48 + 60 and summary.note is None


@pytest.mark.parametrize(
    ("source", "target", "suspect"),
    [
        ("/cal?d=2024-01-31", "/cal?d=2024-02-01", True),
        ("/day/20240131.html", "/day/20240201.html", True),
        ("/calendar/17", "/calendar/18", True),
        ("/in?next=/a", "/in?next=%2Fin%3Fnext%3D%2Fa", True),
        ("/2024/01/a-post", "/2024/02/another", False),
        ("/list?start_date=20240101", "/list?start_date=20240102", True),
        ("/list?year=2024&page=1", "/list?year=2024&page=2", False),
        ("/v?candidate=1", "/v?candidate=2", False),
        ("/item/2024", "/item/2025", False),
        ("/item?id=1", "/item?id=10", False),
        ("/wiki?title=Cat", "/wiki?title=Category", True),
        ("/wiki?title=Cat", "/wiki?title=Elephant", False),
    ],
)
def test_suspect_links(source, target, suspect):
    assert bool(suspects(f"http://a.test{source}", [f"http://a.test{target}"])) == suspect
