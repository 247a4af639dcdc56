"""What a page and its headers say about the page itself."""

import re

import can_ada
from selectolax.lexbor import LexborNode

from dbmine_crawler import charsets, markup
from dbmine_crawler.urls import resolve

ROBOTS_TOKEN = "dbmine"
HEAD_TAGS = markup.tag_ids("title meta base link")

_REFRESH = re.compile(
    r"""\s*([\d.]+)\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""", re.IGNORECASE | re.DOTALL
)
_REDIRECT_SECONDS = 5  # a slower refresh is a link: the page is there to be read
_DIRECTIVES_WITH_VALUES = ("unavailable_after", "max-snippet", "max-image-preview", "max-video-preview")


class Head:
    def __init__(self, nodes: list[LexborNode], url: str, headers: dict[str, str]) -> None:
        self.title: str | None = None
        self.charset: str | None = None
        self.canonical: str | None = None
        self.redirect_to: str | None = None
        self.refresh_link: str | None = None
        self._url = url
        self._directives = set(_header_directives(headers.get("x-robots-tag", "")))
        self._refresh, self._refresh_is_optional = headers.get("refresh"), False
        self._base: str | None = None
        self._canonical: str | None = None
        for node in nodes:
            self._read(node)
        self.base = can_ada.parse(resolve(can_ada.parse(url), self._base) or url if self._base else url)
        self.canonical = resolve(self.base, self._canonical) if self._canonical else None
        self.noindex = not self._directives.isdisjoint(("noindex", "none"))
        self.nofollow = not self._directives.isdisjoint(("nofollow", "none"))
        self.robots = ", ".join(["noindex"] * self.noindex + ["nofollow"] * self.nofollow) or None
        self._follow_refresh()

    def _read(self, node: LexborNode) -> None:
        tag, values = node.tag, node.attributes
        if tag == "meta":
            content = values.get("content") or ""
            if self.charset is None and ("charset" in values or "http-equiv" in values):
                self.charset = charsets.label_in(f"charset={values['charset']}" if "charset" in values else content)
            if (values.get("name") or "").strip().lower() in ("robots", ROBOTS_TOKEN):
                self._directives.update(_words(content))
            elif self._refresh is None and (values.get("http-equiv") or "").lower() == "refresh":
                self._refresh, self._refresh_is_optional = content, markup.is_inside(node, "noscript")
        elif tag == "title":
            if self.title is None and not markup.is_inside(node, "svg"):
                self.title = markup.one_line(node.text())
        elif tag == "base":
            self._base = self._base or values.get("href")
        elif "canonical" in (values.get("rel") or "").lower().split():
            self._canonical = self._canonical or values.get("href")

    def _follow_refresh(self) -> None:
        match = _REFRESH.match(self._refresh or "")
        target = resolve(self.base, match[2] or match[3] or match[4] or self._url) if match else None
        if match and target != self._url:
            soon = int(match[1].partition(".")[0][:9] or 0) <= _REDIRECT_SECONDS
            if soon and not self._refresh_is_optional:
                self.redirect_to = target
            else:
                self.refresh_link = target


def _header_directives(header: str) -> list[str]:
    """What X-Robots-Tag tells every robot, or this one. A robot's name holds for the rest of its line."""
    directives = []
    for line in header.lower().splitlines():
        robot = ROBOTS_TOKEN
        for part in line.split(","):
            name, colon, rest = part.partition(":")
            if colon and name.strip() in _DIRECTIVES_WITH_VALUES:
                continue
            if colon and re.fullmatch(r"[a-z_*-]+", name.strip()):
                robot, part = name.strip(), rest
            if robot in (ROBOTS_TOKEN, "*"):
                directives += part.split()
    return directives


def _words(text: str) -> list[str]:
    """The bare words of a list. In `max-image-preview: none` there is none."""
    return [word for part in text.lower().split(",") if ":" not in part for word in part.split()]
