"""A `Figure` for each way of drawing a relation."""
