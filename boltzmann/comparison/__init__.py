"""Compare models on held-out data."""
