"""Change between two dates: a score for images, and a from-to map for classes."""
