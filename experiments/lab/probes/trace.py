"""One equation through a trained model in its real numbers, and one gradient worked by hand."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy

import listops
from listops.printing import as_text
from listops.tokens import TOKENS
from minigpt import GPT
from minigpt.backend import Array
from minigpt.check import slope
from minigpt.layers import NO_TARGET

__all__ = ["forward", "gradient", "precise"]

SHOWN = 8  # features of a vector
LIKELIEST = 4  # tokens of a distribution
STAGES = {
    "ln1": "normalised",
    "attn.mixed": "the values, mixed by those weights",
    "attn": "attention's output",
    "middle": "the stream, with that added",
    "ln2": "normalised",
    "ffn.hidden": "the hidden layer",
    "ffn": "the feed-forward layer's output",
    "output": "the stream, with that added",
}


def precise(model: GPT) -> GPT:
    """A copy in float64, for finite differences. A tied head gets a matrix of its own."""
    copy = GPT(replace(model.config, tied=False), dtype="float64")
    for name in copy.parameters:
        source = name if name in model.parameters else "token_embedding"
        copy.parameters[name] = model.parameters[source]
    return copy


def forward(model: GPT, equation: str, at: int) -> Iterator[str]:
    """What happens at one token, which predicts the next."""
    tokens, weights = listops.encode(equation[:-1]), model.parameters
    seen = {name: x[0, at] for name, x in model.activations([tokens]).items()}
    yield f"{equation}\n{' ' * at}^ token {at}, which must predict {equation[at + 1]}"
    yield f"\nEach line has a vector's first {SHOWN} features, at most, and its length."
    yield _line("token_embedding", weights["token_embedding"][tokens[at]], f"row {tokens[at]}")
    yield _line("position_embedding", weights["position_embedding"][at], f"row {at}")
    yield _line("embedding", seen["embedding"], "their sum: the residual stream")
    for layer in range(model.config.layers):
        yield ""
        for name, about in STAGES.items():
            if name == "attn.mixed":
                yield from _attention(seen[f"blocks.{layer}.attn.weights"], equation[: at + 1])
            yield _line(f"blocks.{layer}.{name}", seen[f"blocks.{layer}.{name}"], about)
    yield "\n" + _line("ln_f", seen["ln_f"], "normalised, and read by the head")
    logits = model.logits([tokens])[0, at]
    p = scipy.special.softmax(logits)
    yield as_text(
        {"likeliest next token": TOKENS[n], "logit": float(logits[n]), "probability": float(p[n])}
        for n in _largest(logits)
    )


def _attention(weights: Array, text: str) -> Iterator[str]:
    """For each head, the tokens that the last of the text attends to most. weights is (H, keys)."""
    for head, p in enumerate(weights):
        most = (f"{p[n]:.2f} to {text[n]} (token {n})" for n in _largest(p[: len(text)]))
        yield f"  head {head} attends: {', '.join(most)}"


def gradient(model: GPT, equation: str, at: int) -> tuple[str, dict[str, float]]:
    """The slope of a token's loss in the head's weight from its largest feature to its target."""
    *tokens, right = listops.encode(equation[: at + 2])
    h = model.activations([tokens])["ln_f"][0, at]
    feature, weight = int(np.abs(h).argmax()), model.parameters["head.weight"]
    p = scipy.special.softmax(model.logits([tokens])[0, at])[right]
    text = (
        f"One weight: w = head.weight[{right}, {feature}] = {weight[right, feature]:.4f}. It adds "
        f"w·h to the logit of {TOKENS[right]}, where h = ln_f[{feature}] = {h[feature]:.4f}.\n"
        f"This token's loss is -log p, with p = {p:.6f} for {TOKENS[right]}. Its slope in that "
        f"logit is p - 1,\nso its slope in w is (p - 1)·h = {p - 1:.3e} · {h[feature]:.4f}."
    )
    targets = [[NO_TARGET] * at + [right]]
    _, gradients = model.loss_and_gradients([tokens], targets)
    direction = np.zeros_like(weight)
    direction[right, feature] = 1
    measured = slope(lambda: model.loss_and_gradients([tokens], targets)[0], weight, direction)
    return text, {
        "by hand": (p - 1) * h[feature],
        "by the backward pass": gradients["head.weight"][right, feature],
        "by finite differences": measured,
    }


def _largest(values: Array) -> list[int]:
    return [int(at) for at in np.argsort(-values)[:LIKELIEST]]


def _line(name: str, vector: Array, about: str) -> str:
    numbers = " ".join(f"{x:6.2f}" for x in vector[:SHOWN])
    return f"{name:<21}{numbers}   |{np.linalg.norm(vector):6.2f}|  {about}"
