"""Baskets, sequences and episodes."""
