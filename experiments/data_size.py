"""How much training data and how much context does all3 need, at width 128 with 2 layers?

With rows, equations longer than the context are left out of training, but not out of the test.
42 runs under laptop, the long contexts slow.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import study
from experiments.lab.views import sizes
from listops import console

SHALLOW, DEEP = "3 operands, depth 2", "5 operands, depth 4"
FIXED = {SHALLOW: {}, DEEP: {"operands": 5, "depth": 4}}
# Each panel: its expressions and the setting that varies, then that setting's values.
PANELS = {
    (SHALLOW, "train_equations"): [500, 1_500, 5_000, 15_000, 45_000],
    (SHALLOW, "context"): [24, 32, 48, 64, 128],
    (DEEP, "context"): [32, 64, 128, 256, 512],
}


def main() -> int:
    given = study.parser(__doc__, varied=["context", "depth", "operands"]).parse_args()
    this = study.Study(
        "data_size", given, widths=[128], layers=[2], evaluate_every=study.AT_THE_END
    )
    panels = {key: values[:2] if given.quick else values for key, values in PANELS.items()}
    curves = this.run(
        {
            (title, name, x): this.grid(ops="all3", **this.one_shape(), **FIXED[title], **{name: x})
            for (title, name), values in panels.items()
            for x in values
        }
    )
    columns = {key: {x: curves[*key, x] for x in values} for key, values in panels.items()}
    return this.finish(*sizes.against_settings(columns))


if __name__ == "__main__":
    console.run(main)
