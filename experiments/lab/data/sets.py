"""All the sets of equations that one run trains on and is scored on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from experiments.lab.data import drawing, triples
from experiments.lab.data.coverage import Coverage
from experiments.lab.data.encoded import Encoded
from experiments.lab.data.examples import Examples, Words
from experiments.lab.data.expressions import Expressions
from experiments.lab.data.files import Equations
from experiments.lab.data.sharing import data_key, shared
from experiments.lab.data.text import TaskText, TrainingSet
from experiments.lab.records import Record
from experiments.lab.settings import Settings
from listops.errors import BadInput, notice

IN_HISTORY = 500  # validation equations of each task, scored at each point of a run's history


def text_of(settings: Settings) -> TaskText:
    if settings.is_listops:
        return Expressions(settings)
    return Words(settings) if settings.words else Examples(settings)


@dataclass
class Sets:
    """The dictionaries are keyed by task. Runs share one of these, so nothing may change it."""

    text: TaskText = field(compare=False)
    train: dict[str, Equations]
    validation: dict[str, Equations]  # for the loss: ours, or the study's kind
    history: dict[str, Equations]  # the start of our validation set
    test: dict[str, Equations]
    study_test: dict[str, Equations]  # a sample of the study's validation set, if the run has one
    triples: dict[str, dict[str, Equations]]  # with --held-triples: see `triples.test_sets`
    file_test: Equations  # with --data: the file's rows outside the train split
    further_test: Equations  # with --test-file: those of its equations that are not trained on
    train_sample: Equations  # for the training accuracy
    facts: dict[str, Record]  # what the record says of each training set
    sources: list[TrainingSet]  # held only so that the runs of other tasks can share them
    _encoded: dict[Equations, Encoded] = field(default_factory=dict, init=False, compare=False)

    def encoded(self, equations: Equations) -> Encoded:
        if equations not in self._encoded:
            self._encoded[equations] = Encoded(equations, self.text)
        return self._encoded[equations]

    def windows(self, task: str) -> Encoded:
        """A validation set as one text, which is scored in windows as long as the context."""
        return self.encoded(("".join(self.validation[task]),))

    @cached_property
    def coverage(self) -> Coverage:
        return self.text.coverage(list(chain(*self.train.values())))

    @cached_property
    def unseen(self) -> set[str] | None:
        """The equations of the run's own test set of which training shows no part."""
        return self.text.unseen(self.test[self.text.settings.ops], chain(*self.train.values()))


def sets_of(settings: Settings) -> Sets:
    return shared(data_key(settings), lambda: _make(settings))


def _make(settings: Settings) -> Sets:
    """Makes every set at once, so that one that cannot be made fails before training."""
    text, scored = text_of(settings), settings.scored_tasks
    # First, since it is the soonest to run short of expressions at a small modulus.
    test = {task: text.held_out(task, "test", settings.test_equations) for task in scored}
    training = {task: text.training_set(task) for task in settings.task_schedule.tasks}
    sources = list(training.values())

    validation, study_test = {}, {}
    for task in _validated_tasks(settings):
        if settings.study_validation:
            # It is drawn like a training set, but a file or the digits' weights play no part.
            sources.append(drawing.training_set(replace(settings, digit_weights=None), task))
            validation[task] = sources[-1].rest
        else:
            validation[task] = text.held_out(task, "validation", settings.validation_equations)
    if settings.study_validation:  # the draws are independent, so the first are a random sample
        study_test = {task: validation[task][: settings.test_equations] for task in scored}

    of_triples = {}
    if settings.held_triples:
        of_triples = {task: triples.test_sets(settings, task, test[task]) for task in scored}
    in_history = min(IN_HISTORY, settings.validation_equations)
    # A curriculum need not train on the run's own task, and then its last one stands in.
    trained_on = training.get(settings.ops, training[list(training)[-1]]).equations
    return Sets(
        text,
        train={task: each.equations for task, each in training.items()},
        validation=validation,
        history={task: text.held_out(task, "validation", in_history) for task in scored},
        test=test,
        study_test=study_test,
        triples=of_triples,
        file_test=training[settings.ops].rest if settings.data else (),
        further_test=_further_test(text) if settings.test_digest else (),
        train_sample=trained_on[:: max(1, len(trained_on) // in_history)][:in_history],
        facts={task: text.facts(task, each) for task, each in training.items()},
        sources=sources,
    )


def _further_test(text: TaskText) -> Equations:
    trained_on = set(map(text.key_of, text.trained_on()))
    given, path = text.test_file.equations(), text.settings.test_file
    new = tuple(each for each in given if text.key_of(each) not in trained_on)
    if not new:
        raise BadInput(f"{path} cannot be a test set: the run trains on all of its prompts")
    if len(new) < len(given):
        counts = f"{len(given) - len(new):,} of its {len(given):,} prompts"
        notice(f"{path}: the run trains on {counts}, so accuracy_file is of the others")
    return new


def _validated_tasks(settings: Settings) -> list[str]:
    tasks = settings.scored_tasks if settings.study_validation else [settings.ops]
    if settings.switch_on_stop:  # until the switch, the stop rule watches the first task
        tasks.append(settings.task_schedule.tasks[0])
    return list(dict.fromkeys(tasks))
