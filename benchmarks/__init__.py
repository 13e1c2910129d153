"""Measurements of safety and speed. `make benchmarks` runs them, and writes their tables into docs/."""
