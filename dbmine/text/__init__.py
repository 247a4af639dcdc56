"""Text mining."""
