"""Scores, and what they are scores of."""

import re

import numpy as np
import pytest
from hypothesis import given
from scipy.special import log_softmax

import listops
import minigpt
from experiments import lab
from experiments.lab.data import coverage, encoded
from experiments.lab.data.attempts import SCORES, Attempt
from experiments.lab.data.sets import text_of
from experiments.lab.data.shapes import expression_of, shape_of
from experiments.lab.training import scoring
from listops.errors import Notice
from listops.strategies import expressions
from tests.commands import assert_refused, output_of, script
from tests.experiments.tiny import held_out, tiny, train
from tests.minigpt.models import rough_model

RIGHT = "s(%12(%34))>(%127)>0=0e"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"), ops="max,med")


def asked(run, *flags):
    return " ".join(output_of("ask", "--run", run.folder, *flags, run=script).split())


def test_a_new_score_takes_one_entry_and_outdates_no_run(tmp_path, monkeypatch):
    def length(attempts):
        return sum(len(attempt.written) for attempt in attempts) / len(attempts)

    earlier = train(tmp_path / "earlier")
    monkeypatch.setitem(SCORES, "length", length)
    run = train(tmp_path / "later", seed=1)
    expected = length(lab.asking.attempts(run, held_out(run.settings, "max", "test")))
    assert [row["length"] for row in lab.table(tmp_path)] == [None, expected]
    assert lab.find([run]).by_seed("length") == {1: expected} and run.score()["length"] == expected
    assert all(point["length"] > 0 for point in run.record["history"]) and not earlier.edited


def test_accuracy_reads_the_first_answer_and_exact_every_character():
    ends = "7)>0=0e", "8)>1=0e", "7)>0=00", "7)>0=1=0e", "7)>0e", "7)>0="
    tried = [Attempt(RIGHT, "s(%12(%34))>(%12" + end) for end in ends]
    assert [each.correct + each.exact for each in tried] == [2, 1, 1, 0, 0, 0]
    _, written, mark = str(tried[1]).splitlines()
    assert written[mark.index("^")] == "8"

    found = text_of(tiny()).test_scores([*tried, Attempt("s(%12)>3=3e", "=4")], context=12)
    assert [7 * found[key] for key in ("accuracy", "exact", "baseline")] == [3, 1, 6]
    assert found["beyond_context"] == 6 and found["by_operation_count"]["2"]["accuracy"] == 0.5


@pytest.mark.parametrize("context, at_a_time", [(64, 1), (64, 10**6), (11, 200)])
def test_losses_equal_a_count_token_by_token(context, at_a_time, monkeypatch):
    model = rough_model(minigpt.Config(20, context, 6, 1))
    equations, every, generated, answer = held_out(tiny(), "all3", "test"), [], [], []
    for equation in equations:
        tokens, found = listops.encode(equation), []
        for at in range(1, len(tokens)):
            start = (at - 1) // context * context
            found.append(-log_softmax(model.logits([tokens[start:at]])[0, -1])[tokens[at]])
        every += found
        generated += found[equation.index(">") :]
        answer.append(found[equation.index("=")])
    monkeypatch.setattr(encoded, "LOSS_TOKENS", at_a_time)
    losses = scoring.losses(model.stack, encoded.Encoded(equations, text_of(tiny())))
    assert list(losses.values()) == pytest.approx([*map(np.mean, (every, generated, answer))])


def test_only_a_nested_step_that_training_shows_makes_a_test_equation_seen(tmp_path):
    texts = map(expression_of, held_out(tiny(), "max", "test"))
    one_step_before = [re.sub(r"(?<=\(\+)(\d)", r"(+0\1)", text, count=1) for text in texts]
    flat, counts = list(listops.generate("max", 3000, depth=1)), []
    for name, rows in ("flat", flat), ("nested", one_step_before):
        (path := tmp_path / f"{name}.txt").write_text("\n".join(rows))
        counts.append(train(tmp_path / name, data=path, context=128).record["unseen_count"])
    assert counts[0] == 20 > counts[1]


def test_a_loaded_run_asks_and_scores_as_the_script_and_the_record_do(run):
    written = run.ask("max(3, max(7, 4))")
    assert written == run.ask(listops.parse("[MAX 3 [MAX 7 4 ] ]"))
    assert f"model {written} " in asked(run, "(+3(+74))")
    scores = run.score()
    assert scores.pop("unfit") == {} and scores.pop("by_depth")
    assert scores.pop("parts")["inside"]["accuracy"] == scores["accuracy"]
    assert scores == {name: run.record[name] for name in scores}


def test_an_edit_to_the_model_shows_and_one_that_never_ends_is_stopped(run):
    edited = lab.load(run)
    edited.model.parameters["head.bias"][7] = 1e3
    assert edited.ask("max(1, 2)") == "s(+12)>" + "7" * (2 * 4 + 8)


