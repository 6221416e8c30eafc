"""Our training step beside PyTorch's and JAX's, in float32 on one core, on two, or on one GPU.

python -m tests.benchmark
"""

import platform
import statistics
import sys
from importlib import metadata
from pathlib import Path

from tqdm import tqdm

from experiments.lab.loop import available_cores
from experiments.lab.records import write_json
from experiments.lab.text import as_text
from listops import console
from minigpt import backend
from tests.benchmark import cluster, race, whole_runs
from tests.benchmark.contenders import Shape

SHAPES = [Shape(24, 2, 32, 24), Shape(8, 2, 64, 128), Shape(32, 3, 64, 128), Shape(128, 3, 64, 128)]
SHAPES += [Shape(16, 2, 128, 128), Shape(48, 2, 128, 128)]  # the study's own batch
THREADS = [Shape(C, L, 128, 128, threads=2) for C, L in [(32, 2), (64, 3), (128, 3)]]
STACKS = [Shape(32, 2, 32, 24, runs=32), Shape(8, 2, 32, 24, runs=4)]
GPU_SHAPES = [SHAPES[0], Shape(32, 2, 128, 128), Shape(128, 3, 128, 128)]
GPU_STACKS = [STACKS[0], Shape(16, 2, 128, 128, runs=32)]
PARTS = ("steps", "threads", "stacks", "cluster", "runs")


def hardware(device):
    if device == "gpu":
        return backend.module("gpu").cuda.runtime.getDeviceProperties(0)["name"].decode()
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor()


def show(result):
    rows = [
        {
            result["shape"]: name,
            "ms a step": f"{found['milliseconds']:.2f}",
            "time over ours (quartiles)": race.with_quartiles(found),
            "peak MB": round(found["megabytes"]),
        }
        for name, found in result["contenders"].items()
    ]
    print(as_text(rows))
    for name, reason in result["absent"].items():
        print(f"{name} was left out: {reason}")
    share, rate = result["share_of_product_rate"], result["product_gflops"]
    print(f"we reach {share:.0%} of the matrix-product rate of {rate:.0f} GFLOP/s\n", flush=True)


def heading(device):
    installed = {each.name: each.version for each in metadata.distributions()}
    record = {"kind": "minigpt-listops benchmark", "format": 1, "hardware": hardware(device)}
    record["versions"] = {name: installed.get(name) for name in ("numpy", "torch", "jax")}
    print(record["hardware"], record["versions"], "\nshapes are width, layers, batch, length\n")
    return record


def benchmark(device, parts, rounds, seconds=0.25):
    record = heading(device)
    alone, stacked = (SHAPES, STACKS) if device == "cpu" else (GPU_SHAPES, GPU_STACKS)
    races = {
        "steps": (alone, ["minigpt", "minigpt, formulas alone", *race.PEERS]),
        "stacks": (stacked, ["minigpt", "minigpt, one by one", "PyTorch", "JAX"]),
    }
    if device == "cpu" and available_cores() > 1:
        races["threads"] = THREADS, ["minigpt", "minigpt, one thread", *race.PEERS]
    elif device == "cpu" and "threads" in parts:
        print("threads are left out: there is only one core")
    for part in filter(races.get, parts):
        shapes, names = races[part]
        print(f"{part}:\n")
        record[part] = []
        for shape in shapes:
            record[part].append(race.race(shape, names, device, rounds, seconds))
            show(record[part][-1])
        leads = [race.lead(result) for result in record[part]]
        if part == "steps" and all(leads):
            record["lead"] = statistics.geometric_mean(leads)
            print(f"the fastest peer takes {record['lead']:.2f}× our time, in geometric mean\n")
    if "cluster" in parts and device == "cpu":
        record["cluster"] = cluster.compare(rounds)
        cluster.show(record["cluster"])
    if "runs" in parts and sys.platform == "win32":
        print("whole runs are left out: Windows does not say how much memory a child took")
    elif "runs" in parts:
        runs = tqdm(whole_runs.RUNS.items(), "whole runs", leave=False)
        record["runs"] = {name: whole_runs.typical(flags, device) for name, flags in runs}
        rows = [
            {
                "whole run of all3": name,
                "seconds": f"{r['seconds']:.1f}",
                "outside steps": " ".join(f"{x:.1%}" for x in r["shares"]),
                "peak MB": round(r["megabytes"]),
            }
            for name, r in record["runs"].items()
        ]
        print(as_text(rows))
    return record


def main():
    parser = console.Parser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=15, help="turns of each contender")
    parser.add_argument("--out", type=Path, help="also write the figures to this JSON file")
    flags = parser.parse_args()
    if flags.rounds < 2:
        parser.error("--rounds must be at least 2")
    record = benchmark(backend.choose(flags.device), flags.parts, flags.rounds)
    if flags.out:
        write_json(flags.out, record)


if __name__ == "__main__":
    console.run(main)
