"""What an experiment on a user's task needs: fair sets, further scores, and their figures."""

import re
import shutil
from itertools import pairwise

import numpy as np
import pytest
from matplotlib.figure import Figure

import listops
from experiments import lab
from experiments.lab.data.batches import Batches
from experiments.lab.data.sets import sets_of
from experiments.lab.records import best_point
from experiments.lab.runs import planning
from experiments.lab.transitions import fit_transition
from listops.errors import Notice
from tests.commands import assert_refused, output_of, script
from tests.experiments import planted, tiny
from tests.experiments.test_examples import train, written

LAST_DIGITS = [f"{n}={n % 10}" for n in range(100, 700)]
LONGER = [f"{n}={n % 10}" for n in range(1000, 1060)]
SUMS = [f"{a} + {b} -> {(a + b) % 13}" for a in range(13) for b in range(13)]


def trained_on(**given):
    settings = planning.resolve(**given)
    return sets_of(settings).train[settings.ops]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("digits")
    files = written(folder / "last.txt", LAST_DIGITS), written(folder / "longer.txt", LONGER)
    return train(folder / "run", files[0], test_file=files[1], steps=60, evaluate_every=20)


def share_right(run, lines):
    return np.mean([run.ask(line) == line.strip() for line in lines])


# Fair sets


def test_prompts_that_differ_only_in_spaces_or_in_an_accents_spelling_share_a_split(tmp_path):
    spellings = "é{}=1", "é {} =1", "e\u0301{}=1"
    file = written(tmp_path / "a.txt", [x.format(n) for n in range(200) for x in spellings])
    sets = sets_of(planning.resolve(examples=file))
    numbers = [re.findall(r"(\d+) ?=", "".join(x["examples"])) for x in (sets.train, sets.test)]
    assert set(numbers[0]).isdisjoint(numbers[1]) and len(numbers[1]) == 3 * len(set(numbers[1]))


@pytest.mark.parametrize("setting", ["examples", "data"])
def test_a_part_of_a_file_is_a_fair_sample_and_copies_are_spread(tmp_path, setting):
    lines = LAST_DIGITS if setting == "examples" else listops.generate("max", 600, unique=True)
    given = {setting: written(tmp_path / "a.txt", [x for x in lines for _ in range(8)])}
    given["ops"] = "examples" if setting == "examples" else "max"
    samples = [trained_on(**given, train_equations=50, data_seed=seed) for seed in (0, 1)]
    assert [len(x) for x in samples] == [50, 50] and min(len(set(x)) for x in samples) > 40
    assert len(set(samples[0]) & set(samples[1])) < 20
    text = trained_on(**given, batching="windows")
    assert sum(a == b for a, b in pairwise(text)) < len(text) / 100
    assert sorted(text) == sorted(trained_on(**given))
    pytest.raises(ValueError, planning.resolve, **given, repeats=False).match("--no-repeats")


def test_the_longest_line_is_named_with_a_context_that_holds_it(tmp_path):
    file = written(tmp_path / "a.txt", [*LAST_DIGITS, *(f"{n}={'1' * n}" for n in (70, 90, 80))])
    pytest.raises(ValueError, planning.resolve, examples=file).match("line 602.*--context 94")
    assert planning.resolve(examples=file, context=94)


def test_the_best_point_goes_by_the_completions_and_is_scored_on_the_test_set(run, tmp_path):
    constant = train(tmp_path, run.settings.examples, cooldown=0, steps=40, evaluate_every=10)
    points = [
        dict(accuracy=accuracy, validation_loss=whole, validation_loss_generated=generated)
        for accuracy, whole, generated in [(0.1, 1, 1), (0.8, 3, 2), (0.8, 4, 1.5), (0.7, 2, 1)]
    ]
    assert best_point(points, constant.settings) is points[2]
    assert constant.accuracy == constant.score()["accuracy"]


def test_under_a_constant_rate_the_steps_that_are_scored_tell_runs_apart(run, tmp_path):
    given = dict(examples=run.settings.examples, width=8, seeds=1, init_from=dict(steps=5))
    for cooldown, count in (0, 4), (0.4, 2):
        grids = [lab.grid(**given, cooldown=cooldown, evaluate_every=n) for n in (2, 3)]
        assert len({settings.identity for grid in grids for settings in grid}) == count
    first = tiny.train(tmp_path / "max", cooldown=0, evaluate_every=10)
    with pytest.raises(ValueError, match="evaluate_every 10 there, 5 here"):
        tiny.train(first, cooldown=0, evaluate_every=5)
    with pytest.raises(ValueError, match="--evaluate-every"):
        tiny.extend(first, tmp_path / "longer", steps=40, evaluate_every=5)


def test_a_run_says_how_it_read_its_file(run, tmp_path):
    done = script("train", "--examples", run.settings.examples, "--steps", 1, "--out", tmp_path)
    sets = sets_of(run.settings)
    counts = [len(part["examples"]) for part in (sets.train, sets.validation, sets.test)]
    assert "last.txt: {} to train on, {} for validation, {} for the".format(*counts) in done.stderr
    assert re.search(r"prompt '\d\d(\d)=' with the completion '\1'", done.stderr)


