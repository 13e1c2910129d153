"""Models of plants whose response depends on the past."""
