"""Times contenders in turns, each in a process of its own on the same cores."""

import multiprocessing
import os
import statistics
import sys
import time
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from tests.benchmark import gpu_contenders
from tests.benchmark.contenders import BUILDERS, PRODUCT_SIZE, VARIANTS

PEERS = ("PyTorch", "torch.compile", "JAX")
CHECKED_STEPS = 3  # the later losses depend on the gradients, the clipping and Adam
TOLERANCE = {"cpu": 1e-4, "gpu": 2e-2}  # bfloat16 has 8 bits


@contextmanager
def confined(device, threads):
    """What starts meanwhile keeps to so many cores. Where the system cannot pin a process, JAX may
    use more."""
    if device != "cpu" or not hasattr(os, "sched_setaffinity"):
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(before)[-threads:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def megabytes(usage):
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def serve(name, shape, device, pipe):
    os.environ |= {"OMP_NUM_THREADS": str(shape.threads), "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    try:
        if device == "gpu":
            step, wait = gpu_contenders.BUILDERS[name](shape, device)
        else:
            step, wait = BUILDERS[name](shape)
    except ImportError as error:
        pipe.send(str(error))
        return
    with threadpool_limits(1 if name.startswith("minigpt") else shape.threads):  # ours are our own
        steps_a_call = gpu_contenders.STEPS if device == "gpu" else 1
        pipe.send([wait(step()) for _ in range(0, CHECKED_STEPS, steps_a_call)])
        while seconds := pipe.recv():
            began = time.perf_counter()
            wait(step())  # warms the caches after the others' turns, and sizes this turn
            count = max(1, round(seconds / (time.perf_counter() - began)))
            began = time.perf_counter()
            for _ in range(count):
                losses = step()
            wait(losses)
            pipe.send((time.perf_counter() - began) / count / steps_a_call)
    pipe.send(own_megabytes())


def own_megabytes():
    """Not known, and so 0, on Windows, which has no such module."""
    if sys.platform == "win32":
        return 0
    import resource

    return megabytes(resource.getrusage(resource.RUSAGE_SELF))


def require_same_losses(losses, device="cpu"):
    for name, found in losses.items():
        pairs = zip(found, losses["minigpt"], strict=True)
        if not all(abs(theirs - ours) < TOLERANCE[device] for theirs, ours in pairs):
            raise ValueError(f"{name} computes the losses {found}, but minigpt {losses['minigpt']}")


def race(shape, names, device, rounds, seconds):
    context = multiprocessing.get_context("spawn")
    pipes, absent = {}, {}
    for name in (*names, "product") if device == "cpu" else names:
        pipes[name], theirs = context.Pipe()
        with confined(device, shape.threads):
            context.Process(target=serve, args=(name, shape, device, theirs), daemon=True).start()
        theirs.close()

    def ask(name, message=None):
        """A peer that crashes drops out, and the race goes on."""
        try:
            if message is not None:
                pipes[name].send(message)
            if not isinstance(answer := pipes[name].recv(), str):
                return answer
        except (EOFError, OSError):
            answer = "its process ended"
        if name not in (*PEERS, *gpu_contenders.PEERS):
            raise ChildProcessError(f"{name} failed at {shape}: {answer}")
        absent[name] = answer
        del pipes[name]
        return None

    losses = {name: ask(name) for name in list(pipes)}
    alike = [name for name in names if name in pipes and name not in VARIANTS]
    require_same_losses({name: losses[name] for name in alike}, device)
    times = {name: [] for name in pipes}
    for turn in range(rounds):
        for name in list(pipes)[:: -1 if turn % 2 else 1]:
            times[name].append(ask(name, seconds))
    memory = {name: ask(name, 0) for name in list(pipes)}

    # A shared machine's speed drifts, so every ratio is taken within one round.
    ratios = {n: [t / o for t, o in zip(times[n], times["minigpt"], strict=True)] for n in pipes}
    result = {
        "shape": str(shape),
        "absent": absent,
        "contenders": {
            name: {
                "milliseconds": 1e3 * statistics.median(times[name]),
                "ratio": statistics.median(ratios[name]),
                "quartiles": statistics.quantiles(ratios[name], method="inclusive")[::2],
                "megabytes": memory[name],
            }
            for name in names
            if name in pipes
        },
    }
    if "product" in pipes:
        product = 2 * PRODUCT_SIZE**3
        result["product_gflops"] = product / statistics.median(times["product"]) / 1e9
        ours = statistics.median(ratios["product"]) * shape.operations
        result["share_of_product_rate"] = ours / product
    return result


def with_quartiles(found):
    return "{:.2f} ({:.2f} to {:.2f})".format(found["ratio"], *found["quartiles"])


def lead(result, peers=PEERS):
    """The fastest peer's time over ours, or None without peers."""
    ratios = [found["ratio"] for name, found in result["contenders"].items() if name in peers]
    return min(ratios, default=None)
