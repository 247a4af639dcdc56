"""Searching a crawl."""
