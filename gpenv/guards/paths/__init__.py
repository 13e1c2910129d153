"""The rules for a move of a dynamic plant."""
