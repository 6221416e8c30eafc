"""A model's sizes, and the tensors that follow from them."""

import math
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from minigpt.errors import BadInput

Shapes = dict[str, tuple[int, ...]]
SIZES = ("vocab", "context", "width", "layers", "heads")
ACTIVATIONS = ("relu", "gelu")


@dataclass(frozen=True)
class Config:
    vocab: int
    context: int
    width: int
    layers: int
    heads: int = 1
    # See variants.py for these three. Their defaults give the plain model.
    activation: str = "relu"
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
        if not isinstance(self.activation, str) or self.activation not in ACTIVATIONS:
            raise BadInput(
                f"activation must be {' or '.join(ACTIVATIONS)}, not {self.activation!r}"
            )
        for name in "tied", "recurrent":
            switch = getattr(self, name)
            if not isinstance(switch, bool | np.bool_):
                raise BadInput(f"{name} must be True or False, not {switch!r}")
            object.__setattr__(self, name, bool(switch))

    @property
    def blocks(self) -> int:
        """How many blocks have weights of their own."""
        return 1 if self.recurrent else self.layers

    @property
    def parameter_count(self) -> int:
        outside = _embeddings(self) | _output(self)
        return _size(outside) + self.blocks * _size(_block(self))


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
