import re
from pathlib import Path

import duckdb
import pytest
from jupyter_client.manager import start_new_kernel

PAGE = Path(__file__).parents[2] / "docs/integrations.md"
PATIENCE = 120


@pytest.fixture(autouse=True)
def mart(tmp_path, monkeypatch):
    """The page's database, in the working folder. The tools keep their settings there, and report to nobody."""
    monkeypatch.chdir(tmp_path)
    for name in "IPYTHONDIR", "PLOOMBER_HOME_DIR":
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PLOOMBER_STATS_ENABLED", "false")
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    with duckdb.connect("mart.duckdb") as con:
        con.execute(
            "CREATE TABLE links AS FROM (VALUES ('a', 'b'), ('b', 'a'), ('c', 'a'), ('c', 'c')) t(source, target)"
        )


@pytest.fixture
def examples():
    """The code blocks under one of the page's headings."""

    def under(heading):
        section = PAGE.read_text(encoding="utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]
        return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)

    return under


@pytest.fixture
def cell(mart):
    """Run a cell in a Jupyter kernel, and give the text that it shows."""
    manager, client = start_new_kernel(startup_timeout=PATIENCE)

    def run(code, status="ok"):
        shown = []

        def note(message):
            content = message["content"]
            if "\r" in content.get("text", ""):  # the progress bar, on a slow machine
                return
            shown.extend(
                [content.get("text", ""), content.get("data", {}).get("text/plain", ""), content.get("evalue", "")]
            )

        reply = client.execute_interactive(code, timeout=PATIENCE, output_hook=note, stop_on_error=False)
        assert reply["content"]["status"] == status, shown
        return "".join(shown)

    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)
