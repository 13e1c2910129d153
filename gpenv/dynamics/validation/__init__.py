"""Judging a dynamic model by its free runs on data that it was not fitted to."""
