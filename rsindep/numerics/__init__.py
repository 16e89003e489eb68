"""Compilation, vector lanes, searches, folds and seeded samples."""
