"""Follow one equation through a tiny model, forward and backward.

Each gradient is held against finite differences, one number at a time. Takes a few seconds.
With --run it follows a trained model's real numbers instead, and works one gradient by hand.
"""

import numpy as np

import listops
import minigpt
from experiments import lab
from experiments.lab.probes import trace
from listops import console
from listops.errors import BadInput
from listops.tokens import vocabulary_size
from minigpt.check import slope

FLAGS = {
    "expression": dict(nargs="?", help="in any notation (default: (%%12(%%34)))"),
    "--run": dict(help="a run's folder, or a model file"),
    "--token": dict(type=int, help="with --run (default: the first result's writer)"),
}
WIDTH, LAYERS, HEADS, LONGEST = 4, 2, 2, 128
TOLERANCE = 1e-6


def trained(run: lab.Run, text: str | None, token: int | None) -> int:
    equation, at = lab.probes.example(run, text, "(?12(?34))", token)
    print(*trace.forward(model := trace.precise(run.model), equation, at), sep="\n")
    about, slopes = trace.gradient(model, equation, at)
    print(f"\n{about}\n" + lab.as_text({"the slope": x, "": f"{slopes[x]:.6e}"} for x in slopes))
    agree = np.ptp([*slopes.values()]) < TOLERANCE
    print(f"They {'agree' if agree else 'do NOT agree'} to within {TOLERANCE}.")
    return 0 if agree else 1


def untrained(text: str) -> int:
    equation = listops.equation(listops.parse(text, 10))
    if len(equation) > LONGEST:
        raise BadInput(f"the equation has {len(equation):,} tokens, and the limit is {LONGEST}")
    row = np.array([listops.encode(equation)])
    tokens, targets = row[:, :-1], row[:, 1:]
    config = minigpt.Config(vocabulary_size(equation), tokens.size, WIDTH, LAYERS, HEADS)
    model = minigpt.GPT(config, dtype="float64", deviation=0.5)
    print(f"equation  {equation}\ntokens    {tokens[0].tolist()}\ntargets   {targets[0].tolist()}")
    print(f"{config}: {config.parameter_count} parameters, untrained")

    seen = model.activations(tokens) | {"logits": model.logits(tokens)}
    sizes = {name: np.sqrt(np.mean(x * x)) for name, x in seen.items()}
    rows = [{"activation": n, "shape": seen[n].shape, "root mean square": sizes[n]} for n in seen]
    print("\nForward. Shapes are (B, T, features); attention weights are (B, T, heads, keys).")
    print(lab.as_text(rows))
    loss, gradients = model.loss_and_gradients(tokens, targets)
    print(f"loss {loss:.4f}; guessing evenly would give {np.log(config.vocab):.4f}")

    def mean_loss() -> float:
        return float(model.stack.token_losses(tokens[None], targets[None]).mean())

    rows, agree = [], True
    for name, gradient in reversed(gradients.items()):
        directions = np.eye(gradient.size).reshape(-1, *gradient.shape)
        slopes = [slope(mean_loss, model.parameters[name], each) for each in directions]
        error = np.abs(gradient.ravel() - slopes).max()
        agree = agree and error < TOLERANCE
        rows.append({"gradient of": name, "shape": gradient.shape})
        rows[-1] |= {"largest entry": f"{abs(gradient).max():.1e}", "largest error": f"{error:.1e}"}
    print("\nBackward, from the loss to the embeddings.\n" + lab.as_text(rows))
    every = "Every" if agree else "NOT every"
    print(f"{every} gradient is within {TOLERANCE} of finite differences.")
    return 0 if agree else 1


def main() -> int:
    given = lab.flags.parse(__doc__, FLAGS)
    if "run" in given:
        return trained(lab.load(given["run"]), given.get("expression"), given.get("token"))
    if "token" in given:
        raise BadInput("--token goes with --run")
    return untrained(given.get("expression", "(%12(%34))"))


if __name__ == "__main__":
    console.run(main)
