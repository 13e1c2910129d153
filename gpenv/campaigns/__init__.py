"""Measuring a real plant over days, from any number of processes. All state is in the journal."""
