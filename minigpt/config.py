"""A model's sizes, and the tensors that follow from them."""

import math
from dataclasses import dataclass
from numbers import Integral

from minigpt.errors import BadInput

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Config:
    vocab: int
    context: int
    width: int
    layers: int
    heads: int = 1

    def __post_init__(self) -> None:
        for name, size in vars(self).items():
            if isinstance(size, bool) or not isinstance(size, Integral) or size < 1:
                raise BadInput(f"{name} must be a whole number of at least 1, not {size!r}")
            object.__setattr__(self, name, int(size))
        if self.width % self.heads:
            raise BadInput(f"{self.heads} heads do not divide the width {self.width}")

    @property
    def parameter_count(self) -> int:
        outside = _embeddings(self) | _output(self)
        return _size(outside) + self.layers * _size(_block(self))


def tensor_shapes(config: Config) -> Shapes:
    """Every tensor, in the order of the forward pass. Matrices are (out, in), as in PyTorch."""
    blocks = {
        f"blocks.{layer}.{name}": shape
        for layer in range(config.layers)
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
    return {"ln_f.weight": (C,), "ln_f.bias": (C,), "head.weight": (V, C), "head.bias": (V,)}


def _size(shapes: Shapes) -> int:
    return sum(math.prod(shape) for shape in shapes.values())
