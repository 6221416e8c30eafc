"""Train, load and compare runs. docs/reference.md has these names, and docs/code.md the rest."""

from experiments.lab import plots, probes
from experiments.lab.archives import COMMITTED
from experiments.lab.display.tables import score_table
from experiments.lab.explorer import write_explorer
from experiments.lab.plots.sizes import plot
from experiments.lab.records import write_json
from experiments.lab.report import claims, flags
from experiments.lab.report.claims import BUDGET
from experiments.lab.report.folder import replacing_report
from experiments.lab.report.overview import missing, overview
from experiments.lab.report.page import Page
from experiments.lab.report.plans import (
    among,
    by_collection,
    every_run,
    prototype,
    recorded,
    replication,
    runs_for,
)
from experiments.lab.report.script import main, probe
from experiments.lab.report.webpage import write_report
from experiments.lab.runs import asking, asking_files
from experiments.lab.runs.finding import find
from experiments.lab.runs.fitting import fit
from experiments.lab.runs.many import Runs
from experiments.lab.runs.run import LEARNED, Run, load
from experiments.lab.runs.table import history, table, write_csv
from experiments.lab.runs.train import train
from experiments.lab.settings import Settings
from experiments.lab.stats.curves import grouped
from experiments.lab.stats.intervals import Estimate, Transition, difference, mean, weighted_sum
from experiments.lab.stats.laws import PowerLaw, across_tasks, forecast, misses, off_the_law
from experiments.lab.sweeps.cost import hours
from experiments.lab.sweeps.executors import in_parallel
from experiments.lab.sweeps.grids import grid
from experiments.lab.sweeps.sweep import Sweep, sweep
from kc.measure import TASKS
from listops.printing import as_text

ALL3 = "max,med,sum"

__all__ = ["Run", "Runs", "find", "fit", "history", "load", "plot", "sweep", "table", "train"]
# For an experiment.
__all__ += ["Page", "Settings", "grid", "main", "probe", "prototype", "recorded", "replication"]
__all__ += ["ALL3", "BUDGET", "COMMITTED", "LEARNED", "TASKS", "plots", "probes"]
__all__ += ["Estimate", "Transition", "difference", "mean", "weighted_sum"]
__all__ += ["PowerLaw", "across_tasks", "forecast", "misses", "off_the_law"]
# For other commands.
__all__ += ["Sweep", "asking", "asking_files", "flags", "hours", "in_parallel", "runs_for"]
__all__ += ["as_text", "claims", "grouped", "score_table", "write_csv", "write_json"]
__all__ += ["missing", "overview", "replacing_report", "write_explorer", "write_report"]
__all__ += ["among", "by_collection", "every_run"]
