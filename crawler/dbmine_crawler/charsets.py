"""A page's encoding, in the order that browsers use: a byte order mark, the header, the page's own word, UTF-8."""

import codecs
import re

import webencodings  # type: ignore[import-untyped]

_CHARSET = re.compile(r"""charset\s*=\s*["']?([^\s"';]+)""", re.IGNORECASE)
_XML_DECLARATION = re.compile(rb"""\s{0,99}<\?xml[^>]{0,99}encoding\s*=\s*["']([\w.:-]+)""")
_MARKS = codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE


def label_in(content_type: str) -> str | None:
    """The encoding that a Content-Type names, if browsers know it."""
    match = _CHARSET.search(content_type)
    return match[1] if match and webencodings.lookup(match[1]) else None


def own_label(body: bytes, meta_label: str | None) -> str | None:
    """The encoding that a page gives itself, unless it has been read rightly as UTF-8.

    A page that could be read far enough to say UTF-16 is not in it.
    """
    declaration = _XML_DECLARATION.match(body)
    label = meta_label or (declaration[1].decode() if declaration else "")
    encoding = None if body.startswith(_MARKS) else webencodings.lookup(label)
    return label if encoding and not encoding.name.startswith(("utf-", "x-user")) else None


def to_utf8(body: bytes, label: str | None) -> tuple[bytes, str]:
    """The body in UTF-8, and Python's name for the encoding that it was in."""
    source, encoding = webencodings.decode(body, label or "utf-8")
    is_unchanged = encoding.name == "utf-8" and not body.startswith(_MARKS) and "\ufffd" not in source
    return body if is_unchanged else source.encode(errors="replace"), encoding.codec_info.name
