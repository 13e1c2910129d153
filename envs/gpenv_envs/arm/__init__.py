"""A robot arm with seven joints."""
