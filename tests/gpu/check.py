"""On a real GPU: every parity check and timing, in a record that is saved after each.

    python -m tests.gpu.check

Needs CuPy beside the project's own requirements. PyTorch and JAX are timed if they can use the GPU.
"""

import time
import traceback
from functools import partial
from pathlib import Path

from experiments.lab.records import write_json
from listops import console
from minigpt import backend
from tests.benchmark import race
from tests.benchmark.__main__ import GPU_SHAPES, GPU_STACKS, heading, show
from tests.commands import ROOT
from tests.gpu import namesakes, parity

# Without torch.compile and whole runs, which take minutes: the full benchmark has them.
OTHERS = "minigpt, formulas alone", "PyTorch", "JAX"


def timing(shape, others=()):
    show(result := race.race(shape, ["minigpt", *others], "gpu", rounds=5, seconds=0.2))
    return result


def parts():
    """A first timing comes before all that compiles many kernels or starts a peer."""
    return {
        f"timing of {GPU_STACKS[0]}, without peers": partial(timing, GPU_STACKS[0]),
        **namesakes.named(namesakes.QUICK),
        **{f"timing of {s}": partial(timing, s, OTHERS) for s in (*GPU_STACKS, *GPU_SHAPES)},
        **{c.__name__: c for c in (*parity.CHECKS, *parity.ON_A_GPU_ONLY)},
        **namesakes.named(namesakes.THOROUGH),
    }


def run(parts, record, out):
    """Returns the names of those that failed."""
    began, record["parts"] = time.perf_counter(), {}
    for name, part in parts.items():
        try:
            found = {"outcome": "passed"} | (part() or {})
        except Exception as error:  # the record should hold every part, whatever one of them does
            traceback.print_exc()
            found = {"outcome": f"failed: {error!r}"}
        record["parts"][name] = found | {"ended": round(time.perf_counter() - began)}
        print("{ended:4} s  {}: {outcome}".format(name, **record["parts"][name]), flush=True)
        write_json(out, record)
    return [name for name, found in record["parts"].items() if found["outcome"] != "passed"]


def main():
    parser = console.Parser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "experiments/results/gpu-check.json")
    out = parser.parse_args().out
    record = heading(backend.choose("gpu")) | {"kind": "minigpt-listops GPU check", "format": 2}
    failed = run(every := parts(), record | {"cupy": backend.module("gpu").__version__}, out)
    print(f"{len(failed)} of {len(every)} parts failed; written to {out}")
    return 1 if failed else 0


if __name__ == "__main__":
    console.run(main)
