"""Change between two dates, on plain arrays."""
