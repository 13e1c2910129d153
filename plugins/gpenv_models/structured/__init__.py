"""Models whose kernel has a structure that makes them cheap: a spectrum, a grid or a compact support."""
