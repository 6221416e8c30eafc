"""The layers, put together. Each backward pass is its forward pass, read from the bottom up.

`kept` is what a forward pass saves for its backward pass. `w` holds the weights by name, and `dw`
their gradients. `tensor_shapes(config)` lists these names:

    token_embedding (V, C), and position_embedding (context, C): the context is the longest T
    blocks.0.ln1, then attn.qkv (3C, C), which makes queries, keys and values, and attn.proj (C, C)
    blocks.0.ln2, then ffn.up (4C, C) and ffn.down (C, 4C); likewise blocks.1 and so on
    ln_f, then head (V, C), which makes the logits

An `ln` is a layer norm, with a .weight and a .bias of (C,). The others after the embeddings are
linear layers, with a .weight of (out, in) and, but for qkv, a .bias of (out,).

Three things here do nothing while the plain model trains:
- `tap(name, x)` returns x. To probe a model, pass a tap that reads or replaces x.
- `past` is empty. In decoding it is the KV cache: each layer's keys and values of earlier tokens.
- `variants` acts only if `Config` asks for GELU or for shared weights. By default it does not.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from minigpt import layers, variants
from minigpt.config import Config, tensor_shapes
from minigpt.layers import Array

Tensors = dict[str, Array]
Tap = Callable[[str, Array], Array]
Past = tuple[Array, Array]  # one layer's k and v


def initial_weights(config: Config, seed: int, deviation: float, dtype: str) -> Tensors:
    """Matrices start random, the norms' weights at 1, and biases at 0."""
    random = np.random.default_rng(seed)
    w = {}
    for name, shape in tensor_shapes(config).items():
        if len(shape) == 2:
            w[name] = random.normal(0, deviation, shape).astype(dtype)
        else:
            w[name] = np.full(shape, 1 if name.endswith(".weight") else 0, dtype)
    return w


def attn_forward(
    x: Array, w: Tensors, config: Config, at: str, B: int, past: Past | None, tap: Tap
) -> tuple[Array, Any]:
    """A block's first half, in which tokens read earlier ones. `at` is "blocks.0." or the like."""
    ln1, ln1_kept = layers.norm_forward(x, w[at + "ln1.weight"], w[at + "ln1.bias"])
    ln1 = tap(at + "ln1", ln1)
    qkv = tap(at + "attn.qkv", layers.linear_forward(ln1, w[at + "attn.qkv.weight"]))  # (N, 3C)
    q, k, v = (layers.split_heads(part, B, config.heads) for part in np.split(qkv, 3, axis=-1))
    if past:
        k = np.concatenate([past[0], k], axis=-2)
        v = np.concatenate([past[1], v], axis=-2)
    heads, p = layers.attention_forward(q, k, v, partial(tap, at + "attn.weights"))  # tap sees p
    mixed = tap(at + "attn.mixed", layers.join_heads(heads))  # (N, C)
    y = layers.linear_forward(mixed, w[at + "attn.proj.weight"], w[at + "attn.proj.bias"])
    return tap(at + "attn", y), (q, k, v, p, ln1_kept, ln1, mixed)


def attn_backward(
    dy: Array, w: Tensors, config: Config, at: str, B: int, kept: Any, dw: Tensors
) -> Array:
    """Returns dx, and puts the gradients of its weights into `dw`."""
    q, k, v, p, ln1_kept, ln1, mixed = kept
    dmixed, dw[at + "attn.proj.weight"], dw[at + "attn.proj.bias"] = layers.linear_backward(
        dy, mixed, w[at + "attn.proj.weight"]
    )
    dheads = layers.split_heads(dmixed, B, config.heads)
    dq, dk, dv = layers.attention_backward(dheads, q, k, v, p)
    dqkv = np.concatenate([layers.join_heads(part) for part in (dq, dk, dv)], axis=-1)
    dln1, dw[at + "attn.qkv.weight"], _ = layers.linear_backward(
        dqkv, ln1, w[at + "attn.qkv.weight"]
    )
    dx, dw[at + "ln1.weight"], dw[at + "ln1.bias"] = layers.norm_backward(
        dln1, ln1_kept, w[at + "ln1.weight"]
    )
    return dx


def ffn_forward(x: Array, w: Tensors, config: Config, at: str, tap: Tap) -> tuple[Array, Any]:
    """A block's second half: the feed-forward network, which works on each token alone."""
    ln2, ln2_kept = layers.norm_forward(x, w[at + "ln2.weight"], w[at + "ln2.bias"])
    ln2 = tap(at + "ln2", ln2)
    up = layers.linear_forward(ln2, w[at + "ffn.up.weight"], w[at + "ffn.up.bias"])  # (N, 4C)
    hidden = layers.relu_forward(up) if config.activation == "relu" else variants.gelu_forward(up)
    hidden = tap(at + "ffn.hidden", hidden)
    y = layers.linear_forward(hidden, w[at + "ffn.down.weight"], w[at + "ffn.down.bias"])  # (N, C)
    return tap(at + "ffn", y), (ln2_kept, ln2, up, hidden)


