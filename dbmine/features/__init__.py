"""Columns of any type as matrices of numbers, for every family that learns from them. See docs/extending.md."""
