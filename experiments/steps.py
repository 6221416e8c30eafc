"""Without a chain of thought, how many more parameters does a task need?

The study's figure 7. An equation then goes straight from the expression to its answer.
"""

from experiments import lab

TASKS, BOTH = ["max", "med", "sum", lab.ALL3], [False, True]
FULL = dict(ops=TASKS, no_steps=BOTH)  # at the protocol's widths and seeds
RECORDED = lab.recorded(ops=TASKS, no_steps=BOTH, width=[4, 6, 8, 12, 16, 24, 32, 48, 64])


def show(runs: lab.Runs, page: lab.Page) -> None:
    curves = runs.by("ops", "no_steps")
    panels = {t: {"with steps": curves[t, False], "without": curves[t, True]} for t in TASKS}
    page.figure(lab.plots.by_size(panels))
    page.fits(runs.curves(pool=["layers"]))
    for task in "sum", lab.ALL3:
        ratio = curves[task, True].transition() / curves[task, False].transition()
        page.claim("C12", f"{task}: the transition without steps over that with", ratio, above=1)
    giants = curves[lab.ALL3, True].where(lambda run: run.record["parameters"] > 10_000_000)
    part = "all3 without steps: accuracy at over 10 million parameters"
    page.claim("C12", part, lab.mean(giants.by_seed()), below=lab.LEARNED)


if __name__ == "__main__":
    lab.main(__doc__, FULL, RECORDED, show)
