"""Clustering, its measures, and embedding."""
