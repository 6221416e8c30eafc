"""What describes a run. A setting's flag, keyword, axis and column follow from its line here."""

import hashlib
import json
import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from functools import cache, cached_property
from numbers import Real
from typing import Any, Self, get_args

from experiments.lab import protocols
from experiments.lab.curriculum import Curriculum
from experiments.lab.keywords import as_list, as_type, flag_of
from experiments.lab.protocols import LAPTOP_RATE, PROTOCOLS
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

NEEDS = {
    "switch_on_stop": "curriculum",
    "init_only": "init_from",
    "past_stop": "stop_rule",
    "separator": "examples",
    "words": "examples",
}
CLASHES = {
    "data": ["curriculum", "flat_share", "held_triples", "digit_weights"],
    "flat_share": ["held_triples"],
}
EXAMPLES = "examples"  # what `ops` is for a user's own task
# Version 2 of training on a file ignores spaces in splitting it, shuffles its lines, and judges
# examples by their completions. Only a run that this can change has a version, so that the others
# keep their identities.
FILE_VERSION = 2
ONLY_FOR_LISTOPS = (
    *("data", "modulus", "table", "digit_weights", "median", "depth", "operands"),
    *("no_steps", "curriculum", "flat_share", "held_triples", "number_line"),
)
# The settings below stand in groups. This has the first of each, and the group's heading in --help.
HEADINGS = {
    "ops": "the model",
    "data_seed": "the equations",
    "batching": "training",
    "data": "your own files, and the weights to start from",
    "training_version": "where it runs, and what it saves",
}
HUGE = 10**18  # NumPy's whole numbers end soon after this
Patterns = tuple[str, ...]  # for the names of tensors


