"""Follow one equation through a tiny model, forward and backward.

Each gradient is held against finite differences, one number at a time. Takes a few seconds.
With --run it follows a trained model's real numbers instead, and works one gradient by hand.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
if __name__ == "__main__":
    from listops.console import starting

    starting()

import numpy as np

import listops
import minigpt
from experiments.lab.figures.tables import table
from experiments.lab.probes import attention, trace
from experiments.lab.probes.stored import StoredModel
from listops import console
from listops.digits import MODULUS
from listops.errors import BadInput
from listops.tokens import vocabulary_size
from minigpt.backend import Array
from minigpt.check import slope

WIDTH, LAYERS, HEADS, LONGEST = 4, 2, 2, 128
TOLERANCE = 1e-6


def main() -> int:
    parser = console.Parser(description=__doc__)
    parser.add_argument("expression", nargs="?", help="in any notation (default: (%%12(%%34)))")
    parser.add_argument("--run", help="a run's folder, or a model file")
    parser.add_argument("--token", type=int, help="with --run (default: the first result's writer)")
    given = parser.parse_args()
    if given.run is not None:
        return trained(StoredModel.of(given.run), given.expression, given.token)
    if given.token is not None:
        parser.error("--token goes with --run")
    return untrained("(%12(%34))" if given.expression is None else given.expression)


def trained(stored: StoredModel, text: str | None, at: int | None) -> int:
    example = stored.example("(?12(?34))", stored.settings.task(stored.usual_ops).symbols[0])
    equation = stored.whole(stored.equation(stored.parse(example if text is None else text)))
    at = attention.results_or_answer(equation)[0].writer if at is None else at
    if not 0 <= at < len(equation) - 1:
        raise BadInput(f"--token must be from 0 to {len(equation) - 2}, not {at}")
    model = trace.precise(stored.model)
    print(*trace.forward(model, equation, at), sep="\n")
    about, *slopes = trace.gradient(model, equation, at)
    ways = "by hand", "by the backward pass", "by finite differences"
    rows = [[way, f"{each:.6e}"] for way, each in zip(ways, slopes, strict=True)]
    print(f"\n{about}\n{table(['the slope', ''], rows)}")
    agree = np.ptp(slopes) < TOLERANCE
    print(f"They {'agree' if agree else 'do NOT agree'} to within {TOLERANCE}.")
    return 0 if agree else 1


def untrained(text: str) -> int:
    equation = listops.equation(listops.parse(text, MODULUS))
    if len(equation) > LONGEST:
        raise BadInput(
            f"the equation has {len(equation):,} tokens, and {LONGEST} is the limit here"
        )
    row = np.array([listops.encode(equation)])
    tokens, targets = row[:, :-1], row[:, 1:]
    config = minigpt.Config(vocabulary_size(equation), tokens.size, WIDTH, LAYERS, HEADS)
    model = minigpt.GPT(config, dtype="float64", deviation=0.5)
    print(f"equation  {equation}\ntokens    {tokens[0].tolist()}\ntargets   {targets[0].tolist()}")
    print(f"{config}: {config.parameter_count} parameters, untrained")

    activations = model.activations(tokens) | {"logits": model.logits(tokens)}
    rows = [[name, x.shape, float(np.sqrt(np.mean(x * x)))] for name, x in activations.items()]
    print("\nForward. Shapes are (B, T, features); attention weights are (B, T, heads, keys).")
    print(table(["activation", "shape", "root mean square"], rows))
    loss, gradients = model.loss_and_gradients(tokens, targets)
    print(f"loss {loss:.4f}; guessing evenly would give {np.log(config.vocab):.4f}")

    def mean_loss() -> float:
        return float(model.stack.token_losses(tokens[None], targets[None]).mean())

    def error(tensor: Array, gradient: Array) -> float:
        directions = np.eye(tensor.size).reshape(-1, *tensor.shape)
        slopes = [slope(mean_loss, tensor, direction) for direction in directions]
        return float(np.abs(gradient.ravel() - slopes).max())

    errors = {n: error(model.parameters[n], gradients[n]) for n in reversed(gradients)}
    rows = [
        [name, gradients[name].shape, f"{np.abs(gradients[name]).max():.1e}", f"{worst:.1e}"]
        for name, worst in errors.items()
    ]
    print("\nBackward, from the loss to the embeddings.")
    print(table(["gradient of", "shape", "largest entry", "largest error"], rows))
    agree = all(worst < TOLERANCE for worst in errors.values())
    print(
        f"{'Every' if agree else 'NOT every'} gradient is within {TOLERANCE} of finite differences."
    )
    return 0 if agree else 1


if __name__ == "__main__":
    console.run(main)
