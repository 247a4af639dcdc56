"""What a caller can choose, with the defaults that SQL and Python share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Final, Literal, get_args

from dbmine_crawler.errors import CrawlError

ScopeName = Literal["path", "host", "domain", "any"]

SCHEMA: Final = "web"
MAX_PAGES: Final = 10_000
MAX_DEPTH: Final = 20
SCOPE: Final = "host"
TIMEOUT: Final = 60.0
MAX_BYTES: Final = 32 << 20
USER_AGENT: Final = "dbmine/0.1"

_LEAST = {"max_pages": 1, "max_depth": 0, "delay": 0, "connections": 1, "max_bytes": 1}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


@dataclass(frozen=True, kw_only=True)
class Options:
    schema: str = SCHEMA
    max_pages: int = MAX_PAGES
    max_depth: int = MAX_DEPTH
    scope: ScopeName = SCOPE
    delay: float | None = None
    connections: int | None = None
    include: str | Sequence[str] | None = None
    exclude: str | Sequence[str] | None = None
    sitemaps: bool | str | Sequence[str] = True
    refresh: bool = False
    headers: Mapping[str, str] | None = field(default=None, repr=False)
    user_agent: str = USER_AGENT
    timeout: float = TIMEOUT
    max_bytes: int = MAX_BYTES
    max_seconds: float | None = None
    warc: str | PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.scope not in get_args(ScopeName):
            raise CrawlError(f"scope must be 'path', 'host', 'domain' or 'any', not {self.scope!r}")
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None and not value >= least:
                raise CrawlError(f"{name} must be at least {least}, not {value}")
        for name in "timeout", "max_seconds":
            if (value := getattr(self, name)) is not None and not value > 0:
                raise CrawlError(f"{name} must be above 0, not {value}")
        if _CONTROL.search(self.user_agent):
            raise CrawlError("user_agent must be one line of text")
        for name, value in (self.headers or {}).items():
            if not _HEADER_NAME.fullmatch(name):
                raise CrawlError("headers has an invalid name. Write them as {'Accept-Language': 'de'}")
            if _CONTROL.search(value):
                raise CrawlError(f"headers: the value of {name} must be one line of text")


def as_list(value: str | Sequence[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or [])
