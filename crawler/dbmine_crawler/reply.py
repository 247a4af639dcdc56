"""A server's answer, whether it has just been fetched or comes from a WARC file."""

import codecs
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from http.client import responses
from typing import Any

from dbmine_crawler import bodies

HTML_TYPES = ("text/html", "application/xhtml+xml")
REDIRECT_STATUSES = (301, 302, 303, 307, 308)

_LOOKS_LIKE_HTML = re.compile(rb"<(?:!doctype html|html|head|body|title|h1|div|p|a)[\s>]", re.IGNORECASE)
_SIGNATURES = {
    b"%PDF-": "application/pdf",
    b"\x89PNG": "image/png",
    b"GIF8": "image/gif",
    b"\xff\xd8\xff": "image/jpeg",
    b"PK\x03\x04": "application/zip",
    b"\x1aE\xdf\xa3": "video/webm",
    b"\0\0\0": "application/octet-stream",  # MP4 and its kin
    b"RIFF": "application/octet-stream",
    b"OggS": "application/ogg",
    b"ID3": "audio/mpeg",
    bodies.GZIP_MAGIC: "application/gzip",
}
_BINARY = tuple(_SIGNATURES)


@dataclass(slots=True)
class Reply:
    url: str
    status: int | None = None
    raw_headers: Sequence[tuple[bytes, bytes]] = ()
    body: bytes = b""  # still compressed, if it was sent so
    whole: bool = False  # whether all of the body was read
    error: str | None = None
    transient: bool = False  # whether another try may go better
    fetched_at: float = field(default_factory=time.time)
    parsed: tuple[Any, ...] = ()  # the page or the sitemap, if the worker that fetched it has read it
    headers: dict[str, str] = field(init=False)  # by lower-case name, with a line for each value
    media_type: str | None = field(init=False)

    def __post_init__(self) -> None:
        self.headers = {}
        headers = self.headers
        for raw_name, raw_value in self.raw_headers:
            name, value = raw_name.decode("latin-1").lower(), header_text(raw_value)
            headers[name] = f"{headers[name]}\n{value}" if name in headers else value
        self.media_type = self.header("content-type").partition(";")[0].strip().lower() or None
        if self.status is not None and not (self.ok or self.status == 304 or self.location):
            self.error = f"HTTP {self.status} {responses.get(self.status, '')}".strip()
            self.transient = self.status in (408, 429) or self.status >= 500

    def header(self, name: str) -> str:
        return self.headers.get(name, "").partition("\n")[0]

    @property
    def ok(self) -> bool:
        return self.status is not None and 200 <= self.status < 300 and self.status != 206  # a part is no page

    @property
    def location(self) -> str:
        return self.header("location") if self.status in REDIRECT_STATUSES else ""

    @property
    def content_encoding(self) -> str:
        return self.headers.get("content-encoding", "")

    @property
    def declared_length(self) -> int | None:
        length = self.header("content-length")
        return int(length) if length.isascii() and length.isdigit() and len(length) < 20 else None

    @property
    def may_be_html(self) -> bool:
        return self.media_type is None or self.media_type in HTML_TYPES

    def sniff(self, first_bytes: bytes) -> None:
        """Correct the media type of a body that has none, or that is labelled HTML and is plainly not."""
        start = bodies.peek(first_bytes, self.content_encoding) if self.content_encoding else first_bytes[:512]
        if start.startswith(_BINARY) and not start.startswith(codecs.BOM_UTF32_BE):
            self.media_type = next(kind for mark, kind in _SIGNATURES.items() if start.startswith(mark))
        elif self.media_type is None:
            self.media_type = "text/html" if _LOOKS_LIKE_HTML.search(start) else "application/octet-stream"


def header_text(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")
