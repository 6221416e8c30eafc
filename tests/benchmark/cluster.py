"""A sweep's job on a Dask worker beside the same job on a local one, in turns on one core."""

import importlib.util
import statistics

from experiments.lab.figures.tables import table
from experiments.lab.sweeps import sweep, workers
from experiments.lab.training.settings import under
from tests.benchmark.race import confined

FEW = {"train_equations": 2_000, "validation_equations": 10, "test_equations": 10}
RUNS = {
    "laptop, width 24": under("laptop", width=24, steps=400, **FEW),
    "paper, width 32": under("paper", width=32, steps=15, **FEW),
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
            jobs, ratios = [sweep.Job([settings], None, [None])], []
            for _ in range(rounds):
                here = step_seconds(workers.on_this_machine(sweep.work, jobs, 1))
                there = step_seconds(
                    workers.on_cluster(sweep.work, jobs, cluster.scheduler_address)
                )
                ratios.append(there / here)
            quartiles = statistics.quantiles(ratios, method="inclusive")
            found[name] = {"ratio": quartiles[1], "quartiles": quartiles[::2]}
    return found


def step_seconds(ending):
    ((_, outcome),) = ending
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome[0][1]["step_seconds"]


def show(found):
    if not found:
        print("the cluster is left out: install the extra dask")
        return
    rows = [
        [name, "{:.2f} ({:.2f} to {:.2f})".format(each["ratio"], *each["quartiles"])]
        for name, each in found.items()
    ]
    print(table(["run", "a Dask worker's time over a local one's (quartiles)"], rows), "\n")
