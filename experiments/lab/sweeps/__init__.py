"""Training many runs: their grid, their jobs, the workers, the search and the cost."""
