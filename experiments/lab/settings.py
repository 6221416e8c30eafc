"""What describes a run. A setting's flag, keyword, axis and column follow from its line here."""

import difflib
import hashlib
import json
import math
import os
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from functools import cache, cached_property
from numbers import Real
from typing import Any, Self, get_args

import numpy as np

from experiments.lab import defaults
from experiments.lab.curriculum import Curriculum
from listops import Task
from listops.digits import LEAST, MODULUS, MOST, VALUES, digits_of
from listops.errors import BadInput
from listops.generator import checked_weights, weights_from_text
from listops.operations import full_name, symbols_of
from listops.tokens import vocabulary_size
from minigpt import Config, Schedule
from minigpt.backend import DEVICES
from minigpt.config import SWITCHES, tensor_shapes
from minigpt.model import DTYPES

_WINDOWS = dict(batching="windows", context=128, deviation=0.02, steps=50_000, warmup=0, cooldown=0)
# Each protocol, as its differences from the defaults below.
PROTOCOLS: dict[str, dict[str, Any]] = {
    "laptop": {},
    "repeats": dict(repeats=True, batch=64, learning_rate=1e-3, deviation=0.02, steps=24_000),
    "paper": _WINDOWS
    | dict(batch=128, learning_rate=5e-4, clip=0)
    | dict(repeats=True, stop_rule=True, study_validation=True),
    "paper-long": _WINDOWS | dict(batch=64, learning_rate=1e-4, decay=0.1, weight_decay=0.01),
}
NEEDS = {"switch_on_stop": "curriculum", "init_only": "init_from", "past_stop": "stop_rule"}
CLASHES = [("data", name) for name in ("curriculum", "flat_share", "held_triples", "digit_weights")]
CLASHES += [("flat_share", "held_triples")]
EXAMPLES = "examples"  # stands in `ops` for a user's own task, which can have none of these:
ONLY_LISTOPS = ["data", "modulus", "table", "digit_weights", "median", "depth", "operands"]
ONLY_LISTOPS += ["no_steps", "curriculum", "flat_share", "held_triples", "number_line"]
Names = tuple[str, ...]


def _setting(default: Any, about: str, **traits: Any) -> Any:
    """`least`, `most` and `choices` are checked. A `derived` setting has no flag, and one that is
    `bookkeeping` changes no result, so it is no part of a run's identity."""
    return field(default=default, metadata={"about": about, **traits})


