"""URLs in the one form that the tables hold: WHATWG, http or https, without fragment or credentials."""

import ipaddress
import re
import string
from functools import cache, lru_cache
from typing import Any
from urllib.parse import unquote

import can_ada

from dbmine_crawler.errors import CrawlError

_ESCAPE = re.compile("%[0-9a-fA-F]{2}")
_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))|https?:", re.IGNORECASE)
_WEB = ("http://", "https://")


def resolve(base: can_ada.URL, reference: str) -> str | None:
    """Where a link leads, or None if that is no valid http or https URL."""
    try:
        parsed = base + reference
    except ValueError:
        return None
    url = parsed.href
    if "@" in url:
        parsed.username = parsed.password = ""
        url = parsed.href
    if "#" in url:
        url = url[: url.index("#")]
    if "%" in url:
        url = _ESCAPE.sub(_plain_escape, url)
    return url if url.startswith(_WEB) else None


def _plain_escape(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    return character if character in _UNRESERVED else escape[0].upper()


def join(base: str, reference: str) -> str | None:
    return resolve(can_ada.parse(base), reference)


def absolute(text: str) -> str | None:
    try:
        return resolve(can_ada.parse(text), "")
    except ValueError:
        return None


def read_typed(text: str, argument: str, secret_headers: bool) -> tuple[str, str | None]:
    """A URL as a person typed it, and the `user:password` that it holds."""
    typed = text.strip().lstrip("\ufeff")
    has_scheme = _SCHEME.match(typed)
    try:
        parsed = can_ada.parse(typed if has_scheme else "http://" + typed.removeprefix("//"))
        # A site redirects to https if it has it, but a secret must not travel in the clear first.
        secret = (secret_headers or parsed.has_credentials()) and not is_loopback(parsed.hostname)
        if not has_scheme and (secret or parsed.port == "443"):
            parsed.protocol = "https:"
        url = resolve(parsed, "") if has_scheme or not re.match(r"/(?!/)|\.", typed) else None
    except ValueError:
        url = None
    if url is None:
        shown = re.sub(r"[^/]*@", "", typed)[:200]
        raise CrawlError(f"{argument} holds '{shown}', which is not an http or https URL")
    return url, f"{unquote(parsed.username)}:{unquote(parsed.password)}" if parsed.has_credentials() else None


def origin_of(url: str) -> str:
    return url[: url.index("/", 8)]


def host_of(url: str) -> str:
    """The host's name with any port, of a URL or an origin."""
    return url.split("/", 3)[2]


def hostname_of(url: str) -> str:
    host = host_of(url)
    return host[1 : host.index("]")] if host.startswith("[") else host.partition(":")[0]


def address_in(hostname: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(hostname.strip("[]"))
    except ValueError:
        return None


def is_loopback(hostname: str) -> bool:
    address = address_in(hostname)
    return address.is_loopback if address else hostname.rpartition(".")[2] == "localhost"


@lru_cache(maxsize=4096)
def domain_of(hostname: str) -> str:
    """The name that its owner registered, such as example.co.uk."""
    return hostname if address_in(hostname) else _public_suffixes().privatesuffix(hostname) or hostname


@cache
def _public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()
