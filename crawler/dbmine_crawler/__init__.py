"""Fetches web pages into DuckDB tables."""