def _setting(default: Any, about: str, **traits: Any) -> Any:
    """Declares a setting. Its traits may be these:

    least, most, choices: the values that it can have.
    derived: it follows from the others or from a file, and so has no flag.
    bookkeeping: it changes no result, and so is no part of a run's identity.
    """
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
    deviation: float = _setting(
        0.1, "standard deviation of the initial matrices", least=0, most=HUGE
    )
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
    train_equations: int = _setting(45_000, "for each task", least=1, most=HUGE)
    validation_equations: int = _setting(5_000, "size of the validation set", least=1, most=HUGE)
    test_equations: int = _setting(1_000, "size of each test set", least=1, most=HUGE)
    study_validation: bool | None = _setting(None, "also validate and test as the study does")
    curriculum: str | None = _setting(None, "tasks over time, as '3000:max,med 4000:sum'")
    switch_on_stop: bool | None = _setting(None, "start the curriculum when the stop rule fires")
    flat_share: float | None = _setting(None, "fix the share of flat equations", least=0, most=1)
    held_triples: float | None = _setting(None, "share of triples kept out", least=0, most=0.9)

    batching: str = _setting("rows", "one equation a row, or windows", choices=("rows", "windows"))
    batch: int = _setting(32, "rows in a batch", least=1)
    steps: int = _setting(12_000, "training steps, at most", least=1, most=HUGE)
    learning_rate: float = _setting(LAPTOP_RATE, "at its peak; less above width 64")
    warmup: int = _setting(100, "steps of rising learning rate")
    cooldown: float = _setting(0.4, "last share of the steps, over which the rate falls to 0")
    decay: float = _setting(1.0, "share of the rate left at the end of an exponential fall")
    clip: float = _setting(1.0, "longest gradient; 0 for no limit", least=0)
    weight_decay: float = _setting(0.0, "decoupled, on matrices only", least=0)
    stop_rule: bool = _setting(False, "stop once the loss no longer improves")
    past_stop: bool | None = _setting(None, "score the run where that rule fires, and go on")
    completion_loss: bool | None = _setting(None, "no loss on the prompts' tokens")
    freeze: Patterns | None = _setting(None, "tensors to keep fixed, as 'blocks.0.*'")

    data: str | None = _setting(None, "train on this file's expressions", bookkeeping=True)
    examples: str | None = _setting(None, "your own task: lines like 12+34=46", bookkeeping=True)
    separator: str | None = _setting(None, "what ends an example's prompt (default: the first =)")
    words: bool | None = _setting(None, "the examples' tokens are parted by spaces, as 96 + 5")
    data_digest: str | None = _setting(None, "of what either file holds", derived=True)
    alphabet: str | None = _setting(None, "the characters or words of the examples", derived=True)
    file_version: int | None = _setting(None, "see FILE_VERSION", derived=True)
    test_file: str | None = _setting(None, "a further test set: accuracy_file", bookkeeping=True)
    test_digest: str | None = _setting(None, "of what that file holds", derived=True)
    working_folder: str | None = _setting(None, "of those paths", derived=True, bookkeeping=True)
    init_from: str | None = _setting(None, "start from this run's weights", bookkeeping=True)
    init_digest: str | None = _setting(None, "of those weights", derived=True)
    init_only: Patterns | None = _setting(None, "take only these tensors from that run")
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
        """Checks the settings, and spells each in one way, so that one run has one identity."""
        values = vars(self)  # the way to write into a frozen dataclass
        for name, value in values.items():
            values[name] = checked(name, value)
        _check_combination(values)
        if self.data_seed is None:
            values["data_seed"] = self.seed
        values.update(self._for_listops() if self.is_listops else self._for_examples())
        _ = self.config, self.schedule  # each checks its own part

    def _for_examples(self) -> dict[str, Any]:
        """The values that follow from training on a user's examples."""
        allowed = {"ops": EXAMPLES} | {name: FIELDS[name].default for name in ONLY_FOR_LISTOPS}
        for name, value in allowed.items():
            if getattr(self, name) != value:
                raise BadInput(f"--examples and {flag_of(name)} cannot be used together")
        tokens = self.alphabet.split(" ") if self.alphabet and self.words else self.alphabet or ""
        separator = self.separator
        if separator and self.words:  # spaces only part the words
            separator = " ".join(filter(None, separator.split(" ")))
            if not separator:
                raise BadInput("with --words, spaces part the tokens, so --separator needs more")
        return dict(
            vocab=len(tokens) + 1,
            separator=None if separator == "=" else separator,
            repeats=False,
            study_validation=None,
        )

    def _for_listops(self) -> dict[str, Any]:
        """The values that follow from the operations. One that changes nothing becomes None."""
        uses_table = "table" in self.operations  # in a sweep with --table, other tasks do not
        modulus = self.task("table" if uses_table else "max").modulus
        weights = checked_weights(self.digit_weights, modulus)
        symbols = "".join(map(symbols_of, self.operations))
        if "~" in symbols:
            raise BadInput("med-floor has no token, so no model can train on it")
        return dict(
            alphabet=None,
            modulus=None if modulus == MODULUS else modulus,
            digit_weights=weights if len(set(weights)) > 1 else None,
            table=self.table if uses_table else None,
            table_rows=self.table_rows if uses_table else None,
            vocab=max(self.vocab, vocabulary_size(symbols + digits_of(modulus))),
        )

    @classmethod
    def under(cls, protocol: str = "laptop", **given: Any) -> Self:
        """A protocol's defaults, and over them what is given."""
        settings = cls(protocol=protocol, **PROTOCOLS[checked("protocol", protocol)] | given)
        if "learning_rate" not in given and settings.learning_rate != settings.usual_rate:
            settings = replace(settings, learning_rate=settings.usual_rate)
        if "context" not in given and settings.context < settings.needed_context:
            settings = replace(settings, context=settings.needed_context)
        return settings

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        """The settings in a record, a checkpoint or a model's notes."""
        return cls(**{"training_version": 1} | stored["settings"])

    @cached_property
    def identifying_values(self) -> dict[str, Any]:
        """The settings that affect a run's weights or scores, without those that are None."""
        values = {name: getattr(self, name) for name in FIELDS if name not in BOOKKEEPING}
        if self.best_by_accuracy:
            values["evaluate_every"] = self.evaluate_every
        return {name: value for name, value in values.items() if value is not None}

    @cached_property
    def identity(self) -> str:
        values = dict(self.identifying_values)
        version = values.pop("training_version")
        return digest(json.dumps([version, values], sort_keys=True).encode())

    @property
    def name(self) -> str:
        """The run's folder in a sweep."""
        return f"{self.ops}-w{self.width}-l{self.layers}-s{self.seed}-{self.identity}"

    @property
    def shape(self) -> str:
        layers = "1 layer" if self.layers == 1 else f"{self.layers} layers"
        return f"width {self.width}, {layers}"

    def departures(self) -> dict[str, Any]:
        """The settings that differ from its protocol's, if they affect a result or name a file."""
        defaults = vars(_defaults(self.protocol, seed=self.seed))
        usual = defaults | {"learning_rate": self.usual_rate}
        names = [name for name in WITH_FLAGS if name not in BOOKKEEPING or name in PATHS]
        return {name: getattr(self, name) for name in names if getattr(self, name) != usual[name]}

    @property
    def usual_rate(self) -> float:
        """The protocol's learning rate at this width."""
        return protocols.learning_rate(self.protocol, self.width)

    @property
    def needed_context(self) -> int:
        """The context that holds the test equations of this depth and operand count."""
        return protocols.context(self.depth, self.operands, self.no_steps)

    @property
    def config(self) -> Config:
        given = {each.name: getattr(self, each.name, None) for each in fields(Config)}
        return Config(**{name: value for name, value in given.items() if value is not None})

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.learning_rate, self.steps, self.warmup, self.cooldown, self.decay)

    @property
    def constant_rate(self) -> bool:
        """If the learning rate never falls, a run's history is also that of every shorter run."""
        return self.cooldown == 0 and self.decay == 1

    @property
    def best_by_accuracy(self) -> bool:
        """Whether its best point is the one with most examples right, and not the least loss."""
        return self.constant_rate and not self.is_listops and bool(self.file_version)

    @property
    def watched_loss(self) -> str:
        """The validation loss that the stop rule and the choice of a best point go by. A model that
        learns a user's prompts by heart has a rising loss on new ones, however well it answers."""
        if self.completion_loss or (not self.is_listops and self.file_version):
            return "validation_loss_generated"
        return "validation_loss"

    @property
    def trained_loss(self) -> str:
        """The validation loss on the same tokens as the training loss."""
        return "validation_loss_generated" if self.completion_loss else "validation_loss"

    @property
    def fork_step(self) -> int:
        """How many steps this run shares with a longer one: those before its cooldown. Its last
        step is never among them, since only this run ends there."""

        def is_cooling(step: int) -> bool:
            return self.steps - step < self.cooldown * self.steps

        return bisect_left(range(self.steps - 1), True, key=is_cooling)

    @property
    def task_schedule(self) -> Curriculum:
        """Which task the run trains on at each step: its curriculum, or else `ops` throughout."""
        if self.curriculum:
            return Curriculum.parse(self.curriculum)
        return Curriculum(((0, self.ops),))

    @property
    def operations(self) -> list[str]:
        """The operations that the run trains on or is scored on."""
        tasks = [self.ops, *self.task_schedule.tasks]
        return list(dict.fromkeys(name for task in tasks for name in task.split(",")))

    @property
    def scored_tasks(self) -> list[str]:
        """The tasks with a test set: the run's own, and each of its operations alone."""
        return list(dict.fromkeys([self.ops, *self.operations]))

    @property
    def is_listops(self) -> bool:
        """Whether its task has digits and operations. data/text.py has all else about its kind."""
        return self.examples is None

    @property
    def digits(self) -> str:
        return digits_of(self.modulus or MODULUS) if self.is_listops else ""

    def task(self, name: str | None = None) -> Task:
        """The run's task, or another one with the same digits, tables and median."""
        if not self.is_listops:
            raise BadInput(f"this needs a ListOps model, and not one trained on {self.examples}")
        table = None
        if self.table_rows:
            table = [[VALUES[digit] for digit in row] for row in self.table_rows.split()]
        return Task(name or self.ops, self.table_seed, self.median, self.modulus, table)

    def parameters(self, embeddings: bool = True) -> int:
        left_out = 0 if embeddings else (self.vocab + self.context) * self.width
        return self.config.parameter_count - left_out

    def tensors_named_by(self, setting: str) -> list[str]:
        """The tensors that match the patterns of `freeze` or `init_only`."""
        found = []
        for pattern in getattr(self, setting) or ():
            given = f"{flag_of(setting)} {pattern!r}"
            means_head = _matches("head.weight", pattern) and not _matches("ln_f.weight", pattern)
            if self.tied and means_head:
                raise BadInput(f"{given}: a tied head is token_embedding and head.bias; name those")
            names = [name for name in tensor_shapes(self.config) if _matches(name, pattern)]
            if not names:
                like = "token_embedding and blocks.0.attn.qkv.weight"
                raise BadInput(f"{given} matches no tensor; names are like {like}")
            found += names
        return found


