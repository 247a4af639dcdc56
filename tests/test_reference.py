from pathlib import Path

from dbmine.catalog.reference import pages


def test_the_reference_is_current():
    folder = Path(__file__).parents[1] / "docs/reference"
    assert {page.name: page.read_text(encoding="utf-8") for page in folder.iterdir()} == pages(), "run `make docs`"
