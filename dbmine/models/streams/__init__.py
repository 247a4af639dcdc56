"""Martyna's multi-stream trees: a tree for each stream, renewed sample by sample as its rows come."""
