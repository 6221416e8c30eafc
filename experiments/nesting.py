"""Do transitions grow with operands + depth, and with the equations' length and complexity?

All3 with 3 to 5 operands at depths 2 to 4, at one context of 512. Parameters are counted without
embeddings. Claim C14; the study's figures 9 to 12 and 19. 216 runs under laptop.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import study
from experiments.lab.nesting import Cell
from experiments.lab.views import sizes
from listops import console

OPERANDS, DEPTHS = (3, 4, 5), (2, 3, 4)
CELLS = [Cell(count, depth) for count in OPERANDS for depth in DEPTHS]


def main() -> int:
    given = study.parser(__doc__, varied=["depth", "operands"]).parse_args()
    this = study.Study("nesting", given, context=512, evaluate_every=study.AT_THE_END)
    curves = this.run({cell: this.grid(ops="all3", **cell._asdict()) for cell in CELLS})
    return this.finish(*sizes.by_nesting(curves), sizes=sizes.expression_sizes(OPERANDS, DEPTHS))


if __name__ == "__main__":
    console.run(main)
