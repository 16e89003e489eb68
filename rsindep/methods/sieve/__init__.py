"""A minimum mapping unit for class maps, block by block."""
