"""Do some models lean more on attention, and others on the feed-forward layer?

Compares two groups of stored runs, such as all3 and sum models, token by token on one test set.
Claim C11; the study's figures 6 and 14. Takes seconds.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
if __name__ == "__main__":
    from listops.console import starting

    starting()

from experiments.lab import records, studies
from experiments.lab.figures import plots
from experiments.lab.figures.tables import table
from experiments.lab.probes import sublayers
from experiments.lab.probes.stored import StoredModel, readable
from experiments.lab.sweeps import flags
from listops import console
from listops.errors import BadInput
from minigpt import GPT


def main() -> int:
    parser = console.Parser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--run", nargs="+", help="the first group")
    flags.add_recorded(source)
    parser.add_argument("--against", nargs="+", metavar="RUN", help="the second")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument(
        "--ops", default="sum", metavar="TASK", help="of the test set (default sum)"
    )
    parser.add_argument("--layer", type=int, help="from 0 (default: the last)")
    parser.add_argument("--count", type=flags.positive, default=1_000, help="of equations")
    flags.add_format(parser)
    given = parser.parse_args()
    if given.recorded:  # which refuses the flags that are for --run
        return studies.launch("sublayers")
    if not given.against:
        parser.error("--run needs --against")
    sides = [(side, readable(side, StoredModel.of)) for side in (given.run, given.against)]
    groups, names = [[*own.values()] for _, own in sides], [[s[n] for n in own] for s, own in sides]
    equations, *others = (a.probe_set(given.ops, given.count) for group in groups for a in group)
    if any(other != equations for other in others):
        raise BadInput("these runs have different test sets: their data settings must agree")

    def measured(model: GPT) -> dict[str, sublayers.Sample]:
        layer, seen = (
            sublayers.layer_of(model, given.layer),
            sublayers.activations(model, equations),
        )
        return sublayers.log_ratios([sublayers.norms(each, layer) for each in seen])

    first, second = (sublayers.pooled([measured(each.model) for each in group]) for group in groups)

    tasks = [group[0].settings.ops for group in groups]
    picture = given.out / f"sublayers.{given.figure_format}"
    plots.save(sublayers.figure(first, second, *tasks), picture)
    found = [{"sublayer": n} | sublayers.compare(first[n], second[n]) for n in first]
    about = {"first": names[0], "second": names[1], "ops": given.ops, "layer": given.layer}
    records.write_findings(given.out / "sublayers.json", (about | entry for entry in found))
    print(table(list(found[0]), [list(entry.values()) for entry in found]))
    print(f"First minus second, on {len(equations):,} equations. Figure: {picture}")
    return 0 if names == [given.run, given.against] else 1


if __name__ == "__main__":
    console.run(main)
