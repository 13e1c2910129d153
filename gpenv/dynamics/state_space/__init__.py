"""Linear dynamics with curves in feedback."""
