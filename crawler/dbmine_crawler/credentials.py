"""Who is sent the caller's headers, credentials and cookies. None of them is ever stored."""

import base64
from collections.abc import Mapping
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx

from dbmine_crawler import limits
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

    def add_cookies(self, url: str, request: httpx.Request) -> None:
        if self._jars and (jar := self._jars.get(domain_of(hostname_of(url)))):
            given = request.headers.pop("cookie", None)
            jar.set_cookie_header(request)
            if given:
                request.headers["cookie"] = "; ".join(filter(None, [given, request.headers.get("cookie")]))

    def keep_cookies(self, url: str, response: httpx.Response) -> None:
        domain = domain_of(hostname_of(url))
        cookies = self._jars.setdefault(domain, httpx.Cookies(CookieJar(_POLICY)))
        cookies.extract_cookies(response)
        for cookie in list(cookies.jar)[: -limits.COOKIES_A_SITE]:
            cookies.jar.clear(cookie.domain, cookie.path, cookie.name)
