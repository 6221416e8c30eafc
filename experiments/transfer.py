"""Does training on max and med first teach sum where sum alone fails, and what is then forgotten?

Sum alone gets as many steps as a whole transfer run. With --schedule fixed, the ramp to sum takes
1,000 steps from --switch on. With --schedule stop-rule it takes 2,000 from when that rule fires, on
half as much data. Claims C9 and C10; the study's figure 5. 48 runs a schedule under laptop.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from typing import Any

from experiments.lab import flags, study
from experiments.lab.views import courses
from listops import console

SOURCES = ("max", "med", "max,med")
HALF_THE_DATA = {"train_equations": 22_500, "validation_equations": 2_500}


def main() -> int:
    parser = study.parser(__doc__, varied=["curriculum", "switch_on_stop", "stop_rule"])
    parser.add_argument("--schedule", choices=("fixed", "stop-rule"), default="fixed")
    parser.add_argument("--switch", type=flags.positive, metavar="STEP", help="default 3000")
    given = parser.parse_args()
    waits = given.schedule == "stop-rule"
    if waits and given.switch:
        parser.error("--switch goes with --schedule fixed")
    start, ramp = (0, 2_000) if waits else (given.switch or 3_000, 1_000)
    if given.quick:
        start, ramp = min(start, 2), 2
    defaults: dict[str, Any] = {"widths": [24, 32, 48, 128], "layers": [2], "evaluate_every": 500}
    this = study.Study(
        f"transfer_{given.schedule}", given, **defaults | (HALF_THE_DATA if waits else {})
    )

    arms: dict[str, dict[str, Any]] = {"sum alone": {}}
    for source in SOURCES:
        arms[f"from {source}"] = {
            "curriculum": f"{start}:{source} {start + ramp}:sum",
            "switch_on_stop": waits,
        }
    grids = {arm: this.by_shape(ops="sum", stop_rule=False, **arms[arm]) for arm in arms}
    curves = this.run(
        {f"{arm}, {shape}": grids[arm][shape] for shape in grids["sum alone"] for arm in arms}
    )
    digits = courses.digits_over_time(curves, len(arms))
    return this.finish(*courses.transfer(curves, len(arms)), digits=digits)


if __name__ == "__main__":
    console.run(main)