@dataclass(frozen=True)
class Settings:
    """A new setting must default to None, so that stored runs keep their identities."""

    ops: str = _setting("max,med,sum", "the task, such as max,med,sum (all3)")
    width: int = _setting(24, "features for each token", least=1)
    layers: int = _setting(2, "transformer blocks", least=1)
    heads: int = _setting(1, "attention heads", least=1)
    activation: str | None = _setting(None, "default relu", choices=SWITCHES["activation"])
    tied: bool | None = _setting(None, "the token embedding is also the head")
    recurrent: bool | None = _setting(None, "one block, applied --layers times")
    context: int = _setting(64, "tokens that the model sees; more if equations need it", least=1)
    vocab: int = _setting(20, "more if the task or the parent run has other tokens", derived=True)
    dtype: str = _setting("float32", "precision", choices=DTYPES)
    deviation: float = _setting(0.1, "standard deviation of the initial matrices", least=0)
    seed: int = _setting(0, "of the initial weights and the batches", least=0)

    data_seed: int | None = _setting(None, "of the training equations (default: --seed)", least=0)
    modulus: int | None = _setting(None, "how many digits (default 10)", least=LEAST, most=MOST)
    table: str | None = _setting(None, "file of an operation's table", bookkeeping=True)
    table_rows: str | None = _setting(None, "that table's rows, in symbols", derived=True)
    digit_weights: tuple[float, ...] | None = _setting(
        None, "how often each digit is drawn in training, as 2,1,1,... (default: equally)"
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
    study_validation: bool | None = _setting(None, "also validate and test as the study does")
    curriculum: str | None = _setting(None, "tasks over time, as '3000:max,med 4000:sum'")
    switch_on_stop: bool | None = _setting(None, "start the curriculum when the stop rule fires")
    flat_share: float | None = _setting(None, "fix the share of flat equations", least=0, most=1)
    held_triples: float | None = _setting(None, "share of triples kept out", least=0, most=0.9)

    batching: str = _setting("rows", "one equation a row, or windows", choices=("rows", "windows"))
    batch: int = _setting(32, "rows in a batch", least=1)
    steps: int = _setting(12_000, "training steps, at most", least=1)
    learning_rate: float = _setting(defaults.RATE, "at its peak; less above width 64")
    warmup: int = _setting(100, "steps of rising learning rate")
    cooldown: float = _setting(0.4, "last share of the steps, over which the rate falls to 0")
    decay: float = _setting(1.0, "share of the rate left at the end of an exponential fall")
    clip: float = _setting(1.0, "longest gradient; 0 for no limit", least=0)
    weight_decay: float = _setting(0.0, "decoupled, on matrices only", least=0)
    stop_rule: bool = _setting(False, "stop once the loss no longer improves")
    past_stop: bool | None = _setting(None, "score the run where that rule fires, and go on")
    freeze: Names | None = _setting(None, "tensors to keep fixed, as 'blocks.0.*'")

    data: str | None = _setting(None, "train on this file's expressions", bookkeeping=True)
    examples: str | None = _setting(None, "your own task: lines like 12+34=46", bookkeeping=True)
    data_digest: str | None = _setting(None, "of what either file holds", derived=True)
    alphabet: str | None = _setting(None, "the characters of the examples", derived=True)
    init_from: str | None = _setting(None, "start from this run's weights", bookkeeping=True)
    init_digest: str | None = _setting(None, "of those weights", derived=True)
    init_only: Names | None = _setting(None, "take only these tensors from that run")
    number_line: bool | None = _setting(None, "start the digits' embeddings on a straight line")

    training_version: int = _setting(1, "raise it if old settings get new results", derived=True)
    protocol: str = _setting("laptop", "a set of defaults", choices=PROTOCOLS, bookkeeping=True)
    device: str = _setting("cpu", "where to train", choices=DEVICES, bookkeeping=True)
    compiled: bool = _setting(True, "use C or CUDA, and not the formulas alone", bookkeeping=True)
    evaluate_every: int = _setting(1_000, "steps between scores", least=1, bookkeeping=True)
    checkpoint_every: int = _setting(1_000, "steps between saves", least=1, bookkeeping=True)
    keep_every: int | None = _setting(None, "steps between models kept", least=1, bookkeeping=True)
    threads: int | None = _setting(None, "cores a run", least=1, most=1024, bookkeeping=True)

    def __post_init__(self) -> None:
        """Checks the settings, and spells each one way, so that one run has one identity."""
        own = vars(self)
        own |= {name: checked(name, value) for name, value in own.items()}
        for name, needed in NEEDS.items():
            if own[name] and not own[needed]:
                raise BadInput(f"{flag_of(name)} needs {flag_of(needed)}")
        for first, second in CLASHES:
            if own[first] is not None and own[second] is not None:
                raise BadInput(f"{flag_of(first)} and {flag_of(second)} cannot be used together")
        own["data_seed"] = self.seed if self.data_seed is None else self.data_seed
        own |= self._for_listops() if self.examples is None else self._for_examples()
        _ = self.config, self.schedule  # each checks its own part

    def _for_examples(self) -> dict[str, Any]:
        usual = {"ops": EXAMPLES} | {name: FIELDS[name].default for name in ONLY_LISTOPS}
        for name, value in usual.items():
            if getattr(self, name) != value:
                raise BadInput(f"--examples and {flag_of(name)} cannot be used together")
        return dict(vocab=len(self.alphabet or "") + 1, repeats=False, study_validation=None)

    def _for_listops(self) -> dict[str, Any]:
        own: dict[str, Any] = {"alphabet": None}
        modulus = self.task("table" if "table" in self.operations else "max").modulus
        weights = checked_weights(self.digit_weights, modulus)
        own["modulus"] = None if modulus == MODULUS else modulus
        own["digit_weights"] = weights if len(set(weights)) > 1 else None
        if "table" not in self.operations:  # as for a sweep's other tasks
            own["table"] = own["table_rows"] = None
        symbols = "".join(map(symbols_of, self.operations))
        if "~" in symbols:
            raise BadInput("med-floor has no token, so no model can train on it")
        return own | {"vocab": max(self.vocab, vocabulary_size(symbols + digits_of(modulus)))}

    @classmethod
    def under(cls, protocol: str = "laptop", **given: Any) -> Self:
        """A protocol's defaults, and over them what is given."""
        s = cls(protocol=protocol, **PROTOCOLS[checked("protocol", protocol)] | given)
        own: dict[str, Any] = {} if "learning_rate" in given else {"learning_rate": s.usual_rate}
        own |= {} if "context" in given else {"context": max(s.context, s.needed_context)}
        return s if own.items() <= vars(s).items() else replace(s, **own)

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        """The settings in a record, a checkpoint or a model's notes."""
        return cls(**{"training_version": 1} | stored["settings"])

    @cached_property
    def essentials(self) -> dict[str, Any]:
        """The settings that affect a run's weights or scores."""
        values = ((name, getattr(self, name)) for name in FIELDS if name not in BOOKKEEPING)
        return {name: value for name, value in values if value is not None}

    @cached_property
    def identity(self) -> str:
        values = dict(self.essentials)
        return digest(json.dumps([values.pop("training_version"), values], sort_keys=True).encode())

    @property
    def name(self) -> str:
        """The run's folder in a sweep."""
        return f"{self.ops}-w{self.width}-l{self.layers}-s{self.seed}-{self.identity}"

    @property
    def shape(self) -> str:
        return f"width {self.width}, {self.layers} layer{'s' * (self.layers > 1)}"

    def departures(self) -> dict[str, Any]:
        """The settings that are not its protocol's."""
        usual = vars(_usual(self.protocol, seed=self.seed)) | {"learning_rate": self.usual_rate}
        names = (name for name in FLAGGED if name not in BOOKKEEPING - PATHS)
        return {name: getattr(self, name) for name in names if getattr(self, name) != usual[name]}

    @property
    def usual_rate(self) -> float:
        """The protocol's learning rate at this width."""
        return float(PROTOCOLS[self.protocol].get("learning_rate") or defaults.rate(self.width))

    @property
    def needed_context(self) -> int:
        return defaults.context(self.depth, self.operands, self.no_steps)

    @property
    def config(self) -> Config:
        given = {each.name: getattr(self, each.name, None) for each in fields(Config)}
        return Config(**{name: x for name, x in given.items() if x is not None})

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.learning_rate, self.steps, self.warmup, self.cooldown, self.decay)

    @property
    def constant_rate(self) -> bool:
        """Whether the run's history is also that of every shorter run."""
        return self.cooldown == 0 and self.decay == 1

    @property
    def fork(self) -> int:
        """How many steps a longer run would take alike: those before the cooldown. The last is
        never among them, since only this run ends there."""
        steps, cooling = self.steps, self.cooldown * self.steps
        return bisect_left(range(min(steps - 1, 2**62)), True, key=lambda at: steps - at < cooling)

    @property
    def plan(self) -> Curriculum:
        if self.examples:
            return Curriculum(((0, EXAMPLES),))
        return Curriculum.parse(self.curriculum or f"0:{self.ops}")

    @property
    def operations(self) -> list[str]:
        """The operations that the run trains on or is scored on."""
        return list(dict.fromkeys(",".join([self.ops, *self.plan.tasks]).split(",")))

    @property
    def digits(self) -> str:
        return "" if self.examples else digits_of(self.modulus or MODULUS)

    def task(self, name: str | None = None) -> Task:
        if self.examples:
            raise BadInput(f"this needs a ListOps model, and not one trained on {self.examples}")
        rows = self.table_rows and [[VALUES[x] for x in row] for row in self.table_rows.split()]
        return Task(name or self.ops, self.table_seed, self.median, self.modulus, rows or None)

    def parameters(self, embeddings: bool = True) -> int:
        tables = 0 if embeddings else (self.vocab + self.context) * self.width
        return self.config.parameter_count - tables

    def tensors(self, setting: str) -> list[str]:
        """The tensors that a setting names: with * and ?, or by a part, such as blocks.0.attn."""
        names, found = tensor_shapes(self.config), []
        for pattern in getattr(self, setting) or ():
            given = f"{flag_of(setting)} {pattern!r}"
            head, norm = (fnmatchcase(f"{x}.weight.", f"{pattern}.*") for x in ("head", "ln_f"))
            if self.tied and head and not norm:
                raise BadInput(f"{given}: a tied head is token_embedding and head.bias; name those")
            if not (matches := [n for n in names if fnmatchcase(f"{n}.", f"{pattern}.*")]):
                like = "token_embedding and blocks.0.attn.qkv.weight"
                raise BadInput(f"{given} matches no tensor; names are like {like}")
            found += matches
        return found


