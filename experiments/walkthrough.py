"""Follow one equation through a tiny model, forward and backward.

Each tensor's gradient is held against finite differences. With --run it follows a trained model's
real numbers, and works one gradient by hand. Takes a few seconds.
"""

from typing import Any

import numpy as np

import listops
import minigpt
from experiments import lab
from experiments.lab.probes import trace
from listops import console
from listops.errors import BadInput
from listops.tokens import vocabulary_size
from minigpt.check import TOLERANCE
from minigpt.config import SWITCHES

FLAGS: dict[str, Any] = {
    "expression": dict(nargs="?", help="in any notation (default: (%%12(%%34)))"),
    "--run": dict(help="a run's folder, or a model file"),
    "--token": dict(type=int, help="with --run (default: the first result's writer)"),
}
for name, values in SWITCHES.items():
    how = dict(action="store_true") if True in values else dict(choices=values)
    FLAGS[f"--{name.replace('_', '-')}"] = how | dict(help="of the untrained model")
SHAPE: dict[str, Any] = dict(width=4, layers=2, heads=2)  # of the untrained model
LONGEST = 128  # tokens
BY_HAND = 1e-6  # how far the slope by hand may lie from the other two


def check_backward(model: minigpt.GPT) -> int:
    """Like the two functions below, this gives the exit status."""
    print("\nBackward, from the loss to the embeddings, in a copy with random weights.")
    try:
        errors = minigpt.check_gradients(model)
    except AssertionError as fault:
        print(f"NOT every gradient agrees with finite differences: {fault}.")
        return 1
    rows = [
        {"gradient of": name, "shape": model.parameters[name].shape, "error": f"{error:.1e}"}
        for name, error in errors.items()
    ]
    print(lab.as_text(rows))
    print(f"Every gradient is within {TOLERANCE} of finite differences.")
    return 0


def trained(run: lab.Run, text: str | None, token: int | None) -> int:
    equation, at = lab.probes.example(run, text, "(?12(?34))", token)
    model = trace.precise(run.model)
    print(*trace.forward(model, equation, at), sep="\n")
    about, slopes = trace.gradient(model, equation, at)
    print(f"\n{about}")
    print(lab.as_text({"the slope": way, "": f"{slope:.6e}"} for way, slope in slopes.items()))
    agree = np.ptp(list(slopes.values())) < BY_HAND
    print(f"They {'agree' if agree else 'do NOT agree'} to within {BY_HAND}.")
    return check_backward(run.model) or int(not agree)


def untrained(text: str, switches: dict[str, Any]) -> int:
    equation = listops.equation(listops.parse(text, 10))
    if len(equation) > LONGEST:
        raise BadInput(f"the equation has {len(equation):,} tokens, and the limit is {LONGEST}")
    row = np.array([listops.encode(equation)])
    tokens, targets = row[:, :-1], row[:, 1:]
    config = minigpt.Config(vocabulary_size(equation), tokens.size, **SHAPE | switches)
    model = minigpt.GPT(config, dtype="float64", deviation=0.5)
    print(f"equation  {equation}\ntokens    {tokens[0].tolist()}\ntargets   {targets[0].tolist()}")
    print(f"{config}: {config.parameter_count} parameters, untrained")

    seen = model.activations(tokens) | {"logits": model.logits(tokens)}
    rows = [
        {"activation": name, "shape": x.shape, "root mean square": np.sqrt(np.mean(x * x))}
        for name, x in seen.items()
    ]
    print("\nForward. Shapes are (B, T, features); attention weights are (B, T, heads, keys).")
    print(lab.as_text(rows))
    loss, _ = model.loss_and_gradients(tokens, targets)
    print(f"loss {loss:.4f}; guessing evenly would give {np.log(config.vocab):.4f}")
    return check_backward(model)


def main() -> int:
    given = lab.flags.parse(__doc__, FLAGS)
    switches = {name: given[name] for name in SWITCHES if name in given}
    if "run" in given and switches:
        raise BadInput(f"--{min(switches)} is for the untrained model; --run has its own")
    if "run" in given:
        return trained(lab.load(given["run"]), given.get("expression"), given.get("token"))
    if "token" in given:
        raise BadInput("--token goes with --run")
    return untrained(given.get("expression", "(%12(%34))"), switches)


if __name__ == "__main__":
    console.run(main)
