"""The whole of training: a tiny GPT learns nested max in a few seconds.

Numbers are single digits and + means max, so (+3(+74)) is max(3, max(7, 4)). The model learns to
write its equation, s(+3(+74))>(+37)>7=7e: s for start, > before each step, the answer, e for end.

Read this, and then minigpt's layers.py, transformer.py and adam.py, which do all the arithmetic.
"""

import numpy as np

import listops
from minigpt import Config, adam, layers, transformer

STEPS, BATCH, PEAK_RATE = 2500, 16, 5e-3
CONFIG = Config(vocab=20, context=64, width=32, layers=2, heads=2)


def batch_of(equations: list[str]) -> tuple[layers.Array, layers.Array]:
    """Tokens and targets, with a row for each equation. A token's target is the token after it."""
    shape = len(equations), max(map(len, equations)) - 1
    tokens, targets = np.zeros(shape, int), np.full(shape, layers.NO_TARGET)  # short rows' padding
    for row, equation in enumerate(equations):
        text = listops.encode(equation)  # each character is a token: a number from 0 to 19
        tokens[row, : len(text) - 1] = text[:-1]
        targets[row, : len(text) - 1] = text[1:]
    return tokens, targets


def train(equations: list[str]) -> transformer.Tensors:
    random = np.random.default_rng(0)
    w = transformer.initial_weights(CONFIG, seed=0, deviation=0.1, dtype="float32")
    mean = {name: np.zeros_like(w[name]) for name in w}  # Adam's two running means
    square = {name: np.zeros_like(w[name]) for name in w}
    for step in range(1, STEPS + 1):
        tokens, targets = batch_of([equations[i] for i in random.choice(len(equations), BATCH)])
        loss, dw = transformer.loss_and_gradients(tokens, targets, w, CONFIG)
        rate = PEAK_RATE * (1 - step / STEPS)  # falls to 0, so that the weights settle
        for name in w:
            w[name], mean[name], square[name] = adam.update(
                w[name], dw[name], mean[name], square[name], step, rate
            )
        if step % 250 == 0:
            print(f"step {step:>4}   loss {loss:.3f}")  # it also counts the random expression
    return w


def ask(w: transformer.Tensors, text: str) -> str:
    """Lets the model add its likeliest next character to the text, until it writes e."""
    while not text.endswith("e") and len(text) < CONFIG.context:
        logits, _ = transformer.forward(np.array([listops.encode(text)]), w, CONFIG)
        text += listops.decode([logits[-1].argmax()])
    return text


if __name__ == "__main__":
    w = train([listops.equation(x) for x in listops.generate("max", 10_000, split="train")])
    tests = [listops.equation(x) for x in listops.held_out("max", 200)]  # none is in that split
    written = [ask(w, listops.prompt_of(equation)) for equation in tests]  # as from s(+3(+74))>
    right = sum(ours[-3:] == test[-3:] for ours, test in zip(written, tests, strict=True))  # =7e
    print(
        *written[:3], f"{right} of {len(tests)} unseen expressions get the right answer", sep="\n"
    )
