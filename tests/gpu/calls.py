"""How many calls to the device a training step, a scoring pass and a whole sweep make.

python -m tests.gpu.calls

It needs no GPU. It runs on the stand-in for CuPy, with kernels that are counted but do nothing.
So no model ever ends an equation, and the sweep's scoring takes as many passes as it can.
"""

import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from experiments import lab
from experiments.lab import grids
from experiments.lab.batches import Batches
from experiments.lab.state import first_state, stacked, to_device
from listops import console
from minigpt.decode import generate_in_stack
from minigpt.kernels import comparison
from tests.gpu import double, parity

FEW = {"train_equations": 200, "validation_equations": 16, "test_equations": 16}
STUDYS = {"batch": 128, "batching": "windows", "context": 128}
SHAPES = {"width 32, 32 equations": {"width": 32}, "width 128, 128 × 128": STUDYS | {"width": 128}}


def counting_module():
    cupy = double.module()
    cupy.RawKernel = lambda source, name, options: lambda *arguments: double.calls.append(name)
    cupy.empty = lambda shape, dtype: double.DeviceArray(np.zeros(shape, dtype))
    return cupy


def trusting(config, dtype, device):
    """For `comparison.agree`, which kernels that do nothing would fail."""
    return True


@contextmanager
def counted():
    double.calls.clear()
    yield (found := Counter())
    found.update(double.calls)


def stack_of(runs, **given):
    given = FEW | {"ops": "all3", "layers": 2, "device": "gpu"} | given
    return [grids.resolve(**given, seed=seed) for seed in range(runs)]


def of_a_step(runs):
    """From cutting the batch to Adam. The first step also puts constants on the device."""
    stack, adam = to_device(states := [first_state(s, Path()) for s in runs])
    batches = Batches(runs, [state.data.train for state in states])
    steps, found = batches.between(0, 5, dict.fromkeys(range(len(runs)), 0)), []
    for _ in range(5):
        with counted() as calls:
            tokens, targets, _ = next(steps)
            adam.update(stack.loss_and_gradient(tokens, targets)[1])
        found.append(calls)
    return max(found[1:], key=Counter.total)


def of_a_scoring_pass(runs, passes=32):
    """A pass writes one more token of every equation of every run. This is the mean."""
    stack = stacked([first_state(s, Path()) for s in runs])
    prompts, limits = [[[1, 2, 3]] * 16] * len(runs), [np.full(16, passes)] * len(runs)
    with counted() as calls:
        generate_in_stack(stack, prompts, limits, stop=1)
    return calls.total() / calls["embedding_forward"]


def of_a_sweep(runs):
    with counted() as calls:
        parity.as_one_job(runs)
    return calls.total()


def main():
    console.Parser(description=__doc__).parse_args()
    sys.modules["cupy"] = counting_module()
    comparison.agree = trusting
    rows = []
    for name, shape in SHAPES.items():
        for runs in stack_of(1, **shape), stack_of(8, **shape):
            step = of_a_step(runs)
            row = {"2 layers": name, "stacked runs": len(runs), "calls in a step": step.total()}
            rows.append(row | {"in a scoring pass": round(of_a_scoring_pass(runs))})
    print(lab.as_text(rows))
    print("\nThe last of those steps:", ", ".join(f"{n} {name}" for name, n in step.most_common()))
    two, eight = (of_a_sweep(stack_of(n, width=8, steps=200, evaluate_every=100)) for n in (2, 8))
    print(f"\nRuns of 200 steps, scored twice: {two:,} calls for 2 seeds, and {eight:,} for 8")


if __name__ == "__main__":
    console.run(main)
