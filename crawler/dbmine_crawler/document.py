"""What the crawler keeps of one HTML page. Runs in a parser process."""

from typing import NamedTuple

from w3lib.encoding import html_to_unicode

from dbmine_crawler import bodies, markup
from dbmine_crawler.head import HEAD_TAGS, Head
from dbmine_crawler.links import LINK_TAGS, Links, read_links

_TAGS = HEAD_TAGS | LINK_TAGS


class Document(NamedTuple):
    title: str | None
    text: bytes | None  # UTF-8, like `html`
    html: bytes | None  # None also where it equals the body, which the caller has
    robots: str | None
    canonical: str | None
    redirect_to: str | None
    links: Links


def read_document(url: str, raw: bytes, headers: dict[str, str], max_bytes: int) -> Document:
    body = bodies.decode(raw, headers.get("content-encoding", ""), max_bytes)
    encoding, source = html_to_unicode(headers.get("content-type", "").partition("\n")[0], body)
    is_unchanged = encoding in ("utf-8", "utf8") and body[:1] != b"\xef" and "\ufffd" not in source
    html = body if is_unchanged else source.encode(errors="replace")
    tree = markup.parse(html)
    nodes = markup.elements(tree, _TAGS)
    head = Head([node for node in nodes if node.tag_id in HEAD_TAGS], url, headers)
    markup.mark_layout(nodes)
    about = head.robots, head.canonical, head.redirect_to, read_links(nodes, url, head, encoding)
    if head.noindex:
        return Document(None, None, None, *about)
    return Document(head.title, markup.lines(tree.body) if tree.body else b"", None if html == raw else html, *about)
