"""Parsing HTML, and its text as a reader sees it."""

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from dbmine_crawler import limits
from dbmine_crawler.errors import PageError

_BLOCKS = (
    "address,article,aside,blockquote,br,button,caption,center,dd,details,dialog,div,dl,dt,fieldset,figcaption,figure,"
    "footer,form,h1,h2,h3,h4,h5,h6,header,hr,legend,li,main,menu,nav,ol,option,p,pre,section,summary,table,td,"
    "textarea,th,tr,ul"
)
_UNSEEN = ["script", "style", "iframe", "noembed", "title"]
_BREAK = "\x1e"
_SAMPLE = 8192


def parse(html: bytes) -> LexborHTMLParser:
    """The tree of a UTF-8 document."""
    if len(html) > 3 * limits.NESTING:
        _check_nesting(html)
    return LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)


def _check_nesting(html: bytes) -> None:
    """Parsing is quadratic in the depth, so where many tags seem open, measure the depth of the page up to there."""
    unclosed, alarm = 0, limits.NESTING
    for end in range(_SAMPLE, len(html) + _SAMPLE, _SAMPLE):
        unclosed += html.count(b"<", end - _SAMPLE, end) - 2 * html.count(b"</", end - _SAMPLE, end + 1)
        if unclosed > alarm:
            node, depth = LexborHTMLParser(html[:end]).root, 0
            while node is not None:
                node, depth = node.last_child, depth + 1
            if depth > limits.NESTING:
                raise PageError(f"elements are nested more than {limits.NESTING:,} deep")
            alarm = max(unclosed + limits.NESTING, unclosed * 3 // 2)


def mark_blocks(tree: LexborHTMLParser) -> None:
    """Change a tree so that `lines` and `one_line` give what a reader sees of any of its elements."""
    if (body := tree.body) is None:
        return
    body.strip_tags(_UNSEEN, recursive=True)
    for block in body.css(_BLOCKS):
        block.insert_before(_BREAK)
        block.insert_after(_BREAK)
    for block in body.css("pre"):
        for node in list(block.traverse(include_text=True)):
            if "\n" in (text := node.text_content or ""):
                node.replace_with(text.replace("\n", _BREAK))


def lines(node: LexborNode) -> str:
    """A line for each block, with runs of white space as one space."""
    return "\n".join(filter(None, map(one_line, node.text().split(_BREAK))))


def one_line(text: str) -> str:
    return " ".join(text.split())
