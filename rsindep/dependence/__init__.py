"""The independence test and the dependence map, on scenes."""
