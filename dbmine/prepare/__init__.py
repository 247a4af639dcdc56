"""Profiling, cleaning, recoding and sampling tables before they are mined."""
