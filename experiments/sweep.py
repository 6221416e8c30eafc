"""Train a grid of tasks, widths, layers and seeds, and fit each task's transition.

python experiments/sweep.py --tasks max med --widths 4,8,12,16 --seeds 3 --out runs/sweep
python experiments/sweep.py --tasks max --widths 4,6,8 --vary weight_decay=0,0.1 --out runs/decay
python experiments/sweep.py --tasks max med sum --search --out runs/search
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
if __name__ == "__main__":
    from listops.console import starting

    starting()

from dataclasses import asdict
from typing import Any

from experiments.lab.analysis import Setup, groups
from experiments.lab.figures import sizes
from experiments.lab.studies import script
from experiments.lab.training import keywords
from experiments.lab.training.settings import flag_of
from listops import console
from listops.errors import BadInput

GRID_FLAGS = {"ops": "tasks", "width": "widths", "seed": "seeds"}


def axes_of(given: dict[str, Any]) -> dict[str, list[Any]]:
    axes = {"ops": given["tasks"]} if given["tasks"] else {}
    for name, values in map(keywords.axis_from_text, given["vary"]):
        flag = GRID_FLAGS.get(name, name)
        if given.get(flag) is not None:
            raise BadInput(f"--vary {name} cannot be used with {flag_of(flag)}")
        if name in axes:
            raise BadInput(f"--vary {name} is given twice")
        axes[name] = values
    if "ops" not in axes:
        raise BadInput("--tasks is required (see --help)")
    if "device" in axes:
        raise BadInput("the device changes no result, so a sweep cannot vary it: use --device")
    return axes


def main() -> int:
    parser = script.parser(__doc__)
    parser.add_argument("--tasks", nargs="+", metavar="TASK", help="as max,med sum")
    parser.add_argument(
        "--vary",
        action="append",
        default=[],
        metavar="NAME=V1,V2",
        help="a curve for each value of any setting; repeatable. Use ; if a value has commas",
    )
    parser.add_argument(
        "--search",
        action="store_true",
        help="train only the widths around each transition, which one seed finds by bisection",
    )
    this = script.Study("sweep", given := parser.parse_args())
    found = this.train(this.varied(axes := axes_of(vars(given))), given.search)
    curves = groups.curves(found.values(), pooled={"layers"} - axes.keys())
    setup, shown = Setup(this.name, asdict(this.planned[0])), [sizes.transition_table(curves)]
    if given.vary:
        setup.budget += ", except for what a curve's name says"
        shown.append(sizes.accuracy_table(curves))
    return this.publish([script.Exhibit(this.name, [*shown, sizes.by_task(curves)], setup)])


if __name__ == "__main__":
    console.run(main)
