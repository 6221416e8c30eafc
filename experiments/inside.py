"""Which sublayers does a model need, and along which path does an operand reach its result?

Replaces each sublayer by its mean, then patches activations between equations that differ in one
operand. Beyond the study. Reads a stored run, and takes seconds.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

import numpy as np

import listops
from experiments.lab import flags, interventions, plots, records, score
from experiments.lab.questions import Asker
from experiments.lab.tables import score_table
from listops import console
from listops.operations import completed

PAIRS = 100


def main() -> None:
    parser = console.Parser(description=__doc__)
    parser.add_argument("--run", required=True, help="a run's folder, or a model file")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--ops", metavar="TASK", help="of the test set (default: the run's)")
    parser.add_argument("--count", type=flags.positive, default=1_000, help="of equations")
    parser.add_argument("--expression", help="its shape is patched, with random digits")
    given = parser.parse_args()
    asker = Asker.of(given.run)
    model, settings = asker.model, asker.settings
    task = settings.task(given.ops)
    template = listops.parse(given.expression or "({0}1({0}23))".format(task.symbols[-1]))
    asker.whole(asker.equation(template))

    means = interventions.mean_outputs(model, asker.probe_set(task.name, given.count, "validation"))
    models = {"nothing": model} | {
        n: interventions.with_constant(model, n, means[n]) for n in means
    }
    test = asker.probe_set(task.name, given.count)
    scores = {name: score.scores(score.attempts(each, test)) for name, each in models.items()}
    texts = interventions.pairs(str(template), completed(task), PAIRS, not settings.no_steps)
    moved, whole = interventions.patching(model, texts)

    figure, (left, right) = plots.panels(2, size=(6, 4))
    left.barh(list(scores), [s["accuracy"] for s in scores.values()], color=plots.colour(task.name))
    left.axvline(scores["nothing"]["baseline"], color="black", linestyle=":")
    left.set(
        xlim=(0, 1),
        xlabel=f"accuracy on {task.name} (dotted: guessing)",
        ylabel="replaced by its mean",
    )
    left.invert_yaxis()
    tokens = [a if a == b else "?" for a, b in zip(*texts[0], strict=True)][:-1]
    shares = np.array(list(moved.values()))
    plots.heat_map(
        right, shares, list(moved), tokens, "share of the change carried", vmin=0, vmax=1
    )
    right.set(xlabel="token, of one example (?: the operand that differs)", ylabel="patched")
    plots.save(figure, given.out / "inside.png")

    patched = {name: each.tolist() for name, each in moved.items()}
    entry = {"run": given.run, "ops": task.name, "mean_replaced": scores, "example": texts[0]}
    records.write_findings(
        given.out / "inside.json", [entry | {"patched": patched, "logits": whole}]
    )
    print(score_table("replaced by its mean", scores))
    print(f"The changed operand moves the choice of the result by {whole:.2f} logits.")
    print(f"Figure: {given.out / 'inside.png'}")


if __name__ == "__main__":
    console.run(main)
