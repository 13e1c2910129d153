"""Filters that turn the whole past of the inputs into a few features."""
