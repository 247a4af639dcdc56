"""Readers of the files that decision tables come in."""
