"""Band dependence tests and adaptive kernel classification for multispectral scenes."""
