"""Who is sent the caller's headers, credentials and cookies. None of them is ever stored."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx

from dbmine_crawler import limits
from dbmine_crawler.reply import Reply
from dbmine_crawler.urls import domain_of, host_of, hostname_of, origin_of

# A cookie that names no domain is for its own host alone.
_POLICY = DefaultCookiePolicy(strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain)


class Credentials:
    def __init__(self, credentials_by_seed: Mapping[str, str | None], headers: Mapping[str, str]) -> None:
        self._by_origin: dict[str, dict[str, str]] = {}
        self._jars: dict[str, httpx.Cookies] = {}  # by domain, since a jar is slow when it holds many
        for seed, credentials in credentials_by_seed.items():
            for origin in origin_of(seed), f"https://{host_of(seed)}":  # up to https, never down
                own = self._by_origin.setdefault(origin, {name.lower(): value for name, value in headers.items()})
                if credentials:
                    own.setdefault("authorization", "Basic " + base64.b64encode(credentials.encode()).decode())

    def headers_for(self, origin: str) -> Mapping[str, str]:
        return self._by_origin.get(origin, {})

    def with_cookies(self, url: str, headers: Mapping[str, str]) -> Mapping[str, str]:
        if self._jars and (jar := self._jars.get(domain_of(hostname_of(url)))):
            with suppress(httpx.InvalidURL, ValueError):  # a URL that httpx or urllib cannot read gets none
                jar.set_cookie_header(request := _request_for(url))
                if kept := request.headers.get("cookie"):
                    return {**headers, "cookie": "; ".join(filter(None, [headers.get("cookie"), kept]))}
        return headers

    def keep_cookies(self, reply: Reply) -> None:
        if "set-cookie" not in reply.headers:
            return
        cookies = self._jars.setdefault(domain_of(hostname_of(reply.url)), httpx.Cookies(CookieJar(_POLICY)))
        lines = [(b"set-cookie", line.encode()) for line in reply.headers["set-cookie"].split("\n")]
        with suppress(ValueError):
            cookies.extract_cookies(httpx.Response(200, headers=lines, request=_request_for(reply.url)))
        for cookie in list(cookies.jar)[: -limits.COOKIES_A_SITE]:
            cookies.jar.clear(cookie.domain, cookie.path, cookie.name)


def _request_for(url: str) -> httpx.Request:
    request = httpx.Request("GET", url)
    request.headers.encoding = "utf-8"
    return request
