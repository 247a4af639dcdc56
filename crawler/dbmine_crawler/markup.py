"""Parsing HTML, and its text as a reader sees it."""

import re

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from dbmine_crawler import limits
from dbmine_crawler.errors import PageError


def tag_ids(names: str) -> frozenset[int]:
    """Comparing these while walking the tree once is several times faster than a CSS selector for each name."""
    document = LexborHTMLParser("")
    return frozenset(document.create_node(name).tag_id for name in names.split())


_BLOCKS = tag_ids(
    "address article aside blockquote button center details dialog div dl fieldset figcaption figure footer form "
    "h1 h2 h3 h4 h5 h6 header legend li main menu nav ol p section select summary table textarea ul"
)
_LINE_STARTS = tag_ids("br caption dd dt hr option td th")  # empty, or followed only by their own kind
_PREFORMATTED = tag_ids("pre")
_UNSEEN = tag_ids("script style iframe noembed noframes title")
_LAYOUT = _BLOCKS | _LINE_STARTS | _PREFORMATTED | _UNSEEN

_BREAK, _VERBATIM = b"\x1e", b"\x1d"
_OTHER_SPACES = (b"\n", b"\t", b"\r", b"\f")  # replacing each is faster than `translate`, since they are sparse
_SPACES = re.compile(b"  +")
_SELF_CLOSED = re.compile(rb"<(?!br\b)([a-z]\w*+)([^<>]*)/>")
_WINDOW, _SAMPLED = 8192, 8  # an eighth of each window is counted


def parse(html: bytes) -> LexborHTMLParser:
    """The tree of a UTF-8 document."""
    if len(html) > 3 * limits.NESTING:
        _check_nesting(html)
    return LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)


def with_end_tags(xhtml: bytes) -> bytes:
    """To an HTML parser <script/> opens a script, which then takes in the rest of the page."""
    return _SELF_CLOSED.sub(rb"<\1\2></\1>", xhtml)


def _check_nesting(html: bytes) -> None:
    """Parsing is quadratic in the depth, so where many tags seem open, measure the depth of the page up to there."""
    unclosed, alarm = 0, limits.NESTING
    for start in range(0, len(html), _WINDOW):
        end = start + _WINDOW // _SAMPLED
        unclosed = max(0, unclosed + _SAMPLED * (html.count(b"<", start, end) - 2 * html.count(b"</", start, end + 1)))
        if unclosed > alarm:
            node, depth = LexborHTMLParser(html[: start + _WINDOW]).root, 0
            while node is not None:
                node, depth = node.last_child, depth + 1
            if depth > limits.NESTING:
                raise PageError(f"elements are nested more than {limits.NESTING:,} deep")
            alarm = unclosed + max(limits.NESTING - depth, unclosed // 2)


def elements(tree: LexborHTMLParser, also: frozenset[int] = frozenset()) -> list[LexborNode]:
    """Those that shape the text, and those with the tags in `also`, in document order."""
    wanted = _LAYOUT | also
    return [node for node in tree.root.traverse() if node.tag_id in wanted] if tree.root else []


def mark_layout(nodes: list[LexborNode]) -> None:
    """Change a tree, given its `elements`, so that `lines` and `one_line` give what a reader sees."""
    for node in nodes:
        tag = node.tag_id
        if tag in _BLOCKS:
            node.insert_before(_BREAK)
            node.insert_after(_BREAK)
        elif tag in _LINE_STARTS:
            node.insert_before(_BREAK)
        elif tag in _PREFORMATTED:
            node.insert_before(_VERBATIM)
            node.insert_after(_VERBATIM)
        elif tag in _UNSEEN:
            node.decompose(recursive=False)


def lines(node: LexborNode, preformatted: bool = False) -> bytes:
    """UTF-8 text with a line for each block, and one space for each run of white space."""
    text = node.text_lexbor().encode()
    if preformatted or _VERBATIM in text:
        parts, verbatim = text.split(_VERBATIM), slice(0 if preformatted else 1, None, 2)
        parts[verbatim] = [part.replace(b"\n", _BREAK) for part in parts[verbatim]]
        text = _BREAK.join(parts)
    for space in _OTHER_SPACES:
        text = text.replace(space, b" ")
    if b"\xc2" in text:
        text = text.replace("\N{NO-BREAK SPACE}".encode(), b" ")
    text = b"\n".join(filter(None, map(bytes.strip, text.split(_BREAK))))
    return _SPACES.sub(b" ", text) if b"  " in text else text


def one_line(text: str) -> str:
    return " ".join(text.split())


def is_inside(node: LexborNode, tag: str) -> bool:
    ancestor = node.parent
    while ancestor is not None and ancestor.tag != tag:
        ancestor = ancestor.parent
    return ancestor is not None
