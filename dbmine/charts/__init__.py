"""Pictures of results. SQL reduces the rows to what the eye can take in, and Vega-Lite draws that."""
