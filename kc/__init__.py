"""The Kolmogorov complexity of ListOps tasks. docs/methods.md gives the rules and the method."""

from kc.measure import combined_complexity, complexity, mean_combined_complexity
from kc.programs import source

__all__ = ["combined_complexity", "complexity", "mean_combined_complexity", "source"]
