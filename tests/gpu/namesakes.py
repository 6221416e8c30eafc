"""Each kernel against the array function that it stands in for, which runs on NumPy in float64."""

from functools import partial

import numpy as np

from minigpt import adam, heads, kernels, layers
from minigpt.backend import to_device, to_host

R = 2


class Case:
    """Random operands, and a comparison of one function on both devices."""

    def __init__(self, dtype):
        self.dtype, self.random = dtype, np.random.default_rng(0)
        self.tolerance = {"float32": 2e-5, "float64": 1e-12}[dtype]

    def normal(self, *shape):
        return self.random.normal(size=(R, *shape)).astype(self.dtype).astype("float64")

    def on_device(self, x):
        if isinstance(x, tuple):
            return type(x)(*map(self.on_device, x))
        if not isinstance(x, np.ndarray):
            return x
        return to_device(x.astype(self.dtype) if x.dtype.kind == "f" else x, "gpu")

    def in_buffer(self, x, offset):
        """A weight as a stack holds it: a view, with other weights before and after."""
        if isinstance(x, list):
            return [self.in_buffer(each, offset) for each in x]
        flat = np.pad(x.reshape(R, -1), [(0, 0), (offset, 4)], constant_values=np.nan)
        return self.on_device(flat)[:, offset:-4].reshape(x.shape)

    def same(self, found, expected):
        if isinstance(expected, tuple):
            for pair in zip(found, expected, strict=True):
                self.same(*pair)
            return
        assert (found.dtype, found.shape) == (self.dtype, expected.shape)
        error = np.abs(to_host(found) - expected).max()
        assert error <= self.tolerance * max(1, np.abs(expected).max()), error

    def check(self, formula, *arguments, weights=(), offset=4):
        given = [
            self.in_buffer(x, offset) if at in weights else self.on_device(x)
            for at, x in enumerate(arguments)
        ]
        found = getattr(kernels, formula.__name__)(*given)
        self.same(found, expected := formula(*arguments))
        return expected


def linear(dtype, out, inputs, N, offset):
    case = Case(dtype)
    x, dy = case.normal(inputs, N), case.normal(out, N)
    weight, bias = case.normal(out, inputs), case.normal(out)
    case.check(layers.linear_forward, x, weight, weights=[1], offset=offset)
    case.check(layers.affine_forward, x, weight, bias, weights=[1, 2], offset=offset)
    for formula in layers.linear_backward, layers.affine_backward:
        case.check(formula, dy, x, weight, weights=[2], offset=offset)

    ffn = [weight, bias, case.normal(inputs, out), case.normal(inputs)]
    _, hidden = case.check(layers.ffn_forward, x, ffn, lambda x: x, weights=[1], offset=offset)
    case.check(
        layers.ffn_backward, case.normal(inputs, N), x, hidden, ffn, weights=[3], offset=offset
    )


def columns(dtype, C, B, T):
    case, N = Case(dtype), B * T
    weight, dy = case.normal(C), case.normal(C, N)
    _, normed = case.check(layers.norm_forward, dy + 3, weight, case.normal(C), weights=[1, 2])
    case.check(layers.norm_backward, case.normal(C, N), normed, weight, weights=[2])

    tokens = case.random.integers(0, 11, (R, B, T + 1), np.int8)[..., :-1]
    tables = case.normal(11, C), case.normal(T, C)
    _, used = case.check(layers.embedding_forward, tokens, *tables, weights=[1, 2])
    case.check(layers.embedding_backward, dy, used, B, T + 3)

    targets = case.check(layers.one_hot, case.random.integers(-1, C, (R, N)), C, dy)
    _, p = case.check(layers.cross_entropy_forward, 64 * dy, targets)  # exp of it would overflow
    case.check(layers.cross_entropy_backward, case.normal(N), p, targets)


def attention(dtype, H, D, B, T):
    case = Case(dtype)
    qkv, dy = 2 * case.normal(3 * H * D, B * T), case.normal(H * D, B * T)
    expected, attended = heads.heads_forward(qkv, H, B)
    found, kept = kernels.heads_forward(case.on_device(qkv), H, B)
    case.same((found, kept.k, kept.v), (expected, attended.k, attended.v))
    case.same(kernels.heads_backward(case.on_device(dy), kept), heads.heads_backward(dy, attended))
    for more in 1, 3:
        qkv = case.normal(3 * H * D, B * more)
        expected, attended = heads.heads_forward(qkv, H, B, heads.KVCache(attended.k, attended.v))
        found, kept = kernels.heads_forward(
            case.on_device(qkv), H, B, heads.KVCache(kept.k, kept.v)
        )
        case.same((found, kept.k, kept.v), (expected, attended.k, attended.v))


def descent(dtype, P):
    case = Case(dtype)
    expected = case.normal(P), case.normal(P), np.abs(case.normal(P))
    found, gradient = tuple(map(case.on_device, expected)), case.normal(P)
    adam.descend(*expected, gradient, 0.1, 3)
    kernels.descend(*found, case.on_device(gradient), 0.1, 3)
    case.same(found, expected)


# Odd sizes, and sizes past one tile, span or part of a sum.
QUICK = [
    (linear, "float32", 44, 12, 300, 4),
    (linear, "float64", 137, 35, 131, 1),
    (columns, "float32", 5, 3, 50),
    (columns, "float64", 12, 2, 7),
    (attention, "float32", 2, 3, 2, 70),
    (attention, "float32", 1, 16, 1, 40),
    (attention, "float64", 1, 37, 1, 33),
    (descent, "float32", 300),
    (descent, "float64", 7),
]
WIDTHS = 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128
THOROUGH = [
    *((check, dtype, *sizes) for check, _, *sizes in QUICK for dtype in ("float32", "float64")),
    *((linear, "float32", *shape, 640, 4) for C in WIDTHS for shape in ((4 * C, C), (C, 4 * C))),
    *((columns, "float32", C, 5, 128) for C in (*WIDTHS, 200)),
    *((attention, "float32", 1, C, 2, 128) for C in WIDTHS),
]


def named(cases):
    """name -> a function that checks that case."""
    return {f"{check.__name__}{tuple(rest)}": partial(check, *rest) for check, *rest in cases}
