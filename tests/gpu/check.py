"""On a real GPU: every parity check and timing, in a record that is saved after each.

    python -m tests.gpu.check
    compute-sanitizer --tool racecheck python -m tests.gpu.check --only step --out race.json

Needs CuPy beside the project's own requirements. PyTorch and JAX are timed if they can use the GPU.
"""

import time
import traceback
from functools import partial
from pathlib import Path

from experiments.lab.records import write_json
from listops import console
from minigpt import backend
from tests.benchmark import gpu_contenders, race, whole_runs
from tests.benchmark.__main__ import GPU_SHAPES, WIDEST, gpu_leads, heading, show
from tests.commands import ROOT
from tests.gpu import parity, step_checks


def timing(shape, names, results):
    results.append(race.race(shape, names, "gpu", rounds=5, seconds=0.2))
    show(results[-1])
    return results[-1]


def groups():
    """Our own timings come first. The peers come last, since each compiles for up to a minute."""
    raced, everyone = [], gpu_contenders.BUILDERS
    return {
        "timings": {f"timing of {s}": partial(timing, s, ["minigpt"], []) for s in GPU_SHAPES},
        "step": step_checks.CHECKS,
        "runs": {check.__name__: check for check in parity.CHECKS},
        "sweep": {"a whole sweep": whole_runs.gpu_sweep},
        "peers": {f"race at {s}": partial(timing, s, everyone, raced) for s in GPU_SHAPES}
        | {"the peers' time over ours": partial(gpu_leads, raced)}
        | {f"race at {WIDEST}": partial(timing, WIDEST, everyone, [])},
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
    parser.add_argument("--only", nargs="+", choices=groups(), default=groups(), help="default all")
    flags = parser.parse_args()
    out, every = flags.out, {name: x for only in flags.only for name, x in groups()[only].items()}
    record = heading(backend.choose("gpu")) | {"kind": "minigpt-listops GPU check", "format": 2}
    failed = run(every, record | {"cupy": backend.module("gpu").__version__}, out)
    print(f"{len(failed)} of {len(every)} parts failed; written to {out}")
    return 1 if failed else 0


if __name__ == "__main__":
    console.run(main)
