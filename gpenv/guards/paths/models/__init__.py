"""The cautious models that forecast a margin along a path."""
