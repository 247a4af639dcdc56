"""Crawling and extraction."""
