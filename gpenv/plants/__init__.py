"""A machine's description, its envs, and its measurements."""
