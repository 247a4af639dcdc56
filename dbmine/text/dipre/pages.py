"""The pages that DIPRE reads, numbered in the order of their URLs."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from dbmine.runtime import Array, Work
from dbmine.runtime.texts import Texts
from dbmine.text.dipre.skeleton import skeletons_of
from dbmine.text.dipre.symbols import CLASS, name_hash
from dbmine.text.slices import Answer, Scans, Slice

_HOST = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://[^/?#]*/?")


class Pages:
    def __init__(self, urls: Texts, html: Texts, work: Work) -> None:
        work.need(150 * len(urls))
        given = urls.to_list()
        self._rows = np.array(sorted(range(len(given)), key=given.__getitem__), np.int64)
        self._numbers = np.argsort(self._rows)
        self._html = html
        self._scans = Scans(html, work)
        self._class_names: dict[int, str] = {}
        self.urls: list[str] = [given[row] for row in self._rows.tolist()]
        self.first_with_url = np.array([bisect_left(self.urls, url) for url in self.urls], np.int64)
        self.work = work

    def map(self, task: Callable[[Array, Any], Answer], unit: str) -> Iterator[Answer]:
        """Run `task`, which may travel to a worker, on each slice's page numbers and sources."""
        return self._scans.map(partial(_on_pages, task, self._numbers), unit)

    def skeleton(self, page: int) -> Array:
        return skeletons_of(self._source(page)).symbols

    def under(self, prefix: str) -> range:
        return range(
            bisect_left(self.urls, prefix), bisect_left(self.urls, True, key=lambda url: url[: len(prefix)] > prefix)
        )

    def host(self, page: int) -> str:
        return match[0] if (match := _HOST.match(self.urls[page])) else ""

    def class_name(self, symbol: int, page: int) -> str:
        """A skeleton keeps only a hash of a class, so look for it among the words of a page that has it."""
        if symbol & CLASS not in self._class_names:
            words = sorted(set(re.findall("[A-Za-z_-]+", self._source(page)[0].as_py())))
            self._class_names[symbol & CLASS] = next(
                word for word in words if name_hash(word) & CLASS == symbol & CLASS
            )
        return self._class_names[symbol & CLASS]

    def _source(self, page: int) -> Any:
        return next(self._html.take(self._rows[page : page + 1]).batches())


def _on_pages(task: Callable[[Array, Any], Answer], numbers: Array, piece: Slice) -> Answer:
    return task(numbers[piece.first_row :][: len(piece.texts)], piece.texts)
