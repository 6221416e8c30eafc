"""A user's own task, from a file of prompts and completions."""

import shutil
from collections import Counter

import numpy as np
import pytest
from scipy.special import log_softmax

from experiments import lab
from experiments.lab.data.sets import sets_of
from experiments.lab.runs import planning
from tests.commands import assert_refused, output_of, script
from tests.experiments.tiny import QUIET, extend, interrupted_at, outcome

# With characters of several bytes, ListOps' own, and a second = in the completion.
LINES = [f"é{n:03}>{'猫se'[n % 3]}={'猫se'[n % 3]}={n // 100}" for n in range(600)]
SIZES = dict(width=16, layers=2, steps=200, warmup=10, learning_rate=1e-2)


def written(path, lines=LINES, end="\n", start=""):
    path.write_bytes((start + end.join(lines)).encode())
    return path


def train(out, file, **changes):
    return lab.train(examples=file, out=out, **SIZES | QUIET | changes)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return written(tmp_path_factory.mktemp("examples") / "cats.txt")


@pytest.fixture(scope="module")
def run(file):
    return train(file.with_name("run"), file)


def test_it_learns_and_answers_without_its_file(run, tmp_path):
    assert run.accuracy > 0.9 and run.record["baseline"] < 0.3
    alone = lab.load(shutil.copy(run.weights, tmp_path))
    assert alone.ask("é599>e=") == alone.ask(" é599>e") == "é599>e=e=5"
    assert output_of("ask", "--run", alone.folder, "é300>猫=", run=script) == "é300>猫=猫=3\n"
    assert alone.model.activations([alone.encode("é599>e=")])["ln_f"].shape == (1, 7, 16)
    for prompt, cause in ("x=", "no token for 'x'"), ("1" * 64, "context of 64"):
        with pytest.raises(ValueError, match=cause):
            alone.ask(prompt)


def test_scores_are_those_of_whole_completions_on_lines_never_trained_on(tmp_path):
    noise = np.random.default_rng(0).choice([*"0001"], len(LINES))  # so that some are wrong
    lines = [line + each for line, each in zip(LINES, noise, strict=True)]
    run = train(tmp_path, file := written(tmp_path / "noisy.txt", lines))
    sets = sets_of(run.settings)
    parts = [[x.strip() for x in s["examples"]] for s in (sets.train, sets.validation, sets.test)]
    assert sorted(x for part in parts for x in part) == sorted(lines)
    right = np.mean([run.ask(line) == line for line in parts[2]])
    assert 0 < right < 1
    assert run.record["accuracy"] == run.record["exact"] == run.score()["accuracy"] == right
    completions = Counter(line[7:] for line in parts[2])
    assert run.record["baseline"] == max(completions.values()) / len(parts[2])

    tokens = np.array([run.encode(line + "\n") for line in parts[1]])
    log_p = log_softmax(run.model.logits(tokens[:, :-1]), axis=2)
    losses = -np.take_along_axis(log_p, tokens[:, 1:, None], 2)
    assert run.record["validation_loss"] == pytest.approx(losses.mean(), rel=1e-4)
    assert run.record["validation_loss_answer"] == pytest.approx(losses[:, 6:].mean(), rel=1e-4)

    said = output_of("ask", "--run", tmp_path, "--file", file, run=script)
    failed = [int(x.split()[1][:-1]) for x in said.splitlines() if x.startswith("line ")]
    assert failed == [n for n, line in enumerate(lines, 1) if run.ask(line) != line]


def test_a_file_counts_by_its_content(run, tmp_path):
    def settings(*how, **more):
        return planning.resolve(examples=written(tmp_path / "other.txt", *how, **more), **SIZES)

    assert settings(LINES[::-1], " \r\n\r\n", start="\ufeff").identity == run.settings.identity
    assert settings(LINES[1:]).identity != run.settings.identity
    # Another format of the task has the same prompts in each split, however often they stand there.
    other = sets_of(settings([line + "!" for line in 2 * LINES])).test["examples"]
    assert [x[:7] for x in other] == [x[:7] for x in sets_of(run.settings).test["examples"]]


