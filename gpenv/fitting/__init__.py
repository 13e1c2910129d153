"""Fitting models to tables, and comparing them."""
