"""Training steps on a GPU, with everything that a library's users would give it: narrow products,
stacked runs as one program, and a scan or a CUDA graph that leaves the host out.

Each builder returns (steps, wait), as in contenders.py, but a call takes STEPS steps. Like those of
`paper`, they have no clipping. The tests run the peers on a CPU.
"""

import sys
from functools import partial

import numpy as np

from minigpt import Adam, backend
from minigpt.kernels.fast import Fast
from minigpt.stack import Stack
from tests.benchmark.contenders import RATE, VOCAB, problem

STEPS = 10


def ours(shape, device, compiled=True):
    models, *batch = problem(shape)
    buffer = np.concatenate([model.stack.buffer for model in models])
    buffer, *batch = (backend.to_device(x, device) for x in (buffer, *batch))
    stack = Stack(models[0].config, buffer)
    if compiled:  # it never falls back on the formulas, which would be timed under the wrong name
        stack = Fast(stack.config, buffer, say=sys.exit).chosen(shape.batch)
    adam = Adam(stack, RATE)

    def steps():
        for _ in range(STEPS):
            losses, gradient = stack.loss_and_gradient(*batch)
            adam.update(gradient)
        return losses

    return steps, lambda losses: float(losses[0])  # the copy waits for all earlier work


def stacked_problem(shape):
    models, tokens, targets = problem(shape)
    weights = {
        name: np.stack([m.parameters[name] for m in models]) for name in models[0].parameters
    }
    return weights, tokens, targets


def in_jax(shape, device, precision):
    import jax
    import jax.numpy as jnp

    from tests.peers import jax_twin

    if device == "gpu" and jax.default_backend() != "gpu":
        raise ImportError("this build of JAX finds no GPU")
    dtype, T = "bfloat16" if precision == "bfloat16" else "float32", shape.length

    def loss(w, tokens, targets):
        def norm(x, name):
            return jax_twin.norm(x, w, name).astype(dtype)

        def linear(x, name):
            bias = jnp.asarray(w.get(name + ".bias", 0), dtype)
            return x @ w[name + ".weight"].T.astype(dtype) + bias

        x = jax.nn.one_hot(tokens, VOCAB) @ w["token_embedding"] + w["position_embedding"][:T]
        for at in (f"blocks.{layer}." for layer in range(shape.layers)):
            q, k, v = jnp.split(linear(norm(x, at + "ln1"), at + "attn.qkv"), 3, -1)
            scores = (q @ k.swapaxes(1, 2)).astype("float32") * shape.width**-0.5
            p = jax.nn.softmax(jnp.where(jnp.tri(T, dtype=bool), scores, -1e30))
            x += linear(p.astype(dtype) @ v, at + "attn.proj")
            x += linear(jax.nn.relu(linear(norm(x, at + "ln2"), at + "ffn.up")), at + "ffn.down")
        log_p = jax.nn.log_softmax(linear(norm(x, "ln_f"), "head").astype("float32"))
        return -(log_p * jax.nn.one_hot(targets, VOCAB)).sum(-1).mean()

    def one(state, batch):
        with jax.default_matmul_precision("highest" if precision == "float32" else "default"):
            value, gradient = jax.value_and_grad(loss)(state[0], *batch)
        return jax_twin.adam(state, gradient, RATE), value

    many = jax.jit(jax.vmap(partial(jax.lax.scan, one)), donate_argnums=0)
    weights, *batch = stacked_problem(shape)
    state = jax.vmap(jax_twin.first_state)(weights)
    batches = [jnp.stack([x] * STEPS, 1) for x in batch]

    def steps():
        nonlocal state
        state, losses = many(state, batches)
        return losses

    return steps, lambda losses: float(np.asarray(losses)[0, -1])


def in_pytorch(shape, device, precision):
    import torch
    import torch.nn.functional as F

    if device == "gpu" and not torch.cuda.is_available():
        raise ImportError("this build of PyTorch finds no GPU")
    place, (weights, *batch) = "cuda" if device == "gpu" else "cpu", stacked_problem(shape)
    w = {name: torch.tensor(x, device=place, requires_grad=True) for name, x in weights.items()}
    tokens, targets = (torch.tensor(x, device=place) for x in batch)
    (R, B, T), C = tokens.shape, shape.width

    def norm(x, name):
        return F.layer_norm(x, (C,)) * w[name + ".weight"][:, None] + w[name + ".bias"][:, None]

    def linear(x, name):
        weight, bias = w[name + ".weight"], w.get(name + ".bias")
        if R == 1:
            return F.linear(x, weight[0], None if bias is None else bias[0])
        # In 16 parts, so that a weight's gradient is many short sums and not one long one.
        y = (x.view(R, 16, -1, x.shape[-1]) @ weight.mT[:, None]).flatten(1, 2)
        return y if bias is None else y + bias[:, None].to(y.dtype)

    def loss():
        with torch.autocast(place, torch.bfloat16, enabled=precision == "bfloat16"):
            hot = (tokens[..., None] == torch.arange(VOCAB, device=place)).float()
            x = hot @ w["token_embedding"][:, None] + w["position_embedding"][:, None, :T]
            x = x.flatten(1, 2)
            for at in (f"blocks.{layer}." for layer in range(shape.layers)):
                qkv = linear(norm(x, at + "ln1"), at + "attn.qkv").view(R * B, 1, T, 3, C)
                mixed = F.scaled_dot_product_attention(*qkv.unbind(3), is_causal=True)
                x = x + linear(mixed.reshape(R, -1, C), at + "attn.proj")
                x = x + linear(F.relu(linear(norm(x, at + "ln2"), at + "ffn.up")), at + "ffn.down")
            logits = linear(norm(x, "ln_f"), "head").flatten(0, 1)
            return F.cross_entropy(logits, targets.flatten(), reduction="none").view(R, -1).mean(1)

    loss_of = torch.compile(loss) if device == "gpu" else loss
    adam = torch.optim.Adam(w.values(), RATE, fused=True, capturable=device == "gpu")

    def one():
        adam.zero_grad()
        (losses := loss_of()).sum().backward()
        adam.step()
        return losses.detach()

    step = recorded(one, adam) if device == "gpu" else one
    return lambda: [step() for _ in range(STEPS)][-1], lambda losses: losses[0].item()


def recorded(one, adam):
    """A step as a CUDA graph. Recording needs a few steps first, which are then undone."""
    import torch

    weights, side = adam.param_groups[0]["params"], torch.cuda.Stream()
    before = [x.detach().clone() for x in weights]
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        for _ in range(3):
            one()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=side):
        losses = one()
    for x, first in zip(weights, before, strict=True):
        x.detach().copy_(first)
        for average_or_count in adam.state[x].values():
            average_or_count.zero_()

    def replay(alive=one):  # the graph holds only the addresses of its tensors
        graph.replay()
        return losses

    return replay


PEERS = {f"JAX, {x}": partial(in_jax, precision=x) for x in ("bfloat16", "TF32", "float32")}
PEERS |= {f"PyTorch, {x}": partial(in_pytorch, precision=x) for x in ("bfloat16", "float32")}
BUILDERS = {"minigpt": ours, "minigpt, formulas alone": partial(ours, compiled=False), **PEERS}
