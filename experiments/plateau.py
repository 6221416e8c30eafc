"""Does sum alone fail for lack of parameters, or for lack of steps?

Survival curves of the step at which it leaves a plateau, by width. A run that ends first is
censored: it counts until its last step. Beyond the study. 20 runs under repeats.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import study
from experiments.lab.views import courses
from listops import console


def main() -> int:
    given = study.parser(__doc__).parse_args()
    this = study.Study("plateau", given, protocol="repeats", widths=[16, 24, 32, 64], seeds=5)
    return this.finish(*courses.plateau(this.run(this.by_shape(ops="sum"))))


if __name__ == "__main__":
    console.run(main)