def ffn_backward(dy: Array, w: Tensors, config: Config, at: str, kept: Any, dw: Tensors) -> Array:
    ln2_kept, ln2, up, hidden = kept
    dhidden, dw[at + "ffn.down.weight"], dw[at + "ffn.down.bias"] = layers.linear_backward(
        dy, hidden, w[at + "ffn.down.weight"]
    )
    if config.activation == "relu":
        dup = layers.relu_backward(dhidden, up)
    else:
        dup = variants.gelu_backward(dhidden, up)
    dln2, dw[at + "ffn.up.weight"], dw[at + "ffn.up.bias"] = layers.linear_backward(
        dup, ln2, w[at + "ffn.up.weight"]
    )
    dx, dw[at + "ln2.weight"], dw[at + "ln2.bias"] = layers.norm_backward(
        dln2, ln2_kept, w[at + "ln2.weight"]
    )
    return dx


def forward(
    tokens: Array, w: Tensors, config: Config, past: Sequence[Past] = (), tap: Tap = lambda _, x: x
) -> tuple[Array, Any]:
    """Tokens (B, T) -> logits (N, V): at each token, a score for each token that could follow."""
    w = variants.sharing_forward(w, config)  # just w, unless weights are shared
    B = tokens.shape[-2]
    first = past[0][0].shape[-2] if past else 0  # the first token's position: 0 in training
    positions = w["position_embedding"][..., first:, :]
    x = tap("embedding", layers.embedding_forward(tokens, w["token_embedding"], positions))
    blocks = []
    for layer in range(config.layers):
        at = f"blocks.{layer}."
        y, attn_kept = attn_forward(x, w, config, at, B, past[layer] if past else None, tap)
        x = tap(at + "middle", x + y)  # each half adds its output to x
        y, ffn_kept = ffn_forward(x, w, config, at, tap)
        x = tap(at + "output", x + y)
        blocks.append((attn_kept, ffn_kept))
    ln_f, ln_f_kept = layers.norm_forward(x, w["ln_f.weight"], w["ln_f.bias"])
    ln_f = tap("ln_f", ln_f)
    logits = layers.linear_forward(ln_f, w["head.weight"], w["head.bias"])
    return logits, (blocks, ln_f_kept, ln_f)


def backward(dlogits: Array, tokens: Array, w: Tensors, config: Config, kept: Any) -> Tensors:
    """dlogits (N, V) -> the gradient of every weight."""
    w = variants.sharing_forward(w, config)  # the weights as `forward` used them
    B = tokens.shape[-2]
    blocks, ln_f_kept, ln_f = kept
    dw: Tensors = {}
    dln_f, dw["head.weight"], dw["head.bias"] = layers.linear_backward(
        dlogits, ln_f, w["head.weight"]
    )
    dx, dw["ln_f.weight"], dw["ln_f.bias"] = layers.norm_backward(
        dln_f, ln_f_kept, w["ln_f.weight"]
    )
    for layer in reversed(range(config.layers)):
        at = f"blocks.{layer}."
        attn_kept, ffn_kept = blocks[layer]
        # In x + f(x), the gradient reaches x twice: directly, and back through f.
        dx = dx + ffn_backward(dx, w, config, at, ffn_kept, dw)
        dx = dx + attn_backward(dx, w, config, at, B, attn_kept, dw)
    dw["token_embedding"], dw["position_embedding"] = layers.embedding_backward(
        dx, tokens, w["token_embedding"], w["position_embedding"]
    )
    return variants.sharing_backward(dw, config)


def loss_and_gradients(
    tokens: Array, targets: Array, w: Tensors, config: Config
) -> tuple[Array, Tensors]:
    """The mean loss over the targets (B, T), and its gradient. Forward and backward meet here."""
    logits, kept = forward(tokens, w, config)
    losses, p = layers.cross_entropy_forward(logits, targets)
    counted = (targets != layers.NO_TARGET).reshape(losses.shape).astype(losses.dtype)  # 1 or 0
    count = np.maximum(counted.sum(axis=-1), 1)  # not 0, even in a batch of only padding
    loss = losses.sum(axis=-1) / count

    dlosses = counted / count[..., None]  # the slope of that mean in each token's loss
    dlogits = layers.cross_entropy_backward(dlosses, p, targets)
    return loss, backward(dlogits, tokens, w, config, kept)
