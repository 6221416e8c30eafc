"""A model's sizes, and the tensors that follow from them."""

import math
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Literal, get_args, get_origin

import numpy as np

from minigpt.errors import BadInput

Shapes = dict[str, tuple[int, ...]]
SIZES = ("vocab", "context", "width", "layers", "heads")


@dataclass(frozen=True)
class Config:
    vocab: int
    context: int
    width: int
    layers: int
    heads: int = 1
    # The switches: see variants.py. Their defaults give the plain model.
    activation: Literal["relu", "gelu"] = "relu"
    tied: bool = False  # the token embedding is also the head's weight
    recurrent: bool = False  # one block, applied `layers` times

    def __post_init__(self) -> None:
        for name in SIZES:
            size = getattr(self, name)
            if isinstance(size, bool) or not isinstance(size, Integral) or size < 1:
                raise BadInput(f"{name} must be a whole number of at least 1, not {size!r}")
            object.__setattr__(self, name, int(size))
        if self.width % self.heads:
            raise BadInput(f"{self.heads} heads do not divide the width {self.width}")
        for name, values in SWITCHES.items():
            given = getattr(self, name)
            if not isinstance(given, str | bool | np.bool_) or given not in values:
                raise BadInput(f"{name} must be {' or '.join(map(str, values))}, not {given!r}")
            object.__setattr__(self, name, values[values.index(given)])

    @property
    def blocks(self) -> int:
        """How many blocks have weights of their own."""
        return 1 if self.recurrent else self.layers

    @property
    def parameter_count(self) -> int:
        outside = _embeddings(self) | _output(self)
        return _size(outside) + self.blocks * _size(_block(self))


# Each switch is a bool or a Literal, so that the tests and the walkthrough can find its values.
SWITCHES: dict[str, tuple[Any, ...]] = {
    each.name: (True, False) if each.type is bool else get_args(each.type)
    for each in fields(Config)
    if each.type is bool or get_origin(each.type) is Literal
}


def tensor_shapes(config: Config) -> Shapes:
    """Every tensor, in the order of the forward pass. Matrices are (out, in), as in PyTorch."""
    blocks = {
        f"blocks.{layer}.{name}": shape
        for layer in range(config.blocks)
        for name, shape in _block(config).items()
    }
    return _embeddings(config) | blocks | _output(config)


def _embeddings(config: Config) -> Shapes:
    V, T, C = config.vocab, config.context, config.width
    return {"token_embedding": (V, C), "position_embedding": (T, C)}


def _block(config: Config) -> Shapes:
    C = config.width
    return {
        "ln1.weight": (C,),
        "ln1.bias": (C,),
        "attn.qkv.weight": (3 * C, C),
        "attn.proj.weight": (C, C),
        "attn.proj.bias": (C,),
        "ln2.weight": (C,),
        "ln2.bias": (C,),
        "ffn.up.weight": (4 * C, C),
        "ffn.up.bias": (4 * C,),
        "ffn.down.weight": (C, 4 * C),
        "ffn.down.bias": (C,),
    }


def _output(config: Config) -> Shapes:
    V, C = config.vocab, config.width
    head: Shapes = {} if config.tied else {"head.weight": (V, C)}
    return {"ln_f.weight": (C,), "ln_f.bias": (C,), **head, "head.bias": (V,)}


def _size(shapes: Shapes) -> int:
    return sum(math.prod(shape) for shape in shapes.values())