_defaults = cache(Settings.under)
FIELDS = {each.name: each for each in fields(Settings)}
# Each setting's type, without its "| None".
TYPES: dict[str, Any] = {
    name: (get_args(each.type) or [each.type])[0] for name, each in FIELDS.items()
}
WITH_FLAGS = [name for name, each in FIELDS.items() if "derived" not in each.metadata]
BOOKKEEPING = {name for name, each in FIELDS.items() if "bookkeeping" in each.metadata}
DIGESTS = {"data": "data_digest", "examples": "data_digest", "test_file": "test_digest"}
PATHS = {*DIGESTS, "table", "init_from"}  # these count by content, wherever they lie
LISTS = {"freeze": str, "init_only": str, "digit_weights": Real}  # with the type of their items


def _sections() -> dict[str, str]:
    """The heading under which each setting is declared, for --help."""
    sections, heading = {}, ""
    for name in FIELDS:
        heading = HEADINGS.get(name, heading)
        sections[name] = heading
    return sections


SECTIONS = _sections()


def checked(name: str, value: Any) -> Any:
    """A setting's value, checked, and in its one spelling."""
    optional = FIELDS[name].default is None
    if value is None and optional:
        return None
    if name == "ops":
        ops = ",".join(as_type(name, each, str) for each in as_list(value))
        return EXAMPLES if ops == EXAMPLES else full_name(ops)
    if name == "digit_weights":
        if isinstance(value, str):
            return weights_from_text(value)
        return tuple(as_type(name, each, float) for each in as_list(value))
    if TYPES[name] == Patterns:
        return tuple(sorted({as_type(name, each, str) for each in as_list(value)})) or None

    value = as_type(name, value, TYPES[name])
    _check_range(name, value)
    if name == "curriculum":
        return str(Curriculum.parse(value))
    if name == "separator":
        if not value or "\n" in value:
            raise BadInput(f"--separator must be some text within a line, not {value!r}")
        return value.replace(r"\t", "\t")
    changes_nothing = value is False or (name, value) == ("activation", "relu")
    return None if optional and changes_nothing else value


