"""Training one run, or a stack of them, and scoring it. Nothing here writes a file."""
