"""Models that are sums of terms."""
