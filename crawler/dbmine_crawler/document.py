"""What the crawler keeps of one HTML page. Runs in a parser process."""

from typing import NamedTuple

from dbmine_crawler import bodies, charsets, markup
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
    content_type = headers.get("content-type", "").partition("\n")[0]
    return _read(url, raw, body, headers, charsets.label_in(content_type), "xhtml" in content_type.lower())


def _read(url: str, raw: bytes, body: bytes, headers: dict[str, str], label: str | None, is_xhtml: bool) -> Document:
    html, encoding = charsets.to_utf8(body, label)
    tree = markup.parse(markup.with_end_tags(html) if is_xhtml else html)
    nodes = markup.elements(tree, _TAGS)
    head = Head([node for node in nodes if node.tag_id in HEAD_TAGS], url, headers)
    if label is None and (label := charsets.own_label(body, head.charset)):  # start again, as a browser does
        return _read(url, raw, body, headers, label, is_xhtml)
    markup.mark_layout(nodes)
    about = head.robots, head.canonical, head.redirect_to, read_links(nodes, url, head, encoding)
    if head.noindex:
        return Document(None, None, None, *about)
    return Document(head.title, markup.lines(tree.body) if tree.body else b"", None if html == raw else html, *about)
