"""Models that give each part of the data an exact Gaussian process of its own: an expert."""
