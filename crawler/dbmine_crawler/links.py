"""A page's links."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

import can_ada
from selectolax.lexbor import LexborNode

from dbmine_crawler import limits, markup, traps
from dbmine_crawler.errors import PageError
from dbmine_crawler.head import Head
from dbmine_crawler.urls import resolve

LINK_TAGS = markup.tag_ids("a area frame iframe")

_FRAMES = markup.tag_ids("frame iframe")
_MENUS = markup.tag_ids("nav menu header footer")
_CONTAINERS = _MENUS | markup.tag_ids("div ul ol aside section table")
_MENU_ROLES = frozenset(["navigation", "banner", "contentinfo", "menu", "menubar"])
_MENU_NAME = re.compile(
    r"(?:^|\s)(?:(?:site|main|top|primary)[-_]?)?(?:nav|navbar|navigation|menu|header|footer|breadcrumbs?)(?:$|\s)",
    re.IGNORECASE,
)
_UNFOLLOWED = re.compile(r"\b(?:nofollow|ugc|sponsored)\b", re.IGNORECASE)
_SAME_IN_A_FOLDER = re.compile(r"https?://|(?!https?:)[\w./]", re.IGNORECASE | re.ASCII)
_REMEMBERED = 20_000
_DIGITS = bytes.maketrans(bytes(range(8)), b"01234567")


NOFOLLOW, NAVIGATION, TRAP = 1, 2, 4


class Links(NamedTuple):
    """Three texts rather than thousands of objects, which makes them cheap to pass on and lets DuckDB split them."""

    targets: str = ""  # a line for each link
    anchors: str = ""  # likewise
    flags: str = ""  # a digit for each link: the sum of NOFOLLOW, NAVIGATION and TRAP


def read_links(nodes: list[LexborNode], url: str, head: Head, encoding: str) -> Links:
    anchors = [node for node in nodes if node.tag_id in LINK_TAGS]
    in_menus = {
        node.mem_id
        for container in nodes
        if container.tag_id in _CONTAINERS and _is_menu(container)
        for node in container.traverse()
    }
    targets, texts, flags = [], [], []
    known, here = _targets_from((head.base + ".").href), resolve(head.base, "")
    page_flag = NOFOLLOW * head.nofollow
    for anchor in anchors:
        values = anchor.attributes
        name = "src" if anchor.tag_id in _FRAMES else "href"
        if name not in values:
            continue
        href = (values[name] or "").partition("#")[0]
        if target := (known.get(href) or _resolve(head.base, href, encoding, known)) if href else here:
            targets.append(target)
            texts.append(" ".join(anchor.text_lexbor().split()) or _label(anchor, values))
            flag = NOFOLLOW if "rel" in values and _UNFOLLOWED.search(values["rel"] or "") else page_flag
            flags.append(flag + NAVIGATION if anchor.mem_id in in_menus else flag)
    if head.refresh_link:
        targets.append(head.refresh_link)
        texts.append("")
        flags.append(page_flag)
    if len(targets) > limits.LINKS_A_PAGE:
        raise PageError(f"the page has more than {limits.LINKS_A_PAGE:,} links")
    if suspects := traps.suspects(url, targets):
        flags = [flag + TRAP * (target in suspects) for flag, target in zip(flags, targets, strict=True)]
    return Links("\n".join(targets), "\n".join(texts), bytes(flags).translate(_DIGITS).decode())


@lru_cache(maxsize=16)
def _targets_from(folder: str) -> dict[str, str]:
    """A site's pages repeat each other's links."""
    return {}


def _resolve(base: can_ada.URL, href: str, encoding: str, known: dict[str, str]) -> str | None:
    if not href.isascii():
        return resolve(base, _encode_query(href, encoding))
    target = resolve(base, href)
    if target and len(known) < _REMEMBERED and len(target) < 300 and _SAME_IN_A_FOLDER.match(href):
        known[href] = target
    return target


def _encode_query(href: str, encoding: str) -> str:
    """Browsers send a query in the page's own encoding."""
    path, mark, query = href.partition("?")
    if encoding.startswith("utf"):
        return href
    return path + mark + re.sub(r"[^\0-~]+", lambda run: quote(run[0], "", encoding, "xmlcharrefreplace"), query)


def _is_menu(node: LexborNode) -> bool:
    """An article's own header and footer are content: on a blog's front page they hold the link to the post."""
    if node.tag_id not in _MENUS:
        values = node.attributes
        if values.get("role") in _MENU_ROLES:
            return True
        if not (_names_a_menu(values.get("class")) or _names_a_menu(values.get("id"))) or node.tag == "section":
            return False
    return node.tag == "nav" or not markup.is_inside(node, "article")


@lru_cache(maxsize=4096)
def _names_a_menu(names: str | None) -> bool:
    return names is not None and _MENU_NAME.search(names) is not None


def _label(anchor: LexborNode, values: dict[str, str | None]) -> str:
    """What stands for the text of a link that has none."""
    image = anchor.css_first("img[alt]") if anchor.first_child else None
    label = (image.attributes if image else values).get("alt") or values.get("aria-label") or values.get("title")
    return markup.one_line(label or "")
