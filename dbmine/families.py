"""The families of functions, in the manual's order. Importing a family's `functions` module declares them."""

from importlib import import_module

FAMILIES = {
    "web": "Crawling and extraction",
    "links": "Link analysis",
    "text": "Text mining",
    "patterns": "Baskets, sequences and episodes",
    "rough": "Rough sets",
    "models": "Models",
    "clusters": "Clusters",
    "prepare": "Data preparation",
    "forecasting": "Forecasting",
    "decisions": "Decisions",
    "charts": "Charts",
    "catalog": "Catalog",
}

for _family in FAMILIES:
    import_module(f"dbmine.{_family}.functions")
