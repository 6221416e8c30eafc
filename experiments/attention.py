"""Where does a model look while it works, and how much of that goes to the operands?

Draws one equation for each stored run, and measures the share over a test set.
Claim C11; the study's figure 15. Takes seconds.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
if __name__ == "__main__":
    from listops.console import starting

    starting()

import numpy as np

from experiments.lab import records, studies
from experiments.lab.figures import plots
from experiments.lab.figures.tables import table
from experiments.lab.probes import attention
from experiments.lab.probes.stored import StoredModel, readable
from experiments.lab.probes.sublayers import activations, layer_of
from experiments.lab.sweeps import flags
from listops import console


def main() -> int:
    parser = console.Parser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--run", nargs="+", help="folders or model files")
    flags.add_recorded(source)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--expression", help="to draw (default: (%%12(%%345)), or its like)")
    parser.add_argument("--layer", type=int, help="to draw, from 0 (default: the last)")
    parser.add_argument("--head", type=int, help="to draw, from 0 (default: all, and their mean)")
    parser.add_argument(
        "--token", type=int, help="to highlight (default: the first result's writer)"
    )
    parser.add_argument(
        "--ops", metavar="TASK", help="of the test set (default: the run's sums, or else its task)"
    )
    parser.add_argument("--count", type=flags.positive, default=1_000, help="of equations")
    flags.add_format(parser)
    given = parser.parse_args()
    if given.recorded:  # which refuses the flags that are for --run
        return studies.launch("sublayers")

    found, models = [], readable(given.run, StoredModel.of)
    for at, stored in models.items():
        run, model = given.run[at], stored.model
        ops, heads = stored.usual_ops, attention.heads_of(stored.config, given.head)
        example = stored.example("(?12(?345))", stored.settings.task(ops).symbols[0])
        expression = stored.parse(example if given.expression is None else given.expression)
        equation = stored.whole(stored.equation(expression))
        first = attention.results_or_answer(equation)[0]
        token = first.writer if given.token is None else given.token
        if not 0 <= token < len(equation) - 1:
            parser.error(f"--token must be from 0 to {len(equation) - 2}, not {token}")
        (seen,) = activations(model, [equation])
        layer = layer_of(model, given.layer)
        figures = {"attention": attention.figure(equation, seen, layer, token, run, given.head)}
        figures["heads"] = attention.heat_maps(equation, seen, heads, run)
        for name, figure in figures.items():
            plots.save(figure, given.out / f"{name}_{at}.{given.figure_format}")
        if stored.settings.no_steps:
            print(f"{run} writes no steps, so it has a figure but no share", file=sys.stderr)
            continue

        equations = stored.probe_set(ops := ops if given.ops is None else given.ops, given.count)
        weights = map(attention.all_weights, activations(model, equations))
        shares, even = attention.operand_share(weights, equations)
        for (layer, head), share in np.ndenumerate(shares):
            found.append(
                {"run": run, "ops": ops, "layer": layer, "head": head}
                | {"share": float(share), "even": even}
            )

    records.write_findings(given.out / "attention.json", found)
    header = [
        "run",
        "tested on",
        "layer",
        "head",
        "share on the operands",
        "if attention were even",
    ]
    print(table(header, [list(entry.values()) for entry in found]))
    print(f"Figures: {given.out / '*_N'}.{given.figure_format}, in the order of --run")
    return 1 if len(models) < len(given.run) else 0


if __name__ == "__main__":
    console.run(main)
