"""Baskets, sequences and episodes in SQL. Importing these modules declares their functions."""

from dbmine.patterns import basket_functions, file_functions, time_functions

__all__ = ["basket_functions", "file_functions", "time_functions"]
