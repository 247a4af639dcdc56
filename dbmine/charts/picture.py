"""A finished chart, and the files that it can become."""

import html
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import Any
from xml.etree import ElementTree

from dbmine.charts.saving import replace_file, resolved
from dbmine.runtime import InputError
from dbmine.runtime.quoting import literal

_SVG = "http://www.w3.org/2000/svg"
_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>svg {{ display: block; margin: 2rem auto; max-width: 100%; height: auto }}</style>
{svg}
</html>
"""


def format_of(path: str) -> str:
    suffix = PurePath(path).suffix.lower()
    if suffix not in (".html", ".htm", ".svg", ".png") or "://" in path or "\0" in path:
        raise InputError(f"path must be a local file that ends in .html, .svg or .png, not {literal(path)}")
    return suffix


@dataclass(frozen=True)
class Chart:
    """Shows itself in a notebook. `spec` is its Vega-Lite specification, and `note` says what it leaves out."""

    kind: str
    title: str
    rows: int
    note: str | None
    spec: dict[str, Any] = field(repr=False)

    @cached_property
    def svg(self) -> str:
        import vl_convert

        return _with_tips(vl_convert.vegalite_to_svg(self.spec, allowed_base_urls=[]))

    @property
    def html(self) -> str:
        """A page that has no script and loads nothing."""
        return _PAGE.format(title=html.escape(self.title), svg=self.svg)

    @property
    def png(self) -> bytes:
        import vl_convert

        return vl_convert.svg_to_png(self.svg, scale=2)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .html, .svg or .png file."""
        suffix = format_of(os.fspath(path))
        content = self.png if suffix == ".png" else (self.svg if suffix == ".svg" else self.html).encode()
        replace_file(resolved(path), content)

    def _repr_svg_(self) -> str:
        return self.svg


def _with_tips(svg: str) -> str:
    """Vega describes a mark to screen readers only. A browser shows a `title` under the pointer, with no script."""
    root = ElementTree.fromstring(svg)
    for element in list(root.iter()):
        element.tag = element.tag.removeprefix(f"{{{_SVG}}}")
        if element.tag != "g" and "aria-label" in element.attrib:
            ElementTree.SubElement(element, "title").text = element.attrib.pop("aria-label")
    root.set("xmlns", _SVG)
    return ElementTree.tostring(root, encoding="unicode")
