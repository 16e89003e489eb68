"""A class map without its smallest patches, as a raster or as polygons."""
