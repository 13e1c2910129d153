"""The rules for a setting of a stationary plant."""
