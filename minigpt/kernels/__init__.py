"""Internal. What stands in on a GPU for the array functions that are marked `@fused`.

The array functions say what is computed. These compute the same in fewer passes over memory, and
tests/gpu holds each to its namesake. One that returns NotImplemented leaves the work to it.
"""

from minigpt.kernels.adam import descend
from minigpt.kernels.attention import heads_backward, heads_forward
from minigpt.kernels.columns import (
    cross_entropy_backward,
    cross_entropy_forward,
    embedding_backward,
    embedding_forward,
    norm_backward,
    norm_forward,
    one_hot,
)
from minigpt.kernels.linear import (
    affine_backward,
    affine_forward,
    contract_backward,
    expand_forward,
    linear_backward,
    linear_forward,
)

__all__ = [
    "affine_backward",
    "affine_forward",
    "contract_backward",
    "cross_entropy_backward",
    "cross_entropy_forward",
    "descend",
    "embedding_backward",
    "embedding_forward",
    "expand_forward",
    "heads_backward",
    "heads_forward",
    "linear_backward",
    "linear_forward",
    "norm_backward",
    "norm_forward",
    "one_hot",
]
