"""One whole training step (forward, backward, clipping, Adam) in each library, on a CPU.

Each builder returns (step, wait). `step()` moves every run one step and returns their losses,
and `wait(losses)` blocks until all work is done and gives the first as a number.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

import minigpt
from minigpt.kernels.fast import Fast
from minigpt.stack import Stack

RATE, CLIP, VOCAB = 1e-3, 1.0, 20
PRODUCT_SIZE = 1024


class Shape(NamedTuple):
    width: int
    layers: int
    batch: int
    length: int
    runs: int = 1
    threads: int = 1

    def __str__(self):
        return ", ".join(map(str, self[:4])) + (f" × {self.runs} runs" if self.runs > 1 else "")

    @property
    def operations(self):
        """Multiplications and additions in a step's matrix products, as the formulas have them.
        Only the causal half of attention counts."""
        C, T = self.width, self.length
        per_token = self.layers * (12 * C * C + T * C) + VOCAB * C
        return 6 * per_token * self.batch * T * self.runs


def problem(shape, **switches):
    """The same models, tokens and targets for every contender."""
    config = minigpt.Config(VOCAB, max(shape.length, 64), shape.width, shape.layers, **switches)
    models = [minigpt.GPT(config, seed, deviation=0.1) for seed in range(shape.runs)]
    size = shape.runs, shape.batch, shape.length + 1
    text = np.random.default_rng(0).integers(VOCAB, size=size)
    return models, text[..., :-1].copy(), text[..., 1:].copy()


def fast(config, buffer):
    """Never falls back on the formulas, which would be timed under the wrong name."""
    return Fast(config, buffer, say=sys.exit)


def ours(shape, stacked=True, kind=fast, **switches):
    models, tokens, targets = problem(shape, **switches)
    groups = [slice(None)] if stacked else [slice(run, run + 1) for run in range(shape.runs)]
    jobs, spread = [], ThreadPoolExecutor(shape.threads).map if shape.threads > 1 else map
    for group in groups:
        buffer = np.concatenate([model.stack.buffer for model in models[group]])
        stack, batch = kind(models[0].config, buffer), (tokens[group], targets[group])
        jobs.append((stack, minigpt.Adam(stack, RATE, clip=CLIP), batch))

    def step():
        losses = []
        for stack, adam, batch in jobs:
            loss, gradient = stack.loss_and_gradient(*batch, spread)
            adam.update(gradient)
            losses.append(loss)
        return losses

    return step, lambda losses: float(losses[0][0])


def pytorch(shape, compiled=False):
    import torch

    from tests.peers.torch_twin import adam_for, twin_of

    torch.set_num_threads(shape.threads)
    jobs = []
    for model, *batch in zip(*problem(shape), strict=True):
        twin = twin_of(model)
        loss_of = torch.compile(twin.loss) if compiled else twin.loss
        batch = [torch.tensor(x) for x in batch]
        jobs.append((list(twin.parameters()), loss_of, adam_for(twin, RATE, fused=True), batch))

    def step():
        losses = []
        for parameters, loss_of, adam, batch in jobs:
            adam.zero_grad(set_to_none=True)
            loss = loss_of(*batch)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, CLIP, foreach=True)
            adam.step()
            losses.append(loss.detach())
        return losses

    return step, lambda losses: losses[0].item()


def jitted(shape):
    import jax

    from tests.peers import jax_twin

    jax.config.update("jax_default_matmul_precision", "highest")  # float32, like the others
    jax.config.update("jax_platforms", "cpu")
    models, tokens, targets = problem(shape)
    stacked = shape.runs > 1
    states = [jax_twin.first_state(model.parameters) for model in models]
    state = jax.tree.map(lambda *x: jax.numpy.stack(x), *states) if stacked else states[0]
    batch = [jax.numpy.array(x if stacked else x[0]) for x in (tokens, targets)]
    update = jax_twin.compiled_step(models[0].config, RATE, CLIP, stacked)

    def step():
        nonlocal state
        state, loss = update(state, *batch)
        return loss

    def wait(loss):
        jax.block_until_ready(state)
        return float(np.ravel(loss)[0])

    return step, wait


def matrix_product(shape):
    """Not a contender: a large product, to measure what the machine can do."""
    x = np.ones((PRODUCT_SIZE, PRODUCT_SIZE), np.float32)
    return lambda: x @ x, lambda y: float(y[0, 0])


VARIANTS = {  # other models, whose losses are their own
    "minigpt, GELU": lambda shape: ours(shape, activation="gelu"),
    "minigpt, tied": lambda shape: ours(shape, tied=True),
    "minigpt, recurrent": lambda shape: ours(shape, recurrent=True),
}
BUILDERS = {
    **VARIANTS,
    "minigpt": ours,
    "minigpt, formulas alone": lambda shape: ours(shape, kind=Stack),
    "minigpt, one by one": lambda shape: ours(shape, stacked=False),
    "minigpt, one thread": lambda shape: ours(shape._replace(threads=1)),
    "PyTorch": pytorch,
    "torch.compile": lambda shape: pytorch(shape, compiled=True),
    "JAX": jitted,
    "product": matrix_product,
}
