"""Which runs train together on a GPU, as one array program."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from experiments.lab.training import memory
from experiments.lab.training.loop import stack_key
from experiments.lab.training.settings import Settings
from minigpt import backend

MOST_RUNS = 128  # in one job, so that a large sweep has jobs for several workers
# The operations in a step that should keep a GPU busy for as long as the host takes to call it:
# 1 ms at 20 TFLOP/s. That is an estimate, and has not been timed.
BUSY = 2e10


def stacks(planned: Iterable[Settings]) -> list[list[Settings]]:
    """On a CPU a stack is one run: there it gains little, and would change the rounding."""
    alike = _grouped(
        (stack_key(each) if each.device == "gpu" else each.identity, each) for each in planned
    )
    groups = (part for group in alike for part in _without_padding(group))
    return [each[at : at + MOST_RUNS] for each in groups for at in range(0, len(each), MOST_RUNS)]


def _without_padding(group: list[Settings]) -> list[list[Settings]]:
    """The seed picks each step's length group, and a stack pads to its longest row. So runs of one
    seed need little padding, and go apart where they alone keep the device busy."""
    s = group[0]
    if len(group) == 1 or s.batching == "windows":
        return [group]
    by_seed = _grouped((each.seed, each) for each in group)
    tokens = s.batch * min(s.context, memory.sampled(s.depth, s.operands, s.no_steps).mean)
    operations = 6 * s.config.parameter_count * tokens * len(group) / len(by_seed)
    return by_seed if operations >= BUSY else [group]


def _grouped(keyed: Iterable[tuple[Hashable, Settings]]) -> list[list[Settings]]:
    found = defaultdict(list)
    for key, settings in keyed:
        found[key].append(settings)
    return list(found.values())


def most_at_once(s: Settings) -> int:
    """How many such runs fit in the GPU's free memory, and their equations in half the host's."""
    if s.device != "gpu":
        return 1
    lengths, cupy = memory.lengths_of(s), backend.module("gpu")
    cupy.get_default_memory_pool().free_all_blocks()  # what an earlier stack left counts as used
    on_device = cupy.cuda.Device().mem_info[0] // memory.training_bytes(s, lengths)
    on_host = backend.total_memory("cpu") / 2 // memory.data_bytes(s, lengths)
    return max(1, int(min(on_device, on_host)))
