"""Which URLs belong to a crawl."""

import re
from collections.abc import Sequence
from itertools import accumulate

from dbmine_crawler import traps
from dbmine_crawler.errors import CrawlError
from dbmine_crawler.options import Options, as_list
from dbmine_crawler.urls import domain_of, host_of, hostname_of, origin_of


class Scope:
    def __init__(self, seeds: Sequence[str], options: Options) -> None:
        self.seeds: dict[str, None] = {}  # with where they redirect to
        self._name = options.scope
        self._include = _compile("include", options.include)
        self._exclude = _compile("exclude", options.exclude)
        self._folders: dict[str, set[str]] = {}  # by host or domain
        for seed in seeds:
            self._add(seed)

    def follow_seed(self, seed: str, target: str) -> bool:
        """Take in the place that a seed redirects to. Returns whether that is news."""
        if seed not in self.seeds or target in self.seeds or _matches(self._exclude, target):
            return False
        self._add(target)
        return True

    def _add(self, seed: str) -> None:
        self.seeds[seed] = None
        self._folders.setdefault(self._site(seed), set()).add(_folder(seed))

    def _is_near_a_seed(self, url: str) -> bool:
        folders = self._folders.get(self._site(url))
        if folders is None or self._name != "path":
            return folders is not None
        segments = url.removeprefix(origin_of(url)).partition("?")[0].split("/")[:-1]
        return not folders.isdisjoint(accumulate(segment + "/" for segment in segments))

    def _site(self, url: str) -> str:
        return domain_of(hostname_of(url)) if self._name == "domain" else host_of(url)

    def __contains__(self, url: str) -> bool:
        if url in self.seeds:
            return True
        if self._name != "any" and not self._is_near_a_seed(url):
            return False
        if self._include and not _matches(self._include, url):
            return False
        return not (self._exclude and _matches(self._exclude, url)) and not traps.repeats_endlessly(url)


def _folder(seed: str) -> str:
    """/docs/, /docs and /docs/index.html all stand for /docs/."""
    folder, _, name = seed.removeprefix(origin_of(seed)).partition("?")[0].rpartition("/")
    return f"{folder}/" if not name or re.search(r"\.[A-Za-z]\w*$", name) else f"{folder}/{name}/"


def _compile(argument: str, patterns: str | Sequence[str] | None) -> list[re.Pattern[str]]:
    try:
        return [re.compile(pattern) for pattern in as_list(patterns)]
    except re.error as error:
        raise CrawlError(f"{argument} holds '{error.pattern!s}', which is no regular expression: {error}") from error


def _matches(patterns: list[re.Pattern[str]], url: str) -> bool:
    return any(pattern.search(url) for pattern in patterns)
