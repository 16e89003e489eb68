"""Labels from vector files, tables and rasters, and their legends."""
