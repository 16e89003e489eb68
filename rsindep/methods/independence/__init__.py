"""The independence test, on plain arrays."""
