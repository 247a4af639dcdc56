"""Reading a sitemap. Runs in a parser process."""

import re
from typing import NamedTuple
from xml.sax.saxutils import unescape

import can_ada

from dbmine_crawler import bodies, charsets, limits
from dbmine_crawler.errors import PageError
from dbmine_crawler.urls import absolute, resolve

_ROOT = re.compile(r"<((?:[\w.-]+:)?)(urlset|sitemapindex)[\s>/]")
_LAYERS_OF_GZIP = 3


class Sitemap(NamedTuple):
    pages: list[str]
    sitemaps: list[str]


def read_sitemap(url: str, raw: bytes, content_encoding: str) -> Sitemap:
    """Scans rather than parses XML: real sitemaps hold bare ampersands, and entities must not be expanded."""
    body = bodies.decode(raw, content_encoding, limits.SITEMAP_BYTES)
    for _ in range(_LAYERS_OF_GZIP):
        if body.startswith(bodies.GZIP_MAGIC):
            body = bodies.inflate(body, limits.SITEMAP_BYTES)
    text = charsets.to_utf8(body, charsets.own_label(body, None))[0].decode()
    if root := _ROOT.search(text):
        base = can_ada.parse(url)
        entry = re.compile(rf"<{re.escape(root[1])}loc>\s*+(?:<!\[CDATA\[([^<]*?)\]\]>|([^<]+)<)")
        listed = _valid([resolve(base, literal or _unescape(escaped)) for literal, escaped in entry.findall(text)])
        return Sitemap(listed, []) if root[2] == "urlset" else Sitemap([], listed)
    if text.lstrip().lower().startswith(("http://", "https://")):
        return Sitemap(_valid([absolute(line) for line in text.splitlines()]), [])
    raise PageError("not a sitemap")


def _unescape(text: str) -> str:
    return unescape(text, {"&apos;": "'", "&quot;": '"', "&#38;": "&", "&#038;": "&", "&#x26;": "&", "&#39;": "'"})


def _valid(urls: list[str | None]) -> list[str]:
    if len(urls) > limits.SITEMAP_URLS:
        raise PageError(f"it lists more than {limits.SITEMAP_URLS:,} URLs")
    return list(dict.fromkeys(filter(None, urls)))
