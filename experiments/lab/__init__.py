"""Train, load and compare runs. docs/running.md has these names, and docs/code.md the rest."""

from experiments.lab import asking, claims, flags, plots, probes
from experiments.lab.estimate import hours
from experiments.lab.executors import in_parallel
from experiments.lab.explorer import write_explorer
from experiments.lab.grids import grid
from experiments.lab.intervals import Estimate, difference, mean, weighted_sum
from experiments.lab.laws import PowerLaw, across_tasks, forecast, misses, off_the_law
from experiments.lab.page import BUDGET, Page
from experiments.lab.records import COMMITTED, write_json
from experiments.lab.rows import table, write_csv
from experiments.lab.run import LEARNED, Run, load
from experiments.lab.runs import Runs, find, fit, plot, recorded, replication
from experiments.lab.script import main, probe, runs_for
from experiments.lab.settings import Settings
from experiments.lab.sweeps import Sweep, sweep
from experiments.lab.text import as_text, score_table
from experiments.lab.training import train
from experiments.lab.transitions import Transition
from experiments.lab.webpage import write_report
from kc.measure import TASKS

ALL3 = "max,med,sum"

__all__ = ["Run", "Runs", "find", "fit", "load", "plot", "sweep", "table", "train"]
# For an experiment.
__all__ += ["Page", "Settings", "grid", "main", "probe", "recorded", "replication"]
__all__ += ["ALL3", "BUDGET", "COMMITTED", "LEARNED", "TASKS", "plots", "probes"]
__all__ += ["Estimate", "Transition", "difference", "mean", "weighted_sum"]
__all__ += ["PowerLaw", "across_tasks", "forecast", "misses", "off_the_law"]
# For other commands.
__all__ += ["Sweep", "asking", "flags", "hours", "in_parallel", "runs_for"]
__all__ += ["as_text", "claims", "score_table", "write_csv", "write_json"]
__all__ += ["write_explorer", "write_report"]
