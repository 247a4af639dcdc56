"""Text mining in SQL. Each part declares its own functions, in the order of the manual."""

from importlib import import_module

for _part in "word_sets", "dipre", "search":
    import_module(f"dbmine.text.{_part}.functions")
