"""Our training step beside PyTorch's and JAX's, on one core, on two, or on one GPU.

python -m tests.benchmark
"""

import platform
import statistics
import sys
from importlib import metadata
from pathlib import Path

import loky
from tqdm import tqdm

from experiments.lab.records import write_json
from listops import console
from listops.printing import as_text
from minigpt import backend
from tests.benchmark import cluster, gpu_contenders, race, whole_runs
from tests.benchmark.contenders import VARIANTS, Shape

SHAPES = [Shape(24, 2, 32, 24), Shape(8, 2, 64, 128), Shape(32, 3, 64, 128), Shape(128, 3, 64, 128)]
SHAPES += [Shape(16, 2, 128, 128), Shape(48, 2, 128, 128)]  # the study's own batch
# Batches that do not fill a vector's lanes, wide models on short rows, and a long context.
AWKWARD = [Shape(48, 2, 50, 90), Shape(64, 2, 5, 40), Shape(96, 4, 13, 70), Shape(128, 2, 32, 24)]
AWKWARD += [Shape(256, 2, 16, 64), Shape(16, 2, 2, 1024)]
THREADS = [Shape(C, L, 128, 128, threads=2) for C, L in [(32, 2), (64, 3), (128, 3)]]
STACKS = [Shape(32, 2, 32, 24, runs=32), Shape(8, 2, 32, 24, runs=4)]
GPU_SHAPES = [STACKS[0], Shape(16, 2, 128, 128, runs=32), Shape(32, 2, 128, 128)]
GPU_SHAPES += [Shape(64, 2, 128, 128, runs=8), Shape(128, 3, 128, 128)]
WIDEST = Shape(256, 6, 128, 128)  # on a GPU, and outside the mean
PARTS = ("steps", "awkward", "variants", "threads", "stacks", "runs", "cluster")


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
            "ms a step": f"{found['milliseconds']:.3f}",
            "time over ours (quartiles)": race.with_quartiles(found),
            "peak MB": round(found["megabytes"]),
        }
        for name, found in result["contenders"].items()
    ]
    print(as_text(rows))
    for name, reason in result["absent"].items():
        print(f"{name} was left out: {reason}")
    if rate := result.get("product_gflops"):
        share = result["share_of_product_rate"]
        print(f"we reach {share:.0%} of the matrix-product rate of {rate:.0f} GFLOP/s")
    print(flush=True)


def mean_lead(results, peers, which="the fastest peer"):
    if not all(leads := [race.lead(result, peers) for result in results]):
        return None
    lead = statistics.geometric_mean(leads)
    print(f"{which} takes {lead:.2f}× our time in geometric mean, and {min(leads):.2f}× at least\n")
    return lead


def gpu_leads(results):
    exact = [name for name in gpu_contenders.PEERS if name.endswith("float32")]
    return {
        "lead": mean_lead(results, gpu_contenders.PEERS),
        "lead_over_float32": mean_lead(results, exact, "the fastest peer in float32"),
    }


def on_gpu(parts, rounds, seconds=0.25):
    record = heading("gpu")
    if "steps" in parts:
        record["steps"] = []
        for shape in *GPU_SHAPES, WIDEST:
            record["steps"].append(
                race.race(shape, gpu_contenders.BUILDERS, "gpu", rounds, seconds)
            )
            show(record["steps"][-1])
        record |= gpu_leads(record["steps"][:-1])
    if "runs" in parts:
        record["sweep"] = whole_runs.gpu_sweep()
    return record


def heading(device):
    installed = {each.name: each.version for each in metadata.distributions()}
    record = {"kind": "minigpt-listops benchmark", "format": 1, "hardware": hardware(device)}
    record["versions"] = {name: installed.get(name) for name in ("numpy", "torch", "jax")}
    print(record["hardware"], record["versions"], "\nshapes are width, layers, batch, length\n")
    return record


def on_cpu(parts, rounds, seconds=0.25):
    record = heading("cpu")
    races = {
        "steps": (SHAPES, ["minigpt", "minigpt, formulas alone", *race.PEERS]),
        "awkward": (AWKWARD, ["minigpt", "minigpt, formulas alone", *race.PEERS]),
        "variants": (SHAPES[:4], ["minigpt", *VARIANTS]),
        "stacks": (STACKS, ["minigpt", "minigpt, one by one", "PyTorch", "JAX"]),
    }
    if loky.cpu_count() > 1:
        races["threads"] = THREADS, ["minigpt", "minigpt, one thread", *race.PEERS]
    elif "threads" in parts:
        print("threads are left out: there is only one core")
    for part in filter(races.get, parts):
        shapes, names = races[part]
        print(f"{part}:\n")
        record[part] = []
        for shape in shapes:
            record[part].append(race.race(shape, names, "cpu", rounds, seconds))
            show(record[part][-1])
        if part == "steps":
            record["lead"] = mean_lead(record[part], race.PEERS)
        if part == "awkward":
            record["awkward_lead"] = mean_lead(record[part], race.PEERS)
    if "runs" in parts and sys.platform == "win32":
        print("whole runs are left out: Windows does not say how much memory a child took")
    elif "runs" in parts:
        runs = tqdm(whole_runs.RUNS.items(), "whole runs", leave=False)
        record["runs"] = {name: whole_runs.typical(flags) for name, flags in runs}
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
    if "cluster" in parts:  # last, since Dask sets variables that would slow later children
        record["cluster"] = cluster.compare(rounds)
        cluster.show(record["cluster"])
    return record


def main():
    parser = console.Parser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument(
        "--parts", nargs="+", choices=PARTS, default=PARTS, help="on a GPU: steps, runs"
    )
    parser.add_argument("--rounds", type=int, default=15, help="turns of each contender")
    parser.add_argument("--out", type=Path, help="also write the figures to this JSON file")
    flags = parser.parse_args()
    if flags.rounds < 2:
        parser.error("--rounds must be at least 2")
    benchmark = on_gpu if backend.choose(flags.device) == "gpu" else on_cpu
    record = benchmark(flags.parts, flags.rounds)
    if flags.out:
        write_json(flags.out, record)


if __name__ == "__main__":
    console.run(main)
