"""Learning the kernel itself: a search over sums and products, after Duvenaud and others (2013)."""
