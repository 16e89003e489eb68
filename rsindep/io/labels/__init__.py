"""Labels from vector files, tables and rasters, placed on a grid."""
