"""dbmine's description of itself."""
