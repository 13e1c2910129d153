"""Stationary plants that each make safe exploration hard in another way."""
