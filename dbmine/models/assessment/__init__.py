"""Judging models: metrics, resampling, tuning, curves and drift."""
