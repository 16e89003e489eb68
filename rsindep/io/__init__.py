"""Scenes, labels, outputs and model files."""
