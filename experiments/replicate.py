"""Train what the replication still lacks: all 15 tasks at the study's setting, for 20,000 steps.

Part A is for figure 1, B for 2 and 4, and C for 5. A task of B gets the next width until it has
learned. --grid trains one of the further grids instead, each into a folder of its own. The same
command resumes, and docs/methods.md has the rules.
"""

from dataclasses import replace
from functools import partial
from statistics import fmean

from experiments import lab
from experiments.lab import ALL3, flags
from listops import console

HOURS = 45  # of one core: the mixtures get further seeds while these last
WIDTHS = [8, 12, 16, 24, 32, 48, 64, 96]
OTHERS = [task for task in lab.TASKS if task not in ("max", "med", ALL3, "sum")]
MIXTURES = [task for task in OTHERS if "sum" in task]
grid = partial(lab.grid, protocol="paper", past_stop=True, steps=lab.BUDGET, layers=2, seeds=5)

A = grid(ops=["max", "med"], width=[8, 12, 16, 24]) + grid(ops=ALL3, width=[12, 16, 24, 32, 48])
A += grid(ops="sum", width=[16, 24, 48, 64]) + grid(ops="sum", width=96, seeds=3)
B = grid(ops=[task for task in OTHERS if task not in MIXTURES], width=[8, 12, 16])
B += grid(ops=MIXTURES, width=[12, 16, 24, 32], seeds=3)
RAMP = dict(curriculum="0:max,med 1000:sum", switch_on_stop=True, evaluate_every=500)
C = grid(ops="sum", width=24, **RAMP)
POSSIBLE = C + grid(ops=lab.TASKS, width=WIDTHS)
Done = dict[str, lab.Run]  # by the identity of the planned run

# Can a small model not hold sum, or only not find it? Four ways to teach it, for a long time.
LONG = dict(protocol="repeats", cooldown=0, steps=200_000, evaluate_every=5_000, layers=2, seeds=5)
MORE_ZEROS = [37, *[7] * 9]  # each digit is replaced by 0 with probability 0.3
long = partial(lab.grid, **LONG, checkpoint_every=20_000, width=[8, 12, 16, 24])
PATIENCE = long(ops="sum", width=[8, 12, 16, 24, 32]) + long(ops=ALL3)
PATIENCE += long(ops="sum", curriculum="10000:max,med 11000:sum")
PATIENCE += long(ops="sum", digit_weights=MORE_ZEROS)
PATIENCE += long(ops=["max", "med"], width=[4, 6, 8, 12])
# Does the products' precision change how soon sum is learned? This is the side of float32.
PRECISION = grid(ops="sum", width=24, seeds=range(5, 10), **RAMP)
PRECISION += grid(ops="sum", width=24, seeds=range(5, 20))
FURTHER = {"patience": PATIENCE, "precision": PRECISION}


def earlier() -> Done:
    """Under a constant rate, the first 20,000 steps of a longer run are the planned run."""
    runs = lab.find(lab.COMMITTED / s.name for s in lab.replication(lab.TASKS))
    longer = runs.where(lambda run: run.record["steps"] >= lab.BUDGET != run.settings.steps)
    return {replace(x.settings, steps=lab.BUDGET, past_stop=True).identity: x for x in longer}


def widened(runs: list[lab.Settings], done: Done) -> list[lab.Settings]:
    """One task's runs, and the next width for as long as the widest has ended without learning."""
    width = max(s.width for s in runs)
    widest = [s for s in runs if s.width == width]
    if width == WIDTHS[-1] or any(s.identity not in done for s in widest):
        return runs
    if fmean(done[s.identity].accuracy for s in widest) >= lab.LEARNED:
        return runs
    return widened(runs + [replace(s, width=WIDTHS[WIDTHS.index(width) + 1]) for s in widest], done)


def missing(own: lab.Runs) -> dict[str, list[lab.Settings]]:
    """Each part's runs still to train, the longest first. A further seed, once begun, is ended."""
    done = earlier() | {run.settings.identity: run for run in own}
    b = [run for task in OTHERS for run in widened([s for s in B if s.ops == task], done)]
    parts, hours = dict(A=A, C=C, B=b), sum(run.record["seconds"] for run in own) / 3600
    first = [s for s in b if s.ops in MIXTURES and s.seed == 0]
    for seed in 3, 4:
        more = [replace(s, seed=seed, data_seed=seed) for s in first]
        if hours < HOURS or any(s.identity in done for s in more):
            parts[f"B, seed {seed}"] = more
    return {
        name: sorted((s for s in runs if s.identity not in done), key=lambda s: (-s.width, s.seed))
        for name, runs in parts.items()
    }


def to_keep(own: lab.Runs) -> list[str]:
    """The folder of each task's narrowest model that has learned."""
    tasks = own.where(lambda run: run.accuracy >= lab.LEARNED).by("ops", "curriculum").values()
    return [min(x, key=lambda r: (r.settings.width, r.settings.seed)).folder.name for x in tasks]


def main() -> int:
    own_flags = {
        "--grid": dict(choices=FURTHER, help="train this grid, and not the replication"),
        "--dry-run": flags.switch("print the cost on a CPU, and stop"),
    }
    given = flags.parse(__doc__, flags.OUT, own_flags, flags.WHERE, flags.WORKERS)
    sweep = lab.Sweep(given["out"], given.get("workers"), given.get("scheduler"))
    while True:  # each part is planned from the results before it
        if name := given.get("grid"):
            own, untrained = sweep.survey(FURTHER[name])
            parts = {name: sorted(untrained, key=lambda s: s.seed)}
        else:
            parts = missing(own := sweep.survey(POSSIBLE)[0])
        left = ([s for s in runs if s.name not in sweep.failures] for runs in parts.values())
        if "dry_run" in given or not (runs := next(filter(None, left), None)):
            break
        sweep.train(replace(s, **flags.where(given)) for s in runs)
    if "dry_run" in given:
        rows = ({"part": n, "to train": len(x), "hours": lab.hours(x)} for n, x in parts.items())
        print(lab.as_text(rows))
    print("Weights to keep:", *to_keep(own) or ["none yet"])
    return sweep.list_failures()


if __name__ == "__main__":
    console.run(main)
