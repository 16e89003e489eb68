"""Accuracy and area estimates, from a confusion matrix."""
