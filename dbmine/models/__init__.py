"""Training, judging, scoring and monitoring models."""
