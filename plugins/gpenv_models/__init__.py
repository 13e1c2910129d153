"""The built-in Gaussian-process models."""
