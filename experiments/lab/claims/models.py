"""The claims about what is inside models that have learned their task."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from experiments.lab import attention_probe, records, sublayer_probe
from experiments.lab.claims.sizes import ALL3
from experiments.lab.curves import Curve, shared_shapes
from experiments.lab.history import LEARNED
from experiments.lab.questions import Asker
from experiments.lab.results import Setup
from experiments.lab.sublayer_probe import Sample
from experiments.lab.summary import Record
from experiments.lab.verdicts import (
    CONTRADICTED,
    FEWEST_SEEDS,
    SUPPORTED,
    Estimate,
    Part,
    difference,
    judge,
)

EQUATIONS = 1_000  # of the sum test set


class Probed(NamedTuple):
    """One model's last layer."""

    log_ratios: dict[str, Sample]  # by sublayer
    operand_share: float


def learned(setup: Setup, stored: bool = False) -> dict[str, Curve]:
    """Learned models of max, all3 and sum, at the widest shape that has enough of the last two."""

    def usable(run: Record) -> bool:
        folder = setup.results.folders.get(run["identity"])
        has_model = folder is not None and (folder / records.MODEL).exists()
        return (has_model or not stored) and bool(run["accuracy"] >= LEARNED)

    curves = {task: setup.curve(task).where(usable) for task in ("max", ALL3, "sum")}
    shape = max(shared_shapes([curves[ALL3], curves["sum"]], FEWEST_SEEDS), default=None)
    return {task: curve.at(shape) for task, curve in curves.items()}


def _at(curves: dict[str, Curve]) -> str:
    return f"width {done[0]['settings']['width']}" if (done := curves["sum"].done) else "one width"


def embeddings(setup: Setup) -> list[Part]:
    curves = learned(setup)

    def part(measure: str, task: str) -> Part:
        first, second = (
            curves[each].by_seed(lambda run: run["history"][-1]["digits"][measure])
            for each in (task, "sum")
        )
        runs = f"{curves[task].label} and of sum that reach {LEARNED:.0%} at {_at(curves)}"
        name = f"{measure} of {task} minus that of sum, at {_at(curves)}, above 0"
        return judge(name, difference(first, second, runs), above=0)

    return [part("order", "max"), part("order", ALL3), part("parity", ALL3)]


@lru_cache(maxsize=32)
def probe(folder: Path) -> Probed:
    asker = Asker.of(folder)
    model, layer = asker.model, asker.config.layers - 1
    equations = asker.probe_set("sum", min(EQUATIONS, asker.settings.test_equations))
    seen = sublayer_probe.activations(model, equations)
    weights = (each[f"blocks.{layer}.attn.weights"] for each in seen)
    shares, _ = attention_probe.operand_share(weights, equations)
    return Probed(sublayer_probe.log_ratios([model], equations, layer), float(shares.mean()))


def sublayers(setup: Setup) -> list[Part]:
    curves = learned(setup, stored=True)
    runs = f"{curves[ALL3].label} and of sum that reach {LEARNED:.0%} at {_at(curves)}, with models"

    def gap(measure: Callable[[Probed], float]) -> Estimate:
        first, second = (
            curves[task].by_seed(lambda run: measure(probe(setup.results.folders[run["identity"]])))
            for task in (ALL3, "sum")
        )
        return difference(first, second, runs)

    attn = gap(lambda found: found.log_ratios["attn"].values.mean())
    ffn = gap(lambda found: found.log_ratios["ffn"].values.mean())
    share = gap(lambda found: found.operand_share)
    start = f"all3 minus sum at {_at(curves)}, last layer:"
    differs = judge(f"{start} share of attention on the operands, not 0", share, above=0)
    if differs.verdict == CONTRADICTED:  # it differs the other way
        differs = Part(differs.name, SUPPORTED, share)
    return [
        judge(f"{start} attention's log ratio, above 0", attn, above=0),
        judge(f"{start} the feed-forward layer's log ratio, below 0", ffn, below=0),
        differs,
    ]
