"""Stationary plants from the literature and from practice, in their own units."""
