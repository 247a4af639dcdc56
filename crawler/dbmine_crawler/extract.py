"""Taking text, attributes and tables out of stored HTML."""

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from dbmine_crawler import limits, markup
from dbmine_crawler.errors import PageError

_SOURCE_TAGS = ("script", "style")
_MOST_COLUMNS_SPANNED = 1000  # as in browsers


def text_of(html: str) -> str:
    tree = _parse(html)
    markup.mark_layout(markup.elements(tree))
    return markup.lines(tree.body).decode() if tree.body else ""


def select(html: str, css: str) -> list[str]:
    tree = _parse(html)
    matches = _find(tree, css)
    sources = {node.mem_id: node.text().strip() for node in matches if node.tag in _SOURCE_TAGS}
    titles = {node.mem_id: markup.one_line(node.text()) for node in matches if node.tag == "title"}
    before_marking = sources | titles
    markup.mark_layout(markup.elements(tree))
    return [before_marking[node.mem_id] if node.mem_id in before_marking else _text(node) for node in matches]


def attribute(html: str, css: str, name: str) -> list[str | None]:
    """None stands for an element without the attribute, so the list lines up with that of `select`."""
    wanted = name.lower()
    return [
        next((value or "" for key, value in node.attributes.items() if key.lower() == wanted), None)
        for node in _find(_parse(html), css)
    ]


def tables(html: str) -> list[list[list[str | None]]]:
    tree = _parse(html)
    markup.mark_layout(markup.elements(tree))
    grids, room = [], limits.TABLE_CELLS
    for table in tree.css("table"):
        grids.append(grid := _grid(table, room))
        room -= sum(map(len, grid))
    return grids


def _parse(html: str) -> LexborHTMLParser:
    return markup.parse(html.removeprefix("\ufeff").encode())


def _find(tree: LexborHTMLParser, css: str) -> list[LexborNode]:
    try:
        return list({node.mem_id: node for node in tree.css(css)}.values())  # "a, .b" gives <a class=b> twice
    except SelectolaxError as error:
        raise PageError(f"css holds '{css[:200]}', which is not a CSS selector") from error


def _text(node: LexborNode) -> str:
    return markup.lines(node, node.tag == "pre" or markup.is_inside(node, "pre")).decode()


def _grid(table: LexborNode, room: int) -> list[list[str | None]]:
    """Rows of equal length, in which a cell that spans several places stands in each."""
    grid: list[dict[int, str]] = []
    width = 0
    for section in sorted(_children(table, "thead", "tbody", "tfoot"), key=lambda each: each.tag == "tfoot"):
        rows, first = _children(section, "tr"), len(grid)
        grid += [{} for _ in rows]
        for index, row in enumerate(rows, first):
            column = 0
            for cell in _children(row, "td", "th"):
                while column in grid[index]:
                    column += 1
                end = column + min(_span(cell, "colspan") or 1, _MOST_COLUMNS_SPANNED)
                width = max(width, end)
                if width * len(grid) > room:
                    raise _too_many_cells()
                places = dict.fromkeys(range(column, end), _text(cell))
                for below in grid[index : index + (_span(cell, "rowspan") or len(rows))]:  # 0 spans the section
                    below.update(places)
                column = end
    if width * len(grid) > room:
        raise _too_many_cells()
    return [[cells.get(column) for column in range(width)] for cells in grid]


def _too_many_cells() -> PageError:
    return PageError(f"the page's tables have more than {limits.TABLE_CELLS:,} cells")


def _children(node: LexborNode, *tags: str) -> list[LexborNode]:
    return [child for child in node.iter() if child.tag in tags]


def _span(cell: LexborNode, name: str) -> int:
    value = (cell.attributes.get(name) or "").strip()
    return int(value[:9]) if value.isascii() and value.isdigit() else 1
