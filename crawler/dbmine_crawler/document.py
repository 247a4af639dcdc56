"""What the crawler keeps of one HTML page. Runs in a parser process."""

import re
from typing import NamedTuple
from urllib.parse import quote

import can_ada
from selectolax.lexbor import LexborHTMLParser, LexborNode
from w3lib.encoding import html_to_unicode

from dbmine_crawler import bodies, limits, markup, traps
from dbmine_crawler.errors import PageError
from dbmine_crawler.urls import resolve

ROBOTS_TOKEN = "dbmine"

_NAVIGATION_NAMES = "nav navbar navigation menu main-menu header site-header footer site-footer breadcrumb breadcrumbs"
_NAVIGATION = ",".join(
    ["nav", "menu", "header", "footer"]
    + [f"[role={role}]" for role in ("navigation", "banner", "contentinfo", "menu", "menubar")]
    + [f":is(div,ul,ol):is({','.join(mark + name for name in _NAVIGATION_NAMES.split() for mark in '.#')})"]
)
_UNFOLLOWED = frozenset(["nofollow", "ugc", "sponsored"])
_REFRESH = re.compile(
    r"""\s*([\d.]+)\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""", re.IGNORECASE | re.DOTALL
)
_REDIRECT_SECONDS = 5  # a slower refresh is a link: the page is there to be read
_DIRECTIVES_WITH_VALUES = ("unavailable_after", "max-snippet", "max-image-preview", "max-video-preview")


class Links(NamedTuple):
    """A page's links, a column at a time."""

    target: list[str]
    anchor: list[str]
    nofollow: list[bool]
    navigation: list[bool]
    trap: list[bool]


class Document(NamedTuple):
    title: str | None
    text: bytes | None  # UTF-8, like `html`
    html: bytes | None  # None also where it equals the body, which the caller has
    robots: str | None
    canonical: str | None
    redirect_to: str | None
    links: Links


def read_document(url: str, raw: bytes, headers: dict[str, str], max_bytes: int) -> Document:
    body = bodies.decode(raw, headers.get("content-encoding", "").replace("\n", ","), max_bytes)
    encoding, source = html_to_unicode(headers.get("content-type", "").partition("\n")[0], body)
    html = source.encode(errors="replace")
    tree = markup.parse(html)
    head = _Head(tree, url, headers)
    anchors = tree.css("a[href],area[href],frame[src],iframe[src]")
    if len(anchors) > limits.LINKS_A_PAGE:
        raise PageError(f"the page has more than {limits.LINKS_A_PAGE:,} links")
    attributes = [anchor.attributes for anchor in anchors]
    navigation = _navigation_anchors(tree)
    links = Links([], [], [], [], [])
    markup.mark_blocks(tree)
    for anchor, values in zip(anchors, attributes, strict=True):
        href = values.get("href") or values.get("src") or ""
        if target := resolve(head.base, href if href.isascii() else _encode_query(href, encoding)):
            rel = values.get("rel")
            links.target.append(target)
            links.anchor.append(markup.one_line(anchor.text()) or _label(anchor, values))
            links.nofollow.append(head.nofollow or (rel is not None and not _UNFOLLOWED.isdisjoint(_words(rel))))
            links.navigation.append(anchor.mem_id in navigation)
    if head.refresh_link:
        links.target.append(head.refresh_link)
        links.anchor.append("")
        links.nofollow.append(head.nofollow)
        links.navigation.append(False)
    links.trap.extend(traps.suspects(url, links.target))
    if head.noindex:
        return Document(None, None, None, head.robots, head.canonical, head.redirect_to, links)
    text = markup.lines(tree.body).encode() if tree.body else b""
    return Document(
        head.title, text, None if html == raw else html, head.robots, head.canonical, head.redirect_to, links
    )


class _Head:
    """What a page and its headers say about the page itself."""

    def __init__(self, tree: LexborHTMLParser, url: str, headers: dict[str, str]) -> None:
        self.title: str | None = None
        self.canonical: str | None = None
        self.redirect_to: str | None = None
        self.refresh_link: str | None = None
        self._url = url
        self._directives = set(_header_directives(headers.get("x-robots-tag", "")))
        self._refresh, self._refresh_is_optional = headers.get("refresh"), False
        self._base: str | None = None
        self._canonical: str | None = None
        for node in tree.css("title,meta,base[href],link[rel~=canonical i]"):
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
            if (values.get("name") or "").strip().lower() in ("robots", ROBOTS_TOKEN):
                self._directives.update(_words(content))
            elif self._refresh is None and (values.get("http-equiv") or "").lower() == "refresh":
                self._refresh, self._refresh_is_optional = content, _is_inside(node, "noscript")
        elif tag == "title":
            if self.title is None and not _is_inside(node, "svg"):
                self.title = markup.one_line(node.text())
        elif tag == "base":
            self._base = self._base or values["href"]
        else:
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
    return re.sub(r"\S+\s*:\s*\S*", "", text.lower().replace(",", " , ")).split()


def _is_inside(node: LexborNode, tag: str) -> bool:
    ancestor = node.parent
    while ancestor is not None and ancestor.tag != tag:
        ancestor = ancestor.parent
    return ancestor is not None


def _navigation_anchors(tree: LexborHTMLParser) -> set[int]:
    """An article's own header and footer are content: on a blog's front page they hold the link to the post."""
    menus = [menu for menu in tree.css(_NAVIGATION) if menu.tag == "nav" or not _is_inside(menu, "article")]
    return {anchor.mem_id for menu in menus for anchor in menu.css("a,area")}


def _label(anchor: LexborNode, values: dict[str, str | None]) -> str:
    """What stands for the text of a link that has none."""
    image = anchor.css_first("img[alt]") if anchor.first_child else None
    label = (image.attributes if image else values).get("alt") or values.get("aria-label") or values.get("title")
    return markup.one_line(label or "")


def _encode_query(href: str, encoding: str) -> str:
    """Browsers send a query in the page's own encoding."""
    path, mark, query = href.partition("?")
    if encoding.startswith("utf"):
        return href
    return path + mark + re.sub(r"[^\0-~]+", lambda run: quote(run[0], "", encoding, "xmlcharrefreplace"), query)