def values_of(name: str, value: Any) -> list[Any]:
    """The values that a keyword lists for a setting. Some settings are lists themselves, and a
    flat list is then one value."""
    values = as_list(value)
    if not values:
        raise BadInput(f"{name} has no values")
    if len(values) > 1 and name in BOOKKEEPING - {"protocol", *PATHS}:
        raise BadInput(f"a sweep cannot vary {name}, which as a rule changes no result")
    if name in LISTS and all(isinstance(each, LISTS[name]) for each in values):
        return [values]
    return values


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _check_range(name: str, value: Any) -> None:
    traits = FIELDS[name].metadata
    if isinstance(value, float) and not math.isfinite(value):
        raise BadInput(f"{flag_of(name)} must be finite, not {value}")
    if "least" in traits and value < traits["least"]:
        raise BadInput(f"{flag_of(name)} must be at least {traits['least']}, not {value}")
    if "most" in traits and value > traits["most"]:
        raise BadInput(f"{flag_of(name)} must be at most {traits['most']:,}, not {value}")
    if "choices" in traits and value not in traits["choices"]:
        choices = ", ".join(traits["choices"])
        raise BadInput(f"{flag_of(name)} must be one of {choices}, not {value!r}")


def _check_combination(values: Mapping[str, Any]) -> None:
    for name, needed in NEEDS.items():
        if values[name] and not values[needed]:
            raise BadInput(f"{flag_of(name)} needs {flag_of(needed)}")
    for name, others in CLASHES.items():
        for other in others:
            if values[name] is not None and values[other] is not None:
                raise BadInput(f"{flag_of(name)} and {flag_of(other)} cannot be used together")


def _matches(tensor: str, pattern: str) -> bool:
    """A pattern may have * and ?, and may name a whole part, as blocks.0.attn does."""
    return fnmatchcase(f"{tensor}.", f"{pattern}.*")
