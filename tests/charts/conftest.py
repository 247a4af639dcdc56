import shutil
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest

import dbmine

QUIET_CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@dataclass
class Drawn:
    """What `CALL chart` returned, and the words in its SVG."""

    kind: str
    rows: int
    note: str | None
    svg: str

    def _words(self, tag):
        found = ElementTree.fromstring(self.svg).iter(f"{{http://www.w3.org/2000/svg}}{tag}")
        return [
            " ".join(filter(None, [each.text, *(line.text for line in each.findall("{*}tspan"))])) for each in found
        ]

    @property
    def texts(self):
        return self._words("text")

    @property
    def tips(self):
        return self._words("title")


@pytest.fixture
def draw(con, tmp_path, capfd):
    def run(relation, on=con, **options):
        named = "".join(f', "{name}" := ?' for name in options)
        path = tmp_path / "chart.svg"
        [(_, *facts)] = on.execute(f"CALL chart(?, ?{named})", [relation, str(path), *options.values()]).fetchall()
        assert capfd.readouterr().err == ""  # Vega prints its errors rather than raise them
        drawn = Drawn(*facts, path.read_text(encoding="utf-8"))
        assert "NaN" not in drawn.svg
        return drawn

    return run


@pytest.fixture
def marks(con):
    """The rows of each layer of one type of mark."""

    def find(spec, mark):
        own = [spec["data"]["values"]] if spec.get("mark", {}).get("type") == mark else []
        parts = [part for key in ("concat", "hconcat", "layer") for part in spec.get(key, [])]
        return own + [rows for part in parts for rows in find(part, mark)]

    return lambda query, mark, **options: find(dbmine.chart(con.sql(query), **options).spec, mark)


@pytest.fixture(scope="session")
def chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs Chromium on PATH")


@pytest.fixture(scope="module")
def browser(chromium):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)


@pytest.fixture
def open_page(browser):
    """Open a file with no network. The page's own policy is off, so that it cannot hide a fault in the escaping."""
    context = browser.new_context(offline=True, bypass_csp=True)
    context.set_default_timeout(15_000)

    def visit(path):
        page, events = context.new_page(), []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.goto(path.as_uri())
        assert events == [path.as_uri()]
        assert page.locator("script, img, iframe, object, [onerror], [onload], a:not([href^='#'])").count() == 0
        assert page.evaluate("window.broken") is None
        return page

    yield visit
    context.close()
