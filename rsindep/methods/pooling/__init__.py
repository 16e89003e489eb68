"""Pooling experts' statements with sample counts."""