_usual = cache(Settings.under)
FIELDS = {each.name: each for each in fields(Settings)}
TYPES: dict[str, Any] = {
    name: (get_args(each.type) or [each.type])[0] for name, each in FIELDS.items()
}
FLAGGED = [name for name, each in FIELDS.items() if "derived" not in each.metadata]
BOOKKEEPING = {name for name, each in FIELDS.items() if "bookkeeping" in each.metadata}
PATHS = {"data", "examples", "table", "init_from"}  # these count by content, wherever they lie
EXPECTED = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
# What other libraries call them, where spelling alone would point to another.
ELSEWHERE = dict(lr="learning_rate", wd="weight_decay", batch_size="batch", epochs="steps")
ELSEWHERE |= dict(task="ops", tasks="ops", d_model="width", n_embd="width")


class BadKeyword(BadInput, TypeError):
    """Python's own error for an unknown keyword, or a value of another type, is a TypeError."""


def require_known(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            (nearest,) = difflib.get_close_matches(ELSEWHERE.get(name, name), known, 1, 0)
            raise BadKeyword(f"there is no setting {name!r}; the nearest is {nearest!r}")


def checked(name: str, value: Any) -> Any:
    """A setting's value in its one spelling. What changes nothing is None, where that may be."""
    optional, traits, kind = FIELDS[name].default is None, FIELDS[name].metadata, TYPES[name]
    if value is None and optional:
        return None
    if name == "digit_weights" and isinstance(value, str):
        return weights_from_text(value)
    if name == "ops" or kind not in EXPECTED:
        item = float if name == "digit_weights" else str
        items = [as_type(name, each, item) for each in (value if is_list(value) else [value])]
        if name == "ops":
            return EXAMPLES if items == [EXAMPLES] else full_name(",".join(items))
        return tuple(sorted(set(items))) or None if kind == Names else tuple(items)
    value = as_type(name, value, kind)
    if kind is float and not math.isfinite(value):
        raise BadInput(f"{flag_of(name)} must be finite, not {value}")
    if "least" in traits and value < traits["least"]:
        raise BadInput(f"{flag_of(name)} must be at least {traits['least']}, not {value}")
    if "most" in traits and value > traits["most"]:
        raise BadInput(f"{flag_of(name)} must be at most {traits['most']}, not {value}")
    if value not in traits.get("choices", [value]):
        choices = ", ".join(traits["choices"])
        raise BadInput(f"{flag_of(name)} must be one of {choices}, not {value!r}")
    if optional and (value is False or (name, value) == ("activation", "relu")):
        return None
    return str(Curriculum.parse(value)) if name == "curriculum" else value


def as_type(name: str, value: Any, kind: type) -> Any:
    if type(value) is kind:
        return value
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, bool | np.bool_):
        fits = kind is bool
    elif isinstance(value, Real):
        fits = kind is float or (kind is int and value % 1 == 0)
    else:
        fits = kind is str and isinstance(value, str)
    if not fits:
        raise BadKeyword(f"{name} must be {EXPECTED[kind]}, not {value!r}")
    return kind(value)


def is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
