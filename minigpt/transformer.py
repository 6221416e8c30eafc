"""The layers, put together. Each backward pass is its forward pass, read from the bottom up."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from minigpt import variants
from minigpt.backend import Array
from minigpt.config import Config
from minigpt.heads import Attended, KVCache, heads_backward, heads_forward
from minigpt.layers import (
    Normed,
    affine_backward,
    affine_forward,
    embedding_backward,
    embedding_forward,
    ffn_backward,
    ffn_forward,
    linear_backward,
    linear_forward,
    norm_backward,
    norm_forward,
)

Tensors = Mapping[str, Array]  # name -> (R, ...)
Tap = Callable[[str, Array], Array]  # sees each activation by name, and returns it or another
FFN = "ffn.up.weight", "ffn.up.bias", "ffn.down.weight", "ffn.down.bias"


def no_tap(name: str, x: Array) -> Array:
    return x


class Block(NamedTuple):
    """What a block's forward pass keeps for its backward pass."""

    normed1: Normed
    ln1: Array
    attended: Attended
    mixed: Array
    normed2: Normed
    ln2: Array
    hidden: Array
    gated: variants.Gated | None  # only GELU keeps more than its output


def block_forward(
    x: Array, w: Tensors, at: str, config: Config, B: int, cache: KVCache | None, tap: Tap
) -> tuple[Array, Block]:
    """x += attn(ln1(x)); x += ffn(ln2(x)). `at` starts this block's names: "blocks.0."."""
    ln1, normed1 = norm_forward(x, w[at + "ln1.weight"], w[at + "ln1.bias"])
    ln1 = tap(at + "ln1", ln1)
    qkv = tap(at + "attn.qkv", linear_forward(ln1, w[at + "attn.qkv.weight"]))  # (R, 3C, N)
    tap_weights = None if tap is no_tap else partial(tap, at + "attn.weights")
    mixed, attended = heads_forward(qkv, config.heads, B, cache, tap_weights)
    mixed = tap(at + "attn.mixed", mixed)  # (R, C, N)
    attn = affine_forward(mixed, w[at + "attn.proj.weight"], w[at + "attn.proj.bias"])
    x = tap(at + "middle", x + tap(at + "attn", attn))

    ln2, normed2 = norm_forward(x, w[at + "ln2.weight"], w[at + "ln2.bias"])
    ln2 = tap(at + "ln2", ln2)
    weights, tap_hidden = [w[at + name] for name in FFN], partial(tap, at + "ffn.hidden")
    if config.activation == "relu":
        ffn, hidden, gated = *ffn_forward(ln2, weights, tap_hidden), None  # (R, C, N)
    else:
        ffn, hidden, gated = variants.gelu_ffn_forward(ln2, weights, tap_hidden)
    x = tap(at + "output", x + tap(at + "ffn", ffn))
    return x, Block(normed1, ln1, attended, mixed, normed2, ln2, hidden, gated)


def block_backward(dx: Array, w: Tensors, at: str, kept: Block, dw: dict[str, Array]) -> Array:
    """Since x += f(x), dx is also f's output gradient, and what comes back through f is added."""
    weights = [w[at + name] for name in FFN]
    if kept.gated is None:
        dln2, *dweights = ffn_backward(dx, kept.ln2, kept.hidden, weights)
    else:
        dln2, *dweights = variants.gelu_ffn_backward(dx, kept.ln2, kept.hidden, weights, kept.gated)
    dw.update(zip([at + name for name in FFN], dweights, strict=True))
    through_ffn, dw[at + "ln2.weight"], dw[at + "ln2.bias"] = norm_backward(
        dln2, kept.normed2, w[at + "ln2.weight"]
    )
    dx += through_ffn

    dmixed, dw[at + "attn.proj.weight"], dw[at + "attn.proj.bias"] = affine_backward(
        dx, kept.mixed, w[at + "attn.proj.weight"]
    )
    dqkv = heads_backward(dmixed, kept.attended)
    dln1, dw[at + "attn.qkv.weight"] = linear_backward(dqkv, kept.ln1, w[at + "attn.qkv.weight"])
    through_attn, dw[at + "ln1.weight"], dw[at + "ln1.bias"] = norm_backward(
        dln1, kept.normed1, w[at + "ln1.weight"]
    )
    dx += through_attn
    return dx


class Pass(NamedTuple):
    """What the whole forward pass keeps for the backward pass."""

    B: int
    one_hot_tokens: Array
    blocks: list[Block]
    normed: Normed
    ln_f: Array


def forward(
    tokens: Array, w: Tensors, config: Config, caches: Sequence[KVCache] = (), tap: Tap = no_tap
) -> tuple[Array, Pass]:
    """Tokens (R, B, T) -> logits (R, V, N). With `caches`, the tokens continue earlier ones."""
    w = variants.sharing_forward(w, config)  # just w, unless the model is tied or recurrent
    _, B, T = tokens.shape
    start = caches[0].k.shape[-1] if caches else 0
    positions = w["position_embedding"][:, start : start + T]
    x, one_hot_tokens = embedding_forward(tokens, w["token_embedding"], positions)
    x = tap("embedding", x)
    blocks = []
    for layer in range(config.layers):
        cache = caches[layer] if caches else None
        x, kept = block_forward(x, w, f"blocks.{layer}.", config, B, cache, tap)
        blocks.append(kept)
    ln_f, normed = norm_forward(x, w["ln_f.weight"], w["ln_f.bias"])
    ln_f = tap("ln_f", ln_f)
    logits = affine_forward(ln_f, w["head.weight"], w["head.bias"])
    return logits, Pass(B, one_hot_tokens, blocks, normed, ln_f)


def backward(dlogits: Array, w: Tensors, config: Config, kept: Pass) -> dict[str, Array]:
    """dlogits (R, V, N) -> the gradient of every tensor."""
    w = variants.sharing_forward(w, config)
    dw: dict[str, Array] = {}
    dln_f, dw["head.weight"], dw["head.bias"] = affine_backward(
        dlogits, kept.ln_f, w["head.weight"]
    )
    dx, dw["ln_f.weight"], dw["ln_f.bias"] = norm_backward(dln_f, kept.normed, w["ln_f.weight"])
    for layer in reversed(range(config.layers)):
        dx = block_backward(dx, w, f"blocks.{layer}.", kept.blocks[layer], dw)
    dw["token_embedding"], dw["position_embedding"] = embedding_backward(
        dx, kept.one_hot_tokens, kept.B, config.context
    )
    return variants.sharing_backward(dw, config)
