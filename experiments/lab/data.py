"""The equations that a run trains on and is scored on."""

from collections.abc import Callable, Hashable, MutableMapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import listops
from experiments.lab import data_files, progress, triples
from experiments.lab.curves import kind
from experiments.lab.encoded import Encoded
from experiments.lab.settings import Settings
from listops import Task
from listops.errors import BadInput
from listops.expressions import MAX_LINE
from listops.generator import RanOut, draw_held_out, split_of_symbols
from listops.rules import shuffled
from minigpt import edits

IN_HISTORY = 500  # validation equations of each task, scored at each point of a run's history
Equations = tuple[str, ...]
Made = TypeVar("Made")
# Runs that differ only in these settings have the same data, and share it.
NOT_DATA = {"width", "layers", "heads", "activation", "tied", "recurrent", "dtype", "deviation"}
NOT_DATA |= {"seed", "batch", "steps", "learning_rate", "weight_decay", "past_stop", "init_digest"}
_IN_USE: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()


@dataclass(frozen=True)
class Drawn:
    train: Equations
    rest: Equations  # the study's validation set, or a file's rows outside the train split
    too_long: int  # how many others were drawn again for not fitting in a row


@dataclass(frozen=True)
class Data:
    """The dictionaries are keyed by task."""

    train: dict[str, Equations]
    validation: dict[str, Equations]  # for the loss: ours, or the study's kind
    history: dict[str, Equations]  # from our validation split
    test: dict[str, Equations]
    study_test: dict[str, Equations]  # a sample of the study's validation set, if the run has one
    others: dict[tuple[str, str], Equations]  # test sets of held triples, or a file's held-out rows
    facts: dict[str, Any]  # for the record
    draws: list[Drawn]  # that the sets come from, held so that other tasks' runs find them
    alphabet: str | None
    memory: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, name: Hashable, make: Callable[[], Made]) -> Made:
        """What follows from these sets is worked out once, for all the runs that share them."""
        found: Made = _found_or_made(self.memory, name, make)
        return found

    def encoded(self, equations: Equations) -> Encoded:
        return self.once(equations, partial(Encoded, equations, self.alphabet))

    def windows(self, task: str) -> Encoded:
        """A validation set as one text, which is scored in windows as long as the context."""
        return self.once(("windows", task), lambda: Encoded(["".join(self.validation[task])]))


def _found_or_made(
    store: MutableMapping[Hashable, Any], key: Hashable, make: Callable[[], Any]
) -> Any:
    if (found := store.get(key)) is None:
        found = store[key] = make()
    return found


def load(s: Settings) -> Data:
    """Makes every set at once, so that one that cannot be made fails before training."""
    found: Data = _found_or_made(
        _IN_USE,
        (kind(s, NOT_DATA), edits.version("experiments.lab", "listops", "minigpt")),
        partial(_made, s),
    )
    return found


def _made(s: Settings) -> Data:
    draws: list[Drawn] = []

    def draw(s: Settings, task: str) -> Drawn:
        alike = kind(s, NOT_DATA | {"ops", "curriculum", "switch_on_stop", "vocab"})
        draws.append(
            _found_or_made(
                _IN_USE,
                (task, alike, edits.version("experiments.lab", "listops", "minigpt")),
                partial(_draw, s, task),
            )
        )
        return draws[-1]

    scored = dict.fromkeys([s.ops, *s.operations])
    # First, since it is the soonest to run short of expressions at a small modulus.
    test = {task: held_out(s, task, "test") for task in scored}
    drawn = {task: _from_file(s) if s.data_digest else draw(s, task) for task in s.plan.tasks}
    others = {("file", "held out"): drawn[s.ops].rest} if s.data else {}
    for task in scored if s.held_triples else ():
        others |= triples.test_sets(s, task, test[task])

    def validation(task: str) -> Equations:
        if not s.study_validation:
            return held_out(s, task, "validation")
        if task in drawn and not (s.data or s.digit_weights):  # those are for training alone
            return drawn[task].rest
        return draw(replace(s, digit_weights=None), task).rest

    tasks = [*(scored if s.study_validation else [s.ops]), *s.plan.tasks[: s.switch_on_stop or 0]]
    sets = {task: validation(task) for task in dict.fromkeys(tasks)}
    watched = min(IN_HISTORY, s.validation_equations)
    return Data(
        train={task: each.train for task, each in drawn.items()},
        validation=sets,
        history={task: held_out(s, task, "validation", watched) for task in scored},
        test=test,
        # The draws are independent, so the first ones are a random sample.
        study_test={task: sets[task][: s.test_equations] for task in scored if s.study_validation},
        others=others,
        facts={task: _facts(s, task, each) for task, each in drawn.items()},
        draws=draws,
        alphabet=s.alphabet,
    )


