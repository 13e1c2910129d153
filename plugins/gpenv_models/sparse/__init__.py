"""Gaussian processes that see all rows through a few centres."""
