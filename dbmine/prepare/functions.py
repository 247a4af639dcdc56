"""Data preparation in SQL."""

from dbmine.prepare import describing_functions as describing_functions
