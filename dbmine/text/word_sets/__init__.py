"""Sets of words that occur together far more often than chance would have it."""
