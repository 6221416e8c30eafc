"""Running one model on a set of equations: what it writes, and its losses."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from experiments.lab.data.attempts import Attempt
from experiments.lab.data.coverage import Coverage
from experiments.lab.data.encoded import Encoded
from experiments.lab.data.text import TaskText
from experiments.lab.display import progress
from experiments.lab.records import LOSSES
from listops.errors import notice
from minigpt import GPT, backend
from minigpt.kernels.fast import Fast
from minigpt.micro_batches import groups_to_decode
from minigpt.model import check_tokens
from minigpt.stack import Stack, split

SPARE_TOKENS = 8


def stack_of(model: GPT) -> Stack:
    """A model's weights, to be scored. On a CPU the compiled step does that, as in training."""
    return Fast(model.config, model.stack.buffer, notice) if model.device == "cpu" else model.stack


def attempts(stack: Stack, asked: Encoded) -> list[Attempt]:
    """Decodes greedily from each prompt, for at most twice the right length and a few tokens."""
    config, device, text = stack.config, backend.device_of(stack.buffer), asked.text
    check_tokens(asked.tokens, config.vocab, "an equation's tokens")
    prompts, end_token = asked.prompt_lengths, text.end_token
    limits = prompts + 2 * (asked.lengths - prompts) + SPARE_TOKENS
    written = [""] * len(limits)
    with progress.bar("scoring, tokens at most", total=int((limits - prompts).sum())) as bar:
        for group in groups_to_decode(prompts, limits, config, device):
            # After each prompt comes the right completion, which a GPU takes as a draft.
            places = asked.starts[group, None] + np.arange(limits[group].max())
            rows = asked.tokens.take(places, mode="clip").astype(np.int64)
            rows, ends = stack.decode(rows, prompts[group], limits[group], end_token, bar.update)
            lines = text.decode_rows(rows, ends.tolist())
            for index, line in zip(group.tolist(), lines, strict=True):
                written[index] = line
    return list(map(text.attempt, asked.equations, written))


def attempts_anywhere(
    stack: Stack, equations: Sequence[str], text: TaskText, coverage: Coverage | None
) -> list[Attempt]:
    """Like `attempts`, for equations that need not be like those of training. One that outruns the
    trained positions gets a window that slides over only those."""
    too_long = dict.fromkeys(filter(coverage.is_too_long, equations) if coverage else ())
    others = [each for each in equations if each not in too_long]
    made = attempts(stack, Encoded(others, text))
    if coverage and coverage.positions and too_long:
        made += attempts(_with_context(stack, coverage.positions), Encoded(list(too_long), text))
    by_equation = {attempt.equation: attempt for attempt in made}
    return [by_equation[each] for each in equations]


def _with_context(stack: Stack, context: int) -> Stack:
    """A copy that has only the first positions."""
    config = replace(stack.config, context=context)
    buffer = stack.buffer[:, : config.parameter_count].copy()
    whole = split(stack.buffer[0], stack.config)
    for name, tensor in split(buffer[0], config).items():
        tensor[...] = whole[name][: len(tensor)]
    return Fast(config, buffer, notice) if isinstance(stack, Fast) else Stack(config, buffer)


def losses(stack: Stack, asked: Encoded, names: Iterable[str] = LOSSES) -> dict[str, float]:
    """The mean loss on every token, on the generated part, and on the answer alone."""
    batches, masks = asked.loss_batches(stack.config.context, backend.device_of(stack.buffer))
    on_device = [stack.token_losses(*batch) for batch in progress.bar("losses", batches)]
    by_target = np.concatenate([backend.to_host(part).ravel() for part in on_device])
    return {name: float(by_target[masks[name]].mean(dtype=float)) for name in names}


def loss(stack: Stack, asked: Encoded, name: str = "validation_loss") -> float:
    return losses(stack, asked, [name])[name]
