"""Kernel classification, on plain arrays."""
