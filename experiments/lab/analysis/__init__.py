"""Curves, fits and verdicts, from records alone and without the trainer."""

from experiments.lab.analysis.curves import Curve, fitted, present, shape_of, shared_shapes
from experiments.lab.analysis.findings import Setup, Verdicts, claim
from experiments.lab.analysis.results import ALL3
from experiments.lab.analysis.verdicts import Estimate, Part, before, difference, judge, mean

__all__ = ["ALL3", "Curve", "Estimate", "Part", "Setup", "Verdicts", "before", "claim"]
__all__ += ["difference", "fitted", "judge", "mean", "present", "shape_of", "shared_shapes"]
