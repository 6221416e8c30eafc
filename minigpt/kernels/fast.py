"""The formulas are the authority: a fast path stands in only while it gives their numbers."""

import operator
import sys
from collections.abc import Callable
from functools import lru_cache, partial

from minigpt import adam, attention, backend, heads, kernels, layers, stack, transformer, variants
from minigpt.backend import Array
from minigpt.config import Config
from minigpt.kernels import comparison, compiler, graphs
from minigpt.kernels.attention import WIDEST
from minigpt.kernels.step import Compiled, suits
from minigpt.stack import Map, Part, Stack

Say = Callable[[str], None]
FORMULAS = layers, attention, heads, transformer, variants, stack, Stack, adam
_editions: list[list[object]] = [[]]  # each state that FORMULAS have been in


def _to_stderr(line: str) -> None:
    print(line, file=sys.stderr)


class Fast(Compiled):
    """A stack that takes the compiled step, or the GPU's kernels, wherever it may."""

    def __init__(self, config: Config, buffer: Array, say: Say = _to_stderr) -> None:
        """`say` is called once with the reason if the formulas must be used."""
        super().__init__(config, buffer)
        self.dtype, self.device, self.say = buffer.dtype.name, backend.device_of(buffer), say

    @property
    def weights(self) -> dict[str, Array]:
        """The tensors. Every pass reads them first, so this turns the GPU's kernels on or off."""
        if self.device == "gpu":
            backend.KERNELS.set(kernels if self._verified() else None)
        return super().weights

    def compiles(self, rows: int) -> bool:
        """Whether a batch of so many rows goes through step.c."""
        return suits(self.config, self.dtype, self.device, rows) and self._verified()

    def token_losses(self, tokens: Array, targets: Array) -> Array:
        path = Compiled if self.compiles(tokens.shape[1]) else Stack
        return path.token_losses(self, tokens, targets)

    def loss_and_gradient(self, tokens: Array, targets: Array, map: Map = map) -> Part:
        # Only kernels are recorded: the formulas read constants that may leave their cache.
        head = self.config.width // self.config.heads * self.buffer.itemsize
        if self.device == "gpu" and head <= WIDEST and self._verified():
            step, key = partial(_on_kernels, self.config), (self.config, edition())
            loss, gradient = graphs.replayed(step, key, self.buffer, tokens, targets)
            return loss, gradient
        path = Compiled if self.compiles(tokens.shape[1]) else Stack
        return path.loss_and_gradient(self, tokens, targets, map)

    def _verified(self) -> bool:
        return _verdict(self.config, self.dtype, self.device, self.say, edition())


def _on_kernels(config: Config, buffer: Array, tokens: Array, targets: Array) -> Part:
    backend.KERNELS.set(kernels)
    return Stack(config, buffer).loss_and_gradient(tokens, targets)


def edition() -> int:
    """A count that goes up when a function or a constant of the formulas is replaced."""
    now, last = [x for place in FORMULAS for x in vars(place).values()], _editions[-1]
    if len(now) != len(last) or not all(map(operator.is_, now, last)):
        _editions.append(now)
    return len(_editions)


def compare_afresh() -> None:
    """Forgets past comparisons: a replaced function can read state that `edition` does not see."""
    _verdict.cache_clear()


@lru_cache(maxsize=64)
def _verdict(config: Config, dtype: str, device: str, say: Say, edition: int) -> bool:
    if device == "cpu":
        try:
            compiler.library()
        except (OSError, ValueError) as error:
            say(f"using NumPy; a C compiler, as cc or in CC, would train faster ({error})")
            return False
    fast = "the compiled step" if device == "cpu" else "the GPU's kernels"
    try:
        if comparison.agree(config, dtype, device):
            return True
        say(f"the formulas differ from {fast}, so the formulas are used, which is slower")
    except Exception as error:  # an edit need not work at the comparison's sizes
        say(f"the formulas are used, since they could not be compared with {fast}: {error!r}")
    return False
