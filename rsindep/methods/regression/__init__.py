"""Kernel regression, on plain arrays."""
