"""The built-in simulated plants."""
