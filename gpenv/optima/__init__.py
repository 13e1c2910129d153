"""What is best within a safe set: one setting, a map over operating points, or a front."""
