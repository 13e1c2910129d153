"""An electromagnetic valve."""
