"""One plain script for each question. What they share is in experiments.lab."""
