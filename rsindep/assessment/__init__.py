"""Comparing a class map with reference data."""
