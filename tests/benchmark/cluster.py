"""A sweep's job on a Dask worker beside the same job on a local one, in turns on one core."""

import importlib.util
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

from experiments import lab
from tests.benchmark.race import confined, with_quartiles

FEW = {"train_equations": 2_000, "validation_equations": 10, "test_equations": 10}
RUNS = {
    "laptop, width 24": lab.Settings.under("laptop", width=24, steps=400, **FEW),
    "paper, width 32": lab.Settings.under("paper", width=32, steps=15, **FEW),
}


def compare(rounds, runs=RUNS):
    """The seconds of training steps there over those here. Nothing without Dask."""
    if not importlib.util.find_spec("distributed"):
        return {}
    from distributed import LocalCluster

    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    found = {}
    with confined("cpu", 1), LocalCluster(host="127.0.0.1", **options) as cluster:
        for name, settings in runs.items():
            ratios = []
            for _ in range(rounds):
                here = step_seconds(settings)
                ratios.append(step_seconds(settings, cluster.scheduler_address) / here)
            quartiles = statistics.quantiles(ratios, method="inclusive")
            found[name] = {"ratio": quartiles[1], "quartiles": quartiles[::2]}
    return found


def step_seconds(settings, scheduler=None):
    with TemporaryDirectory() as out:
        sweep = lab.Sweep(Path(out), scheduler=scheduler, progress=False)
        runs = sweep.train([settings])
        for error in sweep.failures.values():
            raise error
        return runs[0].record["step_seconds"]


def show(found):
    if not found:
        print("the cluster is left out: install the extra dask")
        return
    column = "a Dask worker's time over a local one's (quartiles)"
    print(lab.as_text({"run": name, column: with_quartiles(x)} for name, x in found.items()), "\n")
