"""Rasters, tables and model files, which appear whole or not at all."""
