"""What does a model compute? Finds the frequencies of the digits that it uses, and ablates them.

Also tests for a number line, finds the heads that gather the operands, and breaks errors down by
the layout of the brackets. Of a run with --keep-every, it shows how all that formed. Reads stored
runs, and takes seconds.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
if __name__ == "__main__":
    from listops.console import starting

    starting()

from experiments.lab import records
from experiments.lab.figures import mechanisms, plots
from experiments.lab.probes import attention, mechanism
from experiments.lab.probes.forced import Steps
from experiments.lab.probes.stored import StoredModel, readable
from experiments.lab.probes.sublayers import activations
from experiments.lab.sweeps import flags
from listops import console


def main() -> int:
    parser = console.Parser(description=__doc__)
    parser.add_argument("--run", required=True, nargs="+", help="folders or model files")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument(
        "--ops", metavar="TASK", help="of the test set (default: the run's sums, or else its task)"
    )
    parser.add_argument("--count", type=flags.positive, help="of equations (default: the run's)")
    parser.add_argument("--head", type=int, help="draw only this head's heat maps, from 0")
    flags.add_format(parser)
    given = parser.parse_args()

    found, models = [], readable(given.run, StoredModel.of)
    for stored in models.values():
        attention.heads_of(stored.config, given.head)
    for at, stored in models.items():
        run, ops = given.run[at], stored.usual_ops if given.ops is None else given.ops
        equations = stored.probe_set(ops, given.count or stored.settings.test_equations)
        entry = {"run": run} | mechanism.examine(stored, ops, equations)
        equation, test = min(equations, key=len), Steps.of(equations, stored.task.modulus)
        (seen,) = activations(stored.model, [equation])
        heads = attention.heads_of(stored.config, given.head)
        figures = {"mechanism": mechanisms.figure(entry, run)}
        figures["heads"] = attention.heat_maps(equation, seen, heads, run)
        if points := mechanism.forming(Path(run), entry["frequencies"], test):
            entry["forming"], figures["forming"] = points, mechanisms.forming(points, run)
        for name, figure in figures.items():
            plots.save(figure, given.out / f"{name}_{at}.{given.figure_format}")
        found.append(entry)
    records.write_findings(given.out / "mechanism.json", found)
    print(mechanisms.summary(found))
    print(f"Figures: {given.out / '*_N'}.{given.figure_format}, in the order of --run")
    return 1 if len(models) < len(given.run) else 0


if __name__ == "__main__":
    console.run(main)
