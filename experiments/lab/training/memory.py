"""How much memory a run takes, so that one that could never fit is refused before it starts."""

from itertools import chain
from statistics import fmean

import numpy as np

from experiments.lab.data.encoded import LOSS_TOKENS
from experiments.lab.data.sets import Sets, text_of
from experiments.lab.data.text import Lengths
from experiments.lab.settings import HUGE, Settings
from listops.errors import BadInput
from minigpt import Config, limits
from minigpt.kernels import c_step
from minigpt.micro_batches import GROUP_SIZE, micro_batches

WEIGHT_COPIES = 12  # the weights, their gradient, Adam's means, snapshots and temporaries
PYTHON_BYTES = 150 * 2**20  # a worker with its libraries, before it has a run


def require_room(settings: Settings, sets: Sets | None = None) -> None:
    """Refuses a run that is about to train in this process, naming the part that is too large."""
    if settings.device == "gpu":
        lengths = lengths_of(settings, sets)
        needed = training_bytes(settings, lengths)
        limits.require_memory(needed, "gpu", _training(settings, lengths))
    require_host_room(settings, sets)


def require_host_room(settings: Settings, sets: Sets | None = None, at_once: int = 1) -> None:
    """Likewise for so many runs at once. It leaves a GPU alone, as a sweep's driver must."""
    lengths = lengths_of(settings, sets)
    training = _training(settings, lengths)
    if settings.device != "gpu":
        limits.require_memory(training_bytes(settings, lengths), "cpu", training)

    batch = f"a batch of {settings.batch:,}"
    limits.require_memory(_batch_bytes(settings, lengths), "cpu", batch)

    count = settings.train_equations + settings.validation_equations + settings.test_equations
    limits.require_memory(data_bytes(settings, lengths), "cpu", _a_set_of(count, lengths.mean))

    if at_once > 1:
        training += f" in {at_once} --workers"
    limits.require_memory(at_once * _host_bytes(settings, lengths), "cpu", training)


def workers_that_fit(settings: Settings) -> int:
    """How many processes can each train such a run, in the memory that they share."""
    spare = limits.total_memory("cpu") - PYTHON_BYTES  # the driver has its own
    return max(1, spare // (PYTHON_BYTES + _host_bytes(settings, lengths_of(settings))))


def require_scoring_room(settings: Settings, count: int) -> None:
    """Refuses to score too many equations like the run's own."""
    if count > HUGE:
        raise BadInput(f"--count must be at most {HUGE:,}")
    length = text_of(settings).typical_lengths().mean
    needed = _scoring_bytes(settings.config, count, length)
    limits.require_memory(needed, "cpu", _a_set_of(count, length))


def lengths_of(settings: Settings, sets: Sets | None = None) -> Lengths:
    """The lengths of a run's equations. Until its sets are made, they are an estimate."""
    if sets is not None:
        parts = [*sets.train.values(), *sets.validation.values(), *sets.history.values()]
        parts += [sets.file_test, sets.further_test]
        parts += [part for of_task in sets.triples.values() for part in of_task.values()]
        mean = fmean(map(sets.text.length, sets.validation[settings.ops]))
        return Lengths(mean, max(map(sets.text.length, chain(*parts))))
    text = text_of(settings)
    mean, longest = text.typical_lengths()
    if settings.data_digest:
        longest = max(longest, max(map(text.length, text.training_file.equations())))
    return Lengths(mean, longest)


def peak_bytes(settings: Settings, lengths: Lengths) -> int:
    """One run's memory, without Python's own. A test holds it within a factor of two."""
    parts = training_bytes, _batch_bytes, data_bytes
    return sum(part(settings, lengths) for part in parts)


def _host_bytes(settings: Settings, lengths: Lengths) -> int:
    on_gpu = training_bytes(settings, lengths) if settings.device == "gpu" else 0
    return peak_bytes(settings, lengths) - on_gpu


def training_bytes(settings: Settings, lengths: Lengths | None = None) -> int:
    """What the device holds: copies of the weights, and the activations of one pass."""
    config = settings.config
    T = _row_length(settings, lengths or lengths_of(settings))
    activations = _rows_in_a_pass(settings, T) * T * _numbers_per_token(config, T)
    numbers = WEIGHT_COPIES * config.parameter_count + activations
    return np.dtype(settings.dtype).itemsize * numbers


def data_bytes(settings: Settings, lengths: Lengths) -> int:
    """The equations as text, and what scoring makes of them."""
    scored_tasks = len(settings.scored_tasks)
    if settings.data_digest:
        equations = text_of(settings).training_file.equations()
        count = len(equations)
        length = 4 * fmean(map(len, equations))  # more than their own, since a fifth is scored
    else:
        drawn_tasks = (
            scored_tasks if settings.study_validation else len(settings.task_schedule.tasks)
        )
        count = settings.train_equations * drawn_tasks
        length = (
            min(lengths.mean, settings.context) if settings.batching == "rows" else lengths.mean
        )
    test_sets = 2 * scored_tasks if settings.study_validation else scored_tasks
    scored = settings.validation_equations + test_sets * settings.test_equations
    return int(count * (200 + 3 * length)) + _scoring_bytes(settings.config, scored, lengths.mean)


def _rows_in_a_pass(settings: Settings, T: int) -> int:
    """How many rows of T tokens have their activations in memory at once."""
    config, threads = settings.config, settings.threads or 1
    rows = max(settings.batch, min(LOSS_TOKENS // T, settings.validation_equations))
    if settings.device == "gpu":
        return rows
    in_c = settings.compiled and settings.device == "cpu"
    if in_c and c_step.suits(config, settings.dtype, settings.batch):
        fitting = c_step.MOST_KEPT // (T * _numbers_per_token(config, T))
        return max(1, min(c_step.MOST_LANES, settings.batch, fitting)) * threads
    return min(rows, micro_batches(rows, T, config, "cpu")[0].stop * threads)


def _numbers_per_token(config: Config, T: int) -> int:
    """What each layer keeps for the backward pass, and what one of them needs on the way."""
    attention = config.heads * T
    kept = 16 * config.width + attention
    widths = 26 if config.activation == "gelu" else 14
    on_the_way = widths * config.width + 5 * config.vocab + 2 * attention
    return config.layers * kept + on_the_way


def _scoring_bytes(config: Config, count: int, length: float) -> int:
    """The keys, values and tokens of so many equations of that mean length."""
    cached = count * min(length, config.context) * config.width * config.layers
    return int(24 * min(cached, GROUP_SIZE["cpu"] / 2) + count * (400 + 40 * length))


def _batch_bytes(settings: Settings, lengths: Lengths) -> int:
    """The places of the rows of 100 steps, which are drawn together, and one batch's tokens."""
    return settings.batch * (7_000 + 24 * _row_length(settings, lengths))


def _row_length(settings: Settings, lengths: Lengths) -> int:
    if settings.batching == "windows":
        return settings.context
    return min(settings.context, lengths.longest)


def _training(settings: Settings, lengths: Lengths) -> str:
    row = _row_length(settings, lengths)
    return f"training {settings.parameters():,} parameters on rows of up to {row:,} tokens"


def _a_set_of(count: int, length: float) -> str:
    return f"a set of {count:,} equations of about {length:,.0f} tokens"
