"""The formulas are the authority: a stand-in is used only while it gives their numbers."""

import sys
from collections.abc import Callable
from functools import lru_cache

from minigpt import adam, backend, decode, edits, layers, stack, transformer, variants
from minigpt.backend import Array
from minigpt.config import Config
from minigpt.decode import Decoded, Tick
from minigpt.kernels import c_step, comparison, compiler, cuda_layout
from minigpt.kernels.c_step import CStep
from minigpt.kernels.cuda_step import CudaStep
from minigpt.stack import Map, Part, Stack

Say = Callable[[str], None]
FORMULAS = [module.__name__ for module in (layers, transformer, variants, decode, adam, stack)]


def _to_stderr(line: str) -> None:
    print(line, file=sys.stderr)


class Fast(Stack):
    """A stack that hands each batch to a stand-in, wherever it may."""

    def __init__(self, config: Config, buffer: Array, say: Say = _to_stderr) -> None:
        """`say` is called once with the reason if the formulas must be used."""
        super().__init__(config, buffer)
        self.dtype, self.device, self.say = buffer.dtype.name, backend.device_of(buffer), say

    def chosen(self, rows: int) -> Stack:
        """The same weights in a CStep, a CudaStep or a plain Stack, for batches of so many rows."""
        if self.device == "cpu" and not c_step.suits(self.config, self.dtype, rows):
            return Stack(self.config, self.buffer)
        kind = _verdict(self.config, self.dtype, self.device, self.say, edits.version(*FORMULAS))
        return kind(self.config, self.buffer)

    def token_losses(self, tokens: Array, targets: Array) -> Array:
        return self.chosen(tokens.shape[1]).token_losses(tokens, targets)

    def loss_and_gradient(self, tokens: Array, targets: Array, map: Map = map) -> Part:
        return self.chosen(tokens.shape[1]).loss_and_gradient(tokens, targets, map)

    def decode(self, text: Array, starts: Array, ends: Array, stop: int, tick: Tick) -> Decoded:
        return self.chosen(len(text)).decode(text, starts, ends, stop, tick)


def for_adam(stack: Stack) -> Stack:
    """Where Adam moves these weights. An edit to Adam leaves the rest of a stand-in in use."""
    if isinstance(stack, Fast):
        stack = stack.chosen(sys.maxsize)
    kind: type = type(stack)
    if kind is Stack or _adam_verdict(stack.config, kind, edits.version(*FORMULAS)):
        return stack
    return Stack(stack.config, stack.buffer)


def compare_afresh() -> None:
    """Forgets past comparisons: an edited function can read state that no version follows."""
    _verdict.cache_clear()
    _adam_verdict.cache_clear()


@lru_cache(maxsize=64)
def _verdict(config: Config, dtype: str, device: str, say: Say, code_version: int) -> type[Stack]:
    if edit := edits.first_edit(layers, transformer, variants, decode):
        say(f"the formulas are used, which is slower, since {edit}")
        return Stack
    if device == "cpu" and sys.platform == "win32":
        say("using NumPy; the faster C step does not build on Windows, but it does under WSL")
        return Stack
    if device == "cpu":
        try:
            compiler.library()
        except (OSError, ValueError) as error:
            say(f"using NumPy; a C compiler, as cc or in CC, would be faster ({error})")
            return Stack
    elif obstacle := cuda_layout.obstacle(config, dtype):
        say(f"the formulas are used, which is slower, since the compiled step {obstacle}")
        return Stack
    kind = CStep if device == "cpu" else CudaStep
    try:
        if comparison.agree(config, kind):
            return kind
        say("the formulas differ from the compiled step, so the formulas are used, which is slower")
    except Exception as error:  # an edit need not work at the comparison's sizes
        cause = f"{error!r:.300}"  # a compiler's log can be long
        say(f"the formulas are used, since they could not be compared with the step: {cause}")
    return Stack


@lru_cache(maxsize=64)
def _adam_verdict(config: Config, kind: type[Stack], code_version: int) -> bool:
    return not edits.first_edit(adam) and comparison.adams_agree(config, kind)
