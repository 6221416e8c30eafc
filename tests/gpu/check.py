"""On a real GPU: the parity checks, then the benchmark, and a record of both.

    python -m tests.gpu.check

Needs NumPy, CuPy, tqdm and threadpoolctl. PyTorch and JAX are timed where they can use the GPU.
"""

import traceback
from pathlib import Path

from experiments.lab.records import write_json
from listops import console
from minigpt import backend
from tests.benchmark.__main__ import benchmark
from tests.commands import ROOT
from tests.gpu.namesakes import every_kernel_equals_its_namesake
from tests.gpu.parity import CHECKS


def main():
    parser = console.Parser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "experiments/results/gpu-check.json")
    out = parser.parse_args().out
    backend.choose("gpu")
    record = {"kind": "minigpt-listops GPU check", "format": 1, "parity": {}}
    record["cupy"] = backend.module("gpu").__version__
    for check in every_kernel_equals_its_namesake, *CHECKS:
        try:
            check()
            outcome = "passed"
        except Exception as error:  # the record should hold every check, whatever one of them does
            traceback.print_exc()
            outcome = f"failed: {error!r}"
        print(f"{check.__name__}: {outcome}", flush=True)
        record["parity"][check.__name__] = outcome
    write_json(out, record)
    if set(record["parity"].values()) != {"passed"}:
        return 1
    # Without torch.compile and whole runs, which take minutes: the full benchmark has them.
    timed = benchmark("gpu", ("stacks", "steps"), rounds=5, seconds=0.2, peers=("PyTorch", "JAX"))
    write_json(out, record | {"benchmark": timed})
    print(f"written to {out}")
    return 0


if __name__ == "__main__":
    console.run(main)