def expression_of(equation: str) -> str:
    return listops.prompt_of(equation)[1:-1]


def _facts(s: Settings, name: str, drawn: Drawn) -> dict[str, Any]:
    sizes = {"equations": (count := len(drawn.train)), "distinct": len(set(drawn.train))}
    if s.examples:
        return sizes
    expressions, task = list(map(expression_of, drawn.train)), s.task(name)
    text, symbols = "".join(expressions), zip(task.operations, task.symbols, strict=True)
    return sizes | {
        "flat_share": sum(each.count("(") == 1 for each in expressions) / count,
        "too_long_share": drawn.too_long / (drawn.too_long + count + len(drawn.rest)),
        "per_equation": {name: text.count(symbol) / count for name, symbol in symbols},
    }


def _draw(s: Settings, name: str) -> Drawn:
    """Draws from the train split alone, so that our validation and test sets stay unseen."""
    task, held = s.task(name), triples.held(s)
    longest = s.context if s.batching == "rows" else MAX_LINE
    count = s.train_equations + (s.validation_equations if s.study_validation else 0)
    how: dict[str, Any] = dict(seed=s.data_seed, split="train", digit_weights=s.digit_weights)
    how |= dict(depth=s.depth, operands=s.operands)
    equations: list[str] = []
    too_long = 0

    def keep(expression: str) -> bool:
        nonlocal too_long
        # The steps of an expression grow with its square, so a long one is not solved.
        fits = len(expression) <= longest
        if not fits or len(line := listops.equation(expression, task, not s.no_steps)) > longest:
            too_long += 1
            return False
        if held and held & triples.needed(expression, task):
            return False
        equations.append(line)
        bar.update()
        return True

    try:
        with progress.bar(f"drawing {name}", total=count) as bar:
            if s.flat_share is None:
                list(listops.generate(task, count, **how, unique=not s.repeats, keep=keep))
            elif not all(map(keep, _with_flat_share(task, count, s.flat_share, how))):
                raise RanOut("--flat-share needs every equation to fit the context")
    except RanOut as error:
        remedy = "raise --context" if too_long else "lower --train-equations, or use --repeats"
        raise RanOut(f"{error}; {remedy}") from None
    size = s.train_equations
    return Drawn(tuple(equations[:size]), tuple(equations[size:]), too_long)


def _with_flat_share(task: Task, count: int, share: float, how: dict[str, Any]) -> list[str]:
    """Flat expressions with repeats, and distinct nested ones. Like test sets, the nested ones have
    the same quota for each number of operations in every task."""
    flat, one_level = round(share * count), dict[str, Any](how, depth=1)
    texts = list(listops.generate(task, flat, **one_level)) if flat else []
    texts += draw_held_out(task, count - flat, **how) if count > flat else []
    return shuffled(texts, how["seed"], "flat share")


def _from_file(s: Settings) -> Drawn:
    if s.examples:
        return Drawn(held_out(s, s.ops, "train"), (), 0)
    train: list[str] = []
    rest: list[str] = []
    for equation in data_files.equations(s):
        (train if split_of_symbols(expression_of(equation)) == "train" else rest).append(equation)
    if not train:
        raise BadInput(f"{s.data}: none of its expressions is in the train split")
    return Drawn(tuple(train), tuple(rest), 0)


def held_out(s: Settings, task: str, split: str, count: int | None = None) -> Equations:
    """A task's validation or test set, as a run with these settings has it."""
    count = count or getattr(s, f"{split}_equations")
    if s.examples:
        return data_files.splits(s)[split][:count]
    try:
        return _held_out(s.task(task), count, split, s.depth, s.operands, not s.no_steps)
    except RanOut as error:
        raise RanOut(f"{error}; lower --{split}-equations") from None


@lru_cache(maxsize=32)
def _held_out(
    task: Task, count: int, split: str, depth: int, operands: int, steps: bool
) -> Equations:
    texts = expressions(task, count, split, depth, operands)
    return tuple(listops.equation(text, task, steps) for text in progress.bar("solving", texts))


def expressions(task: Task, count: int, split: str, depth: int, operands: int) -> list[str]:
    with progress.bar(f"drawing a {split} set", total=2 * count) as bar:
        return draw_held_out(task, count, split, depth, operands, tick=bar.update)
