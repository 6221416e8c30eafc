"""Follow one equation through a tiny model, forward and backward.

Each gradient is held against finite differences, one number at a time. Takes a few seconds.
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
from listops import console
from listops.errors import BadInput
from listops.tokens import vocabulary_size
from minigpt.backend import Array
from minigpt.check import slope

WIDTH, LAYERS, HEADS, LONGEST = 4, 2, 2, 128
TOLERANCE = 1e-6


def main() -> int:
    parser = console.Parser(description=__doc__)
    parser.add_argument("expression", nargs="?", default="(%12(%34))", help="in any notation")
    equation = listops.equation(listops.parse(parser.parse_args().expression))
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
