"""Rough sets."""
