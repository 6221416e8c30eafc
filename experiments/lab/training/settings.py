"""Everything that describes a run. Its flags, its record and its identity all derive from here."""

import json
import math
from bisect import bisect_left
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from experiments.lab import records
from experiments.lab.training.curriculum import Curriculum
from listops import Task
from listops.digits import LEAST, MODULUS, MOST, VALUES, digits_of
from listops.errors import BadInput
from listops.generator import checked_weights
from listops.operations import full_name, symbols_of
from listops.tokens import vocabulary_size
from minigpt import Config, Schedule
from minigpt.backend import DEVICES
from minigpt.config import ACTIVATIONS
from minigpt.model import DTYPES

# Raise this with any change that gives the same settings other results, beyond rounding.
TRAINING_VERSION = 1

PATTERNS = ("freeze", "init_only")  # settings that name tensors
NEEDS = [("switch_on_stop", "curriculum"), ("init_only", "init_from")]
NEEDS += [("past_stop", "stop_rule")]
CLASHES = [("data", "curriculum"), ("data", "flat_share"), ("data", "held_triples")]
CLASHES += [("flat_share", "held_triples"), ("data", "digit_weights")]


def _setting(default: Any, about: str, **traits: Any) -> Any:
    """Traits: least, most and choices are checked; flag=False if derived."""
    return field(default=default, metadata={"about": about, **traits})


