"""Pictures and pages of runs, campaigns, studies and envs."""
