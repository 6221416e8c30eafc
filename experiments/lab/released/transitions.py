from experiments.lab.analysis.transitions import Transition, fit_transition  # noqa: F401
