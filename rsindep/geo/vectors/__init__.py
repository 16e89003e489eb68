"""Points and polygons, from files to a grid's pixels."""