def test_all_of_a_large_file_is_used_unless_fewer_are_asked_for(tmp_path):
    file = written(tmp_path / "large.txt", [f"{n}={chr(300 + n % 900)}" for n in range(60_000)])
    assert len(sets_of(planning.resolve(examples=file)).train["examples"]) > 47_000
    run = train(tmp_path / "run", file, train_equations=100, steps=2, test_equations=5)
    assert run.record["training_data"]["examples"]["equations"] == 100
    assert run.model.config.vocab == 912 and max(run.encode(chr(1199))) == 910


@pytest.mark.parametrize("protocol", ["laptop", "paper"])
def test_resuming_and_extending_give_the_same_bits(file, tmp_path, protocol):
    sizes = dict(protocol=protocol, steps=20, batch=4, checkpoint_every=5)
    whole = train(tmp_path / "whole", file, **sizes)
    with interrupted_at(12):
        train(tmp_path / "resumed", file, **sizes)
    assert outcome(train(tmp_path / "resumed", file, **sizes)) == outcome(whole)
    short = train(tmp_path / "short", moved := shutil.copy(file, tmp_path), **sizes | {"steps": 15})
    written(tmp_path / file.name, LINES[1:])
    with pytest.raises(ValueError, match=f"{moved} does not hold"):
        extend(short, tmp_path / "longer", steps=20)
    longer = extend(short, tmp_path / "longer", steps=20, examples=file)
    assert outcome(longer)["weights"][0] == outcome(whole)["weights"][0]
    assert longer.settings.identity == whole.settings.identity


def test_a_child_keeps_its_parents_tokens(run, tmp_path):
    fewer = written(tmp_path / "fewer.txt", [line for line in LINES if "s" not in line])
    child = train(tmp_path / "child", fewer, init_from=run, steps=1, learning_rate=1e-9)
    assert child.settings.alphabet == run.settings.alphabet and child.accuracy > 0.9
    more = written(tmp_path / "more.txt", [*LINES, "x=1"])
    parent = lab.COMMITTED / "max-w12-l2-s3-295f40339d76a824"
    for given, cause in [
        (dict(examples=more, init_from=run), "no token for 'x'"),
        (dict(ops="max", init_from=run), "tokens differ"),
        (dict(examples=more, init_from=parent), "tokens differ"),
    ]:
        pytest.raises(ValueError, planning.resolve, **given).match(cause)


def test_each_file_of_a_sweep_is_a_curve(file, tmp_path, no_workers, empty_figures):
    other = written(tmp_path / "dogs.txt", [line + "!" for line in LINES])
    said = output_of("sweep", "--examples", file, other, "--quick", "--out", tmp_path, run=script)
    assert [line.split()[0] for line in said.splitlines()[1:3]] == ["cats.txt", "dogs.txt"]
    assert sorted(lab.fit(tmp_path)) == ["cats.txt", "dogs.txt"] and len(lab.table(tmp_path)) == 12


@pytest.mark.parametrize(
    "lines, flags, cause",
    [
        ([*LINES, "", "12+34"], [], "line 602: it has no ="),
        ([*LINES, "é002>e=1"], [], "line 601: 'é002>e=' has another completion on line 3"),
        ([*LINES, "1=" + "2" * 70], [], "line 601: it takes 73 tokens"),
        (LINES[:19] * 9, [], "19 different prompts"),
        ([], [], "holds no examples"),
        (LINES, ["--ops", "max"], "--ops"),
        (LINES, ["--no-steps"], "--no-steps"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(tmp_path, lines, flags, cause):
    file = written(tmp_path / "bad.txt", lines)
    assert_refused(script("train", "--examples", file, *flags, "--out", tmp_path / "out"), cause)
    assert not (tmp_path / "out").exists()


def test_what_needs_listops_says_so(run, tmp_path):
    for name in "attention", "embeddings", "inside", "mechanism", "audit":
        assert_refused(script(name, "--run", run.folder, "--out", tmp_path), "needs a ListOps")
    assert_refused(script("ask", "--run", run.folder, "--ops", "max"), "needs a ListOps")
