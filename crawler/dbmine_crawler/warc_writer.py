"""Appending replies to a WARC file."""

import io
import os
import re
import zlib
from collections.abc import Mapping
from datetime import UTC, datetime
from http.client import responses
from typing import BinaryIO

from warcio.statusandheaders import StatusAndHeaders  # type: ignore[import-untyped]
from warcio.warcwriter import WARCWriter  # type: ignore[import-untyped]

from dbmine_crawler.bodies import GZIP_MAGIC
from dbmine_crawler.errors import CrawlError
from dbmine_crawler.options import USER_AGENT
from dbmine_crawler.reply import Reply, header_text

_MAGIC = b"WARC/"
_PIECE = 1 << 16


class WarcWriter:
    """The crawl's state holds the file's length at the last commit. Only a record after that can be torn."""

    def __init__(self, path: str, state: Mapping[str, str]) -> None:
        self._path = path
        self._key = f"warc {os.path.abspath(path)}"
        self._compressed = path.lower().endswith(".gz")
        try:
            with open(path, "a+b") as file:
                self._drop_torn_record(file, int(state.get(self._key, 0)))
        except OSError as error:
            raise CrawlError(f"cannot write the warc file '{path}': {error.strerror}") from error

    def _drop_torn_record(self, file: BinaryIO, committed: int) -> None:
        size = file.seek(0, os.SEEK_END)
        end = committed if committed <= size else 0
        try:
            while end < size and (next_end := self._end_of_record(file, end)) <= size:
                end = int(next_end)
        except (ValueError, zlib.error) as error:
            kind = "compressed" if self._compressed else "plain"
            raise CrawlError(f"'{self._path}' exists and is not a {kind} WARC file. Pass another warc") from error
        file.truncate(end)

    def _end_of_record(self, file: BinaryIO, start: int) -> float:
        """Where the record at `start` ends, which is past the end of the file if it is torn."""
        file.seek(start)
        piece = file.read(_PIECE)
        member = zlib.decompressobj(16 + zlib.MAX_WBITS)
        head = member.decompress(piece) if self._compressed else piece
        if not _MAGIC.startswith(head[: len(_MAGIC)]) or (self._compressed and not GZIP_MAGIC.startswith(piece[:2])):
            raise ValueError
        if self._compressed:
            while not member.eof and (piece := file.read(_PIECE)):
                member.decompress(piece)
            return file.tell() - len(member.unused_data) if member.eof else float("inf")
        header, blank_line, _ = head.partition(b"\r\n\r\n")
        length = re.search(rb"(?im)^content-length:\s*(\d+)", header)
        return start + len(header) + int(length[1]) + 8 if blank_line and length else float("inf")

    def append(self, replies: list[Reply]) -> dict[str, str | None]:
        """Write the replies to disk, and return the state to commit with their pages."""
        with open(self._path, "ab") as file:
            writer = WARCWriter(file, gzip=self._compressed, warc_version="1.1")
            if file.tell() == 0:
                fields = {"software": USER_AGENT, "format": "WARC File Format 1.1", "robots": "obey"}
                writer.write_record(writer.create_warcinfo_record(os.path.basename(self._path), fields))
            for reply in replies:
                writer.write_record(_record(writer, reply))
            file.flush()
            os.fsync(file.fileno())
            return {self._key: str(file.tell())}


def _record(writer: WARCWriter, reply: Reply) -> object:
    fields = {"WARC-Date": datetime.fromtimestamp(reply.fetched_at, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}
    if not reply.whole:
        fields["WARC-Truncated"] = "unspecified"
    # The body is no longer chunked, and a cookie may be a credential.
    headers = [
        (name.decode("latin-1"), header_text(value))
        for name, value in reply.raw_headers
        if name.lower() not in (b"transfer-encoding", b"set-cookie")
    ]
    status = f"{reply.status} {responses.get(reply.status or 0, 'Unknown')}"
    return writer.create_warc_record(
        reply.url,
        "response",
        payload=io.BytesIO(reply.body),
        length=len(reply.body),
        http_headers=StatusAndHeaders(status, headers, protocol="HTTP/1.1"),
        warc_headers_dict=fields,
    )