@given(expressions())
def test_the_shape_of_a_text_is_that_of_its_tree(tree):
    level, counts, depth = [tree], [], 0
    while level:
        depth, counts = depth + 1, counts + [len(node.operands) for node in level]
        level = [each for node in level for each in node.operands if not isinstance(each, int)]
    assert shape_of(str(tree)) == (depth, min(counts), max(counts))


@pytest.mark.parametrize("no_steps", [False, True])
def test_without_its_data_a_run_is_taken_to_reach_the_full_tree(no_steps):
    full = listops.equation("(+(+111)(+111)(+111))", with_steps=not no_steps)
    assert coverage.at_most(tiny(no_steps=no_steps, context=999)).positions == len(full) - 1


def test_rows_outside_training_are_counted_apart(run, tmp_path):
    rows = "(+12)", "[MED 1 5 8 ]", "(-37)", "(+1(+2(+34)))", "(+1234)", "(+5)", "[MED 1 5 ]"
    (path := tmp_path / "rows.txt").write_text("\n".join(rows))
    inside, outside = asked(run, "--file", path).split("4 rows are outside")
    assert "6 scored, 1 do not fit" in inside and inside.partition(" any ")[2].split()[3] == "1"
    assert inside.partition(" trained on ")[2].split()[3] == "1"
    for cause in "operation min", "depth above 2", "more than 3 operands", "fewer than 2":
        assert cause in outside
    assert "operation min" in script("ask", "--run", run.folder, "min(3, 7)").stderr
    assert "operation max-random" in asked(run, "--ops", "max-random", "--count", 5)
    with pytest.warns(Notice):
        scores = run.score(ops="sum", depth=4, count=30)
    assert sum(scores["outside_training"].values()) == 30 - sum(scores["unfit"].values())


def test_a_sliding_window_never_uses_a_position_that_training_did_not(run):
    run, equations = lab.load(run), [listops.equation("(+" + "(+12)" * 10 + ")")]
    run.model.parameters["head.bias"][listops.encode("e")] = -99  # so that it writes on
    before, trained = lab.asking.attempts(run, equations), run.saved.coverage.positions
    assert trained < run.settings.context < len(before[0].written)
    run.model.parameters["position_embedding"][trained:] = np.nan
    assert lab.asking.attempts(run, equations) == before


@pytest.mark.parametrize("own", [{}, {"curriculum": "0:max 5:sum", "switch_on_stop": True}])
def test_a_task_that_the_curriculum_never_came_to_was_not_trained_on(tmp_path, own):
    run = train(tmp_path, **{"ops": "sum", "curriculum": "50:max 60:sum"} | own)
    assert sum(run.record["outside_training"].values()) == run.record["count"]
    assert run.saved.coverage.operations == ["max"]


@pytest.mark.parametrize("notes", [None, "a note", {"settings": "mine"}])
def test_a_model_from_outside_a_run_can_be_asked(tmp_path, notes):
    minigpt.save(minigpt.GPT(tiny().config), path := tmp_path / "model.npz", notes)
    assert lab.load(path).ask("max(1, 2)").startswith("s(+12)>")


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("", "one of"),
        ("7", "digit alone"),
        ("prod(2,3)", "no token"),
        ("(+12) --depth 3", "--ops"),
        ("--ops sum --count 0", "at least 1"),
        ("--ops sum --count 100000000000", "GiB"),
    ],
)
def test_a_bad_question_gets_one_line(run, flags, cause):
    assert_refused(script("ask", "--run", run.folder, *flags.split()), cause)


def test_a_sweeps_table_counts_the_equations_with_a_digit_of_weight_0(tmp_path, no_workers):
    flags = "--tasks", "max", "--quick", "--digit-weights", "1,1,1,0,1,1,1,1,1,1", "--out", tmp_path
    text, rows = (
        output_of("sweep", *flags, "--train-equations", 900, run=script),
        lab.table(tmp_path),
    )
    count = sum("3" in each for each in listops.held_out("max", 8))
    assert {row["outside_training"] for row in rows} == {count} and f"{count} of 8" in text
    with pytest.warns(Notice, match="digits other than 012456789"):
        lab.load(rows[0]["folder"]).ask("max(3, 4)")


def test_a_child_takes_its_parents_equations_and_is_refused_longer_ones(tmp_path):
    parent = train(tmp_path, depth=3, operands=2, no_steps=True)
    child = tiny(init_from=parent)
    assert (child.depth, child.operands, child.no_steps) == (3, 2, True)
    flags = "--ops", "max", "--init-from", tmp_path, "--with-steps", "--out", tmp_path / "child"
    assert_refused(script("train", *flags), "context of 192", "--context 64")
    assert tiny(init_from=parent, no_steps=False, context=64).context == 64