# Asking


def test_lines_that_were_trained_on_or_are_longer_are_scored_apart(run, tmp_path):
    file = written(tmp_path / "all.txt", LAST_DIGITS + LONGER)
    seen = [line.strip() for line in sets_of(run.settings).train["examples"]]
    new = sorted(set(LAST_DIGITS) - set(seen))
    with pytest.warns(Notice, match=f"{len(seen)} of 660 prompts were trained on"):
        found = run.score(file=file)
    assert found["accuracy"] == share_right(run, new + LONGER)
    said = output_of("ask", "--run", run.folder, "--file", file, run=script)
    parts = {"not trained on": new, "longer than any trained on": LONGER, "trained on": seen}
    for name, lines in parts.items():
        assert found["parts"][name]["accuracy"] == share_right(run, lines)
        assert re.search(rf"^{name} +{share_right(run, lines):.3f} .* {len(lines)}$", said, re.M)


def test_prompts_alone_get_answers_and_no_score(run, tmp_path):
    answers = run.ask(["123=", "45"])
    assert answers == [run.ask("123"), run.ask("45=")] and run.ask([]) == []
    file = written(tmp_path / "prompts.txt", ["123=", "45"])
    assert output_of("ask", "--run", run.folder, "--file", file, run=script).split() == answers
    pytest.raises(ValueError, run.ask, None).match("a text or a list")
    assert_refused(script("sweep", "--examples", "-", "--out", tmp_path), "a pipe")


def test_a_runs_file_is_found_from_another_folder_or_the_message_says_where_to_put_it(tmp_path):
    (home := tmp_path / "home").mkdir()
    written(home / "mine.txt", LAST_DIGITS[:200])
    output_of("-m", "experiments.train", "--examples=mine.txt", "--steps=1", "--out=../r", cwd=home)
    score = "-c", "from experiments import lab; import sys; lab.load(sys.argv[1]).score()"
    output_of(*score, tmp_path / "r")
    shutil.move(home, tmp_path / "moved")
    with pytest.raises(AssertionError, match="mine.txt, which .* is not here.*the run's folder"):
        output_of(*score, tmp_path / "r")
    shutil.copy(tmp_path / "moved/mine.txt", tmp_path / "r")
    output_of("-m", "experiments.explore", "--run", tmp_path / "r", "--out", tmp_path / "r.html")


# Further scores


def test_training_accuracy_and_a_test_files_are_in_the_history_the_record_and_the_table(run):
    (row,), points = lab.table(run), lab.history(run)
    assert [point["step"] for point in points] == [20, 40, 60]
    for scores in run.record, row, points[-1]:
        assert scores["accuracy_file"] == share_right(run, LONGER)
        assert scores["train_accuracy"] == share_right(run, sets_of(run.settings).train["examples"])
    assert points[0]["train_accuracy"] < points[-1]["train_accuracy"]


def test_listops_takes_a_test_file_without_the_rows_that_it_trains_on(tmp_path):
    seen = [listops.prompt_of(x) for x in sets_of(tiny.tiny(ops="max")).train["max"][:5]]
    deeper = listops.held_out("max", 40, depth=4)
    file = written(tmp_path / "deeper.txt", seen + deeper)
    with pytest.warns(Notice):
        run = tiny.train(tmp_path / "run", test_file=file, steps=150, evaluate_every=75)
        right = [
            line.partition("=")[2][:1] == str(listops.evaluate(listops.parse(expression)))
            for expression, line in zip(deeper, run.ask(deeper), strict=True)
        ]
        assert run.record["accuracy_file"] == run.score(file=file)["accuracy"] == np.mean(right)
    assert any(right) and [point["count_file"] for point in lab.history(run)] == [40, 40]
    for lines, cause in (seen, "trains on all"), (["(*12)"], "line 1: .* no token for '\\*'"):
        with pytest.raises(ValueError, match=cause):
            tiny.train(tmp_path / "refused", test_file=written(file, lines))
    assert not (tmp_path / "refused").exists()


def test_a_run_that_is_still_training_has_a_history(tmp_path):
    with tiny.interrupted_at(25):
        tiny.train(tmp_path / "begun", checkpoint_every=10, evaluate_every=10)
    so_far = lab.history(tmp_path)
    whole = lab.history(tiny.train(tmp_path / "begun", checkpoint_every=10, evaluate_every=10))
    assert so_far == whole[:2] and len(whole) == 3


# Tokens and targets


@pytest.mark.parametrize("batching", ["rows", "windows"])
def test_only_the_completions_are_targets_and_only_in_the_runs_that_ask_for_it(tmp_path, batching):
    file = written(tmp_path / "a.txt", [f"{n}={'xyz'[: 1 + n % 3]}" for n in range(300)])
    given = dict(examples=file, batching=batching, context=10)
    runs = [planning.resolve(**given, completion_loss=x) for x in (True, False)]
    batches = Batches(runs, [sets_of(each).train for each in runs])
    ((tokens, (masked, whole), _),) = batches.between(0, 1, {0: 0, 1: 0})
    is_written = np.isin(whole, sets_of(runs[0]).text.encode("xyz\n"))
    assert (tokens[0] == tokens[1]).all() and (masked == np.where(is_written, whole, -1)).all()


