"""Whole batches through step.cu, in the place of the formulas. CuPy compiles it, and keeps it."""

from functools import cache, lru_cache
from math import ceil
from pathlib import Path
from typing import Any

from minigpt.backend import Array, module, to_host
from minigpt.config import Config
from minigpt.decode import Decoded, Tick
from minigpt.kernels import cuda_layout
from minigpt.stack import Map, Move, Part, Stack

FILES = "tiles.cuh", "layers.cuh", "step.cu", "weights.cu"
SHARES = 256  # sums that make up a gradient's squared length


class Program:
    """The kernels for one shape of model, and their tables."""

    def __init__(self, config: Config) -> None:
        self.cupy, self.sizes = module("gpu"), cuda_layout.sizes_for(config)
        sources, owners = cuda_layout.tables(config, self.sizes)
        tables = sources, *cuda_layout.gathering(config, owners)
        self.sources, self.ranges, self.places = (self.cupy.asarray(x, "int32") for x in tables)
        self.sizes |= dict(MODEL_WORDS=len(sources), PART_WORDS=len(owners), SHARES=SHARES)
        self.source = "".join(f"#define {name} {size}\n" for name, size in self.sizes.items())
        self.source += "".join(Path(__file__).with_name(x).read_text("utf-8") for x in FILES)
        compiled = self.cupy.RawModule(code=self.source, options=("-std=c++17",))
        self.kernel = cache(compiled.get_function)
        for name in "step", "decode":
            self.kernel(name).max_dynamic_shared_size_bytes = self.sizes["SHARED_BYTES"]

    def blocks(self, B: int, T: int) -> int:
        return ceil(B / (self.sizes["WARPS"] // ceil(T / 16)))

    def for_blocks(self, name: str, R: int, blocks: int, *arguments: Any) -> None:
        threads, shared = 32 * self.sizes["WARPS"], self.sizes["SHARED_BYTES"]
        self.kernel(name)((blocks, R), (threads,), arguments, shared_mem=shared)

    def for_numbers(self, name: str, R: int, count: int, *arguments: Any) -> None:
        self.kernel(name)((ceil(count / 128), R), (128,), arguments)

    def arrange(self, weights: Array, targets: Any = None, B: int = 0, T: int = 0) -> Any:
        """Each run's Model, and its length."""
        R, words = len(weights), len(self.sources)
        found = self.cupy.empty((R, words), "uint32"), self.cupy.empty(R, "int32")
        self.for_numbers("arrange", R, words, *found, self.sources, weights, targets, B, T)
        return found


program_for = lru_cache(maxsize=16)(Program)


class CudaStep(Stack):
    """A stack of float32 weights on a GPU, all of whose runs go through step.cu at once."""

    def token_losses(self, tokens: Array, targets: Array) -> Array:
        program, (R, B, T) = program_for(self.config), tokens.shape
        losses: Array = program.cupy.zeros((R, B, T), "float32")
        given = self._arguments(program, tokens, targets)
        program.for_blocks("step", R, program.blocks(B, T), losses, None, *given, 0)
        return losses

    def loss_and_gradient(self, tokens: Array, targets: Array, map: Map = map) -> Part:
        program, (R, B, T), P = program_for(self.config), tokens.shape, self.buffer.shape[1]
        blocks, words = program.blocks(B, T), program.sizes["PART_WORDS"]
        count = len(program.ranges)  # of the weights and of dproducts
        shapes = R, (R, P), (R, count - P), (R, words), (R, blocks, words)
        losses, gradient, dproducts, sums, parts = (program.cupy.empty(x, "f4") for x in shapes)
        _, lengths, *_ = given = self._arguments(program, tokens, targets)
        for again in 0, 1:
            program.for_blocks("step", R, blocks, None, parts, *given, again)
        program.for_numbers("add_parts", R, words // 4, sums, parts, lengths, B, blocks)
        found = losses, gradient, dproducts
        program.for_numbers("gather", R, count, *found, sums, program.ranges, program.places)
        program.for_numbers("unfold", R, (count - P) // self.config.heads, *found[1:], self.buffer)
        return losses, gradient

    def decode(self, text: Array, starts: Array, ends: Array, stop: int, tick: Tick) -> Decoded:
        program, (B, S) = program_for(self.config), text.shape
        rows = [program.cupy.asarray(x, "int64", "C") for x in (text, starts, ends)]
        blocks = program.blocks(B, min(S - 1, self.config.context))
        model, _ = program.arrange(self.buffer)
        program.for_blocks("decode", 1, blocks, *rows, model, self.buffer, B, S, stop)
        tick(int((ends - starts).sum()))
        return to_host(rows[0]), to_host(rows[2])

    def move(self, m: Move) -> None:
        """Two kernels, whose sums do not depend on the stack as CuPy's may."""
        program, (R, P) = program_for(self.config), m.gradient.shape
        shares = program.cupy.empty((R, SHARES), "float32")
        if m.clip:
            program.for_numbers("squares", R, 32 * SHARES, shares, m.gradient, m.trainable)
        arrays = self.buffer, m.mean, m.square, m.gradient, shares, m.trainable, m.decay_mask
        program.for_numbers("adam", R, P, *arrays, *m.constants())

    def _arguments(self, program: Program, *batch: Array) -> tuple[Any, ...]:
        tokens, targets = (program.cupy.ascontiguousarray(x, "int64") for x in batch)
        _, B, T = tokens.shape
        return *program.arrange(self.buffer, targets, B, T), self.buffer, tokens, targets, B, T
