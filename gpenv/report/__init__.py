"""Pictures of runs and envs."""
