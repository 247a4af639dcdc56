"""Undoing a body's compression, within a limit."""

import zlib
from contextlib import suppress

from dbmine_crawler.errors import PageError

GZIP_MAGIC = b"\x1f\x8b"
_PIECE = 1 << 16


def too_large(limit: int) -> PageError:
    return PageError(f"the body is larger than {limit:,} bytes")


def decode(raw: bytes, content_encoding: str, limit: int, cut: bool = False) -> bytes:
    """The body. Past `limit` that is an error, unless `cut` asks for its first `limit` bytes."""
    for coding in reversed(content_encoding.lower().replace(",", " ").split()):
        if coding in ("gzip", "x-gzip", "deflate"):
            raw = inflate(raw, limit, cut)
        elif coding in ("br", "zstd", "compress"):  # other words, such as utf-8, are a server's mistakes
            raise PageError(f"the body is compressed with {coding}, which was not asked for")
    if len(raw) > limit and not cut:
        raise too_large(limit)
    return raw[:limit]


def inflate(raw: bytes, limit: int, cut: bool = False) -> bytes:
    """Every member of a gzip stream, or a deflate stream with or without its zlib wrapper."""
    wrapped = raw.startswith(GZIP_MAGIC) or (raw[:1] and raw[0] & 15 == 8 and int.from_bytes(raw[:2]) % 31 == 0)
    body, position = bytearray(), 0
    while position < len(raw) and (position == 0 or raw.startswith(GZIP_MAGIC, position)):
        member = zlib.decompressobj(32 + zlib.MAX_WBITS if wrapped else -zlib.MAX_WBITS)
        while not member.eof:
            if position == len(raw):
                raise PageError("the compressed body is cut short")
            piece = raw[position : position + _PIECE]
            try:
                body += member.decompress(piece, limit + 1 - len(body))
            except zlib.error as error:
                raise PageError("the compressed body is damaged") from error
            if cut and len(body) >= limit:
                return bytes(body[:limit])
            if len(body) > limit:
                raise too_large(limit)
            position += len(piece) - len(member.unused_data)
    return bytes(body)


def peek(raw: bytes, content_encoding: str) -> bytes:
    """The first bytes of a body that has begun to arrive, if they can be told yet."""
    with suppress(PageError):
        return decode(raw, content_encoding, 512, cut=True)
    return b""