@dataclass(frozen=True)
class Settings:
    """The defaults are the laptop protocol. A setting added later must default to None, which
    leaves it out of the identity, so that stored runs keep theirs."""

    ops: str = _setting("max,med,sum", "the task, such as max,med,sum (all3)")
    width: int = _setting(24, "features for each token", least=1)
    layers: int = _setting(2, "transformer blocks", least=1)
    heads: int = _setting(1, "attention heads", least=1)
    activation: str | None = _setting(None, "default relu", choices=ACTIVATIONS)
    tied: bool | None = _setting(None, "the token embedding is also the head")
    recurrent: bool | None = _setting(None, "one block, applied --layers times")
    context: int = _setting(64, "most tokens that the model sees", least=1)
    vocab: int = _setting(20, "more if the task or the parent run has other tokens", flag=False)
    dtype: str = _setting("float32", "precision", choices=DTYPES)
    deviation: float = _setting(0.1, "standard deviation of the initial matrices", least=0)
    seed: int = _setting(0, "of the initial weights and the batches", least=0)

    data_seed: int | None = _setting(None, "of the training equations (default: --seed)", least=0)
    modulus: int | None = _setting(
        None, "how many digits (default 10, or the size of --table)", least=LEAST, most=MOST
    )
    table: str | None = _setting(None, "file with M rows of M digits: the operation table")
    table_rows: str | None = _setting(None, "that file's rows, in symbols", flag=False)
    digit_weights: tuple[float, ...] | None = _setting(
        None, "how often each digit is drawn in training (default: equally)"
    )
    table_seed: int = _setting(0, "of random orders and tables")
    median: str = _setting("upper", "of an even count", choices=("upper", "lower"))
    depth: int = _setting(2, "most levels of operations", least=1)
    operands: int = _setting(3, "most operands", least=2)
    no_steps: bool = _setting(False, "equations without reasoning steps")
    repeats: bool = _setting(False, "let training equations repeat")
    train_equations: int = _setting(45_000, "for each task", least=1)
    validation_equations: int = _setting(5_000, "size of the validation set", least=1)
    test_equations: int = _setting(1_000, "size of each test set", least=1)
    study_validation: bool | None = _setting(
        None, "validate and also test on equations drawn with the training set, as the study does"
    )
    curriculum: str | None = _setting(None, "tasks over time, as '3000:max,med 4000:sum'")
    switch_on_stop: bool | None = _setting(None, "start the curriculum when the stop rule fires")
    flat_share: float | None = _setting(None, "fix the share of flat equations", least=0, most=1)
    held_triples: float | None = _setting(
        None, "share of operand triples kept out of training", least=0, most=0.9
    )

    batching: str = _setting("rows", "one equation a row, or windows", choices=("rows", "windows"))
    batch: int = _setting(32, "rows in a batch", least=1)
    steps: int = _setting(12_000, "training steps, at most", least=1)
    learning_rate: float = _setting(5e-3, "at its peak")
    warmup: int = _setting(100, "steps of rising learning rate")
    cooldown: float = _setting(0.4, "last share of the steps, over which the rate falls to 0")
    decay: float = _setting(1.0, "share of the rate left at the end of an exponential fall")
    clip: float = _setting(1.0, "longest gradient; 0 for no limit", least=0)
    weight_decay: float = _setting(0.0, "decoupled, on matrices only", least=0)
    stop_rule: bool = _setting(False, "stop once the loss no longer improves")
    past_stop: bool | None = _setting(None, "score the run where that rule fires, and go on")
    freeze: tuple[str, ...] | None = _setting(None, "tensors to keep fixed, as 'blocks.0.*'")

    data: str | None = _setting(None, "train on this file's expressions")
    data_digest: str | None = _setting(None, "of that file's expressions", flag=False)
    init_from: str | None = _setting(None, "start from this run's weights")
    init_digest: str | None = _setting(None, "of those weights", flag=False)
    init_only: tuple[str, ...] | None = _setting(None, "take only these tensors from that run")
    number_line: bool | None = _setting(None, "start the digits' embeddings on a straight line")

    training_version: int | None = _setting(None, "of the code that trains", flag=False)
    protocol: str = _setting("laptop", "the named set of defaults")
    device: str = _setting("cpu", "where to train", choices=DEVICES)
    evaluate_every: int = _setting(1_000, "steps between scores", least=1)
    checkpoint_every: int = _setting(1_000, "steps between saves", least=1)
    keep_every: int | None = _setting(None, "steps between models kept", least=1)
    threads: int | None = _setting(
        None, "cores for a run (default: those that are free, if that pays)", least=1, most=1024
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, traits = getattr(self, setting.name), setting.metadata
            flag = flag_of(setting.name)
            if setting.type == bool | None and not value:
                object.__setattr__(self, setting.name, None)
            if setting.name in PATTERNS:
                object.__setattr__(self, setting.name, tuple(sorted(set(value or ()))) or None)
            if setting.type in (float, float | None) and value is not None:
                object.__setattr__(self, setting.name, float(value))  # 1 and 1.0 are one identity
                if not math.isfinite(value):
                    raise BadInput(f"{flag} must be finite, not {value}")
            if "least" in traits and value is not None and value < traits["least"]:
                raise BadInput(f"{flag} must be at least {traits['least']}, not {value}")
            if "most" in traits and value is not None and value > traits["most"]:
                raise BadInput(f"{flag} must be at most {traits['most']}, not {value}")
            if value not in (setting.default, *traits.get("choices", [value])):
                choices = ", ".join(traits["choices"])
                raise BadInput(f"{flag} must be one of {choices}, not {value!r}")
        if self.activation == "relu":  # as in the runs that were stored without this setting
            object.__setattr__(self, "activation", None)
        object.__setattr__(self, "ops", full_name(self.ops))
        if self.data_seed is None:
            object.__setattr__(self, "data_seed", self.seed)
        object.__setattr__(self, "training_version", self.training_version or TRAINING_VERSION)
        for name, needed in NEEDS:
            if getattr(self, name) and not getattr(self, needed):
                raise BadInput(f"{flag_of(name)} needs {flag_of(needed)}")
        for pair in CLASHES:
            if all(getattr(self, name) is not None for name in pair):
                raise BadInput("{} and {} cannot be used together".format(*map(flag_of, pair)))
        if self.curriculum is not None:
            object.__setattr__(self, "curriculum", str(Curriculum.parse(self.curriculum)))
        self._settle_digits()
        symbols = "".join(symbols_of(name) for name in (self.ops, *self.plan.tasks))
        if "~" in symbols:
            raise BadInput("med-floor has no token, so no model can train on it")
        object.__setattr__(self, "vocab", max(self.vocab, vocabulary_size(symbols + self.digits)))
        _ = self.config, self.schedule  # each checks its own part

    def _settle_digits(self) -> None:
        """What changes nothing is None, so that such a run is the one without that flag."""
        modulus = self.task("table" if "table" in self.operations else "max").modulus
        weights = checked_weights(self.digit_weights, modulus)
        object.__setattr__(self, "modulus", None if modulus == MODULUS else modulus)
        object.__setattr__(self, "digit_weights", weights if len(set(weights)) > 1 else None)
        if "table" not in self.operations:  # as for a sweep's other tasks
            object.__setattr__(self, "table", None)
            object.__setattr__(self, "table_rows", None)

    @property
    def digits(self) -> str:
        return digits_of(self.modulus or MODULUS)

    @property
    def config(self) -> Config:
        sizes = self.vocab, self.context, self.width, self.layers, self.heads
        return Config(*sizes, self.activation or "relu", bool(self.tied), bool(self.recurrent))

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.learning_rate, self.steps, self.warmup, self.cooldown, self.decay)

    @property
    def fork(self) -> int:
        """How many steps a longer run would take alike: those before the cooldown. The last is
        never among them, since only this run ends there."""
        steps, cooling = self.steps, self.cooldown * self.steps
        return bisect_left(range(min(steps - 1, 2**62)), True, key=lambda at: steps - at < cooling)

    @property
    def plan(self) -> Curriculum:
        return Curriculum.parse(self.curriculum or f"0:{self.ops}")

    @property
    def operations(self) -> set[str]:
        """All that it trains on or is scored on."""
        return {op for task in (self.ops, *self.plan.tasks) for op in task.split(",")}

    def parameter_count(self, embeddings: bool = True) -> int:
        tables = 0 if embeddings else (self.vocab + self.context) * self.width
        return self.config.parameter_count - tables

    def task(self, name: str | None = None) -> Task:
        rows = self.table_rows and [[VALUES[x] for x in row] for row in self.table_rows.split()]
        return Task(name or self.ops, self.table_seed, self.median, self.modulus, rows or None)

    def essentials(self) -> dict[str, Any]:
        return records.essentials({each.name: getattr(self, each.name) for each in fields(self)})

    @cached_property
    def identity(self) -> str:
        values = self.essentials()
        text = json.dumps([values.pop("training_version"), values], sort_keys=True)
        return records.digest(text.encode())


_WINDOWS = {"batching": "windows", "context": 128, "deviation": 0.02, "steps": 50_000}
_WINDOWS |= {"warmup": 0, "cooldown": 0.0}

# Each protocol, as its differences from laptop.
PROTOCOLS: dict[str, dict[str, Any]] = {
    "laptop": {},
    "repeats": {"repeats": True, "batch": 64, "learning_rate": 1e-3, "deviation": 0.02}
    | {"steps": 24_000},
    "paper": _WINDOWS
    | {"repeats": True, "batch": 128, "learning_rate": 5e-4, "clip": 0.0, "stop_rule": True}
    | {"study_validation": True},
    "paper-long": _WINDOWS
    | {"batch": 64, "learning_rate": 1e-4, "decay": 0.1, "weight_decay": 0.01},
}


def under(protocol: str = "laptop", **given: Any) -> Settings:
    """A protocol's defaults, and over them what is given."""
    if protocol not in PROTOCOLS:
        raise BadInput(f"unknown protocol {protocol!r}; choose from {', '.join(PROTOCOLS)}")
    return Settings(protocol=protocol, **PROTOCOLS[protocol] | given)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")
