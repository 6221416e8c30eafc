"""Fitted to four tasks, does the power law predict the transitions of the other 11?

docs/methods.md has the rules.
"""

import math
from dataclasses import replace
from statistics import fmean

from experiments import lab
from experiments.lab import ALL3, TASKS, plots

KNOWN = ["max", "med", ALL3, "sum"]
NEW = [task for task in TASKS if task not in KNOWN]
FULL = dict(ops=TASKS)
RECORDED = lab.replication(TASKS)


def show(runs: lab.Runs, page: lab.Page) -> None:
    fits, KC = runs.transitions(TASKS), runs.complexities(TASKS, "revised")
    figure, (ax,) = plots.panels(size=(6, 4.4))
    page.figure(figure)
    if not all(fits[task].midpoint for task in KNOWN):
        page.text("To fit the law, each of max, med, all3 and sum needs a transition.")
        return
    # Only the scatter about the line counts: one open interval would open the predictions too.
    exact = {task: replace(fit, low=fit.midpoint, high=fit.midpoint) for task, fit in fits.items()}
    law = lab.PowerLaw({task: KC[task] for task in KNOWN}, exact)
    predicted = {task: law.predict(KC[task]) for task in NEW}
    sizes = {task: math.exp(log.value) for task, log in predicted.items()}
    plots.prediction(ax, predicted.values())
    plots.against(ax, sizes, fits, log=True)
    page.text(f"Fitted to max, med, all3 and sum, KC = {law}.")
    page.table(
        {"": task, "KC": KC[task], "predicted": predicted[task].exp(""), "measured": fits[task]}
        for task in NEW
    )
    if all(fits.values()):
        page.claim(None, "new tasks off the law", lab.off_the_law(predicted, fits), below=2)
        log_sizes = {task: log.value for task, log in predicted.items()}
        errors = lab.misses(log_sizes, {task: fits[task] for task in NEW})
        page.text(f"On average it misses by a factor of {math.exp(fmean(errors.values())):.2f}.")


if __name__ == "__main__":
    lab.main(__doc__, FULL, RECORDED, show)