def test_a_window_without_a_completion_teaches_nothing(tmp_path):
    given = dict(batching="windows", context=2, batch=1, completion_loss=True, protocol="paper")
    for compiled in True, False:
        assert tiny.train(tmp_path / str(compiled), **given, compiled=compiled).finished


def test_words_are_tokens_and_any_separator_ends_the_prompt(tmp_path):
    given = dict(words=True, separator=" -> ", completion_loss=True, steps=1000, context=6)
    run = train(tmp_path / "run", written(tmp_path / "sums.txt", SUMS), **given)
    assert run.model.config.vocab == 13 + 3 and len(run.encode("12 + 10 -> 9\n")) == 6
    assert run.ask("12  + 10") == run.ask("12 + 10->") and run.record["train_accuracy"] > 0.5
    assert run.record["train_accuracy"] == share_right(run, sets_of(run.settings).train["examples"])
    assert run.record["accuracy"] == share_right(run, sets_of(run.settings).test["examples"])
    pytest.raises(ValueError, run.ask, "13 + 1").match("no token for '13'")
    child = planning.resolve(examples=tmp_path / "sums.txt", init_from=run)
    assert (child.words, child.separator) == (True, "->")
    with pytest.raises(ValueError, match="each prompt is a single token"):
        planning.resolve(examples=written(tmp_path / "tight.txt", LAST_DIGITS), words=True)


@pytest.mark.parametrize("separator", [" is ", ",", r"\t", " "])
def test_a_separator_parts_a_line_whose_prompt_holds_an_equals_sign(tmp_path, separator):
    typed = separator.replace(r"\t", "\t")
    lines = [f"x={n}?{typed}{n % 10}" for n in range(100, 500)]
    run = train(
        tmp_path / "run", written(tmp_path / "a.txt", lines), separator=separator, steps=600
    )
    assert run.accuracy > 0.9 and run.record["baseline"] < 0.3
    assert run.ask("x=123?") == run.ask(f"x=123?{typed}") == f"x=123?{typed}3"


# Fits and figures


def test_any_share_can_be_fitted_against_its_own_baseline():
    runs = planted.curve("max", 3_000)
    for near, far in zip(runs, planted.curve("max", 30_000), strict=True):
        near.record["at_best_point"] = dict(near.record, accuracy_file=far.accuracy)
        near.record["at_best_point"]["baseline_file"] = planted.GUESSING
    assert lab.fit(runs)["max"].midpoint == pytest.approx(3_000, rel=0.01)
    assert lab.fit(runs, score="accuracy_file")["max"].midpoint == pytest.approx(30_000, rel=0.01)
    from_0 = fit_transition(*runs.by_size("exact"), baseline=0)
    assert lab.fit(runs, score="exact")["max"].midpoint == pytest.approx(from_0.midpoint)
    for score, cause in [
        ("exakt", "no column"),
        ("tokens", "no transition"),
        ("accuracy_sum", "no n"),
    ]:
        pytest.raises(ValueError, lab.fit, runs, score=score).match(cause)


def key_of(ax):
    return [text.get_text().replace("\n", " ") for text in ax.get_legend().get_texts()]


def test_scores_share_the_callers_axes_under_a_key_that_names_every_mark():
    runs = planted.curve("max", 3_000, learning_rate=0.01) + planted.curve("max", 1e9)
    ax = Figure().subplots()
    assert lab.plot(runs, ax=ax) is lab.plot(runs, score="exact", ax=ax) is ax.figure
    assert key_of(ax) == [
        *("max, learning rate 0.01", "max, learning rate 0.0005"),
        "max, learning rate 0.01: share exactly right",
        "max, learning rate 0.0005: share exactly right",
        *("one run", "fitted sigmoid", "transition, with 95% interval"),
        *("transition beyond the largest size", "guessing"),
    ]
    assert len({line.get_color() for line in ax.lines if line.get_gid() == "run"}) == 4
    (losses,) = lab.plot(runs, score="validation_loss").axes
    drawn = [y for line in losses.lines if line.get_gid() == "run" for y in line.get_ydata()]
    assert sorted(drawn) == sorted(row["validation_loss"] for row in lab.table(runs))


def test_a_figure_has_each_files_own_name_and_no_path(tmp_path, no_workers):
    file = written(tmp_path / "_old.txt", LAST_DIGITS)
    out = tmp_path / "out"
    output_of("sweep", "--examples", file, "--quick", "--format=svg", "--out", out, run=script)
    lab.find(out)[0].plot().savefig(out / "run.svg")
    for name in "sweep.svg", "run.svg":
        texts = re.findall(r"<text[^>]*>([^<]*)", (out / name).read_text("utf-8"))
        assert any(text.startswith("_old.txt") for text in texts)
        assert not re.search("[/=]|[a-z]_[a-z]", " ".join(texts))
