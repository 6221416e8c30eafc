"""Do transitions grow with operands + depth, and with the equations' length and complexity?

All3 with 3 to 5 operands at depths 2 to 4, at one context of 512. Parameters are counted without
embeddings. Claim C14; the study's figures 9 to 12 and 19. 216 runs under laptop.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

import numpy as np

import kc
import listops
from experiments.lab import plots, size_plots, study
from experiments.lab.curves import fitted, transition_table
from experiments.lab.tables import table
from listops import console

OPERANDS, DEPTHS = (3, 4, 5), (2, 3, 4)
CELLS = {f"{k} operands, depth {d}": {"operands": k, "depth": d} for k in OPERANDS for d in DEPTHS}
TASK, SAMPLE = listops.Task("all3"), 2_000


def main() -> int:
    given = study.parser(__doc__, varied=["depth", "operands"]).parse_args()
    this = study.Study("nesting", given, context=512, evaluate_every=study.AT_THE_END)
    curves = this.run({name: this.grid(ops=TASK.name, **cell) for name, cell in CELLS.items()})
    fits = fitted({name: curve.without_embeddings() for name, curve in curves.items()})

    texts = {
        n: list(listops.generate(TASK, SAMPLE, depth=c["depth"], operands=c["operands"]))
        for n, c in CELLS.items()
    }
    samples: dict[str, dict[str, list[float]]] = {
        "equation length": {n: [len(listops.equation(t)) for t in texts[n]] for n in CELLS},
        "combined complexity": {n: [kc.combined_complexity(t) for t in texts[n]] for n in CELLS},
    }
    means = {
        f"mean {what}": {n: float(np.mean(x)) for n, x in by.items()}
        for what, by in samples.items()
    }

    figure, axes = plots.panels(3, size=(4.8, 4))
    against = means | {
        "operands + depth": {name: sum(cell.values()) for name, cell in CELLS.items()}
    }
    for ax, (what, x) in zip(axes, against.items(), strict=True):
        size_plots.draw_against(ax, x, fits, plots.colour(TASK.name))
        ax.set(xlabel=what, ylabel="transition (parameters without embeddings)")
    size_plots.key(figure, fits, plots.colour(TASK.name))

    sizes, axes = plots.panels(4, columns=2, size=(5.5, 4))
    for (what, by_cell), left, right in zip(samples.items(), axes[::2], axes[1::2], strict=True):
        left.boxplot(
            list(by_cell.values()), tick_labels=list(CELLS), orientation="horizontal", sym="."
        )
        left.set(xscale="log", xlabel=what)
        grid = np.reshape(list(means[f"mean {what}"].values()), (len(OPERANDS), len(DEPTHS)))
        plots.heat_map(right, grid, OPERANDS, DEPTHS, f"mean {what}", numbers=".0f")
        right.set(xlabel="depth", ylabel="operands")

    rows = []
    for name, curve in curves.items():
        shares = [run["training_data"][TASK.name]["too_long_share"] for run in curve.done]
        rows.append([name, *(x[name] for x in means.values()), max(shares, default=np.nan)])
    facts = table(["", *means, "share drawn again as too long"], rows)
    return this.finish(f"{transition_table(curves)}\n\n{facts}", figure, sizes=sizes)


if __name__ == "__main__":
    console.run(main)
