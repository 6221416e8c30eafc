"""Internal. Fast kernels that stand in for the formulas. A reader of those can skip them all.

fast.py decides when. On a CPU it is step.c, for a whole step. On a GPU it is the functions below,
each for the formula of its name that is marked `@fused`; one that returns NotImplemented leaves
the work to that formula.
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
    ffn_backward,
    ffn_forward,
    linear_backward,
    linear_forward,
)

__all__ = [
    "affine_backward",
    "affine_forward",
    "cross_entropy_backward",
    "cross_entropy_forward",
    "descend",
    "embedding_backward",
    "embedding_forward",
    "ffn_backward",
    "ffn_forward",
    "heads_backward",
    "heads_forward",
    "linear_backward",
    "linear_forward",
    "norm_backward",
    "norm_forward",
    "one_hot",
]
