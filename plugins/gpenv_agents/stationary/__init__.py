"""Safe active learning on plants that settle at each setting."""
