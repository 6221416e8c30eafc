"""A score says what it is a score of."""

import json

import numpy as np
import pytest
from hypothesis import given

import listops
from experiments.lab import records
from experiments.lab.probes.stored import StoredModel
from experiments.lab.sweeps import runs
from experiments.lab.training import reach
from experiments.lab.training.settings import under
from listops.strategies import expressions
from tests.commands import assert_refused, output_of, script
from tests.experiments.tiny import TINY_FLAGS, tiny


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    runs.run(tiny(ops="max,med"), folder := tmp_path_factory.mktemp("run"))
    return folder


def asked(run, *flags):
    return " ".join(output_of("ask", "--run", run, *flags, run=script).split())


@given(expressions())
def test_the_shape_of_a_text_is_that_of_its_tree(tree):
    level, counts, depth = [tree], [], 0
    while level:
        depth, counts = depth + 1, counts + [len(node.operands) for node in level]
        level = [each for node in level for each in node.operands if not isinstance(each, int)]
    assert reach.shape_of(str(tree)) == (depth, min(counts), max(counts))


@pytest.mark.parametrize("no_steps", [False, True])
def test_without_its_data_a_run_is_taken_to_reach_the_full_tree(no_steps):
    full = listops.equation("(+(+111)(+111)(+111))", with_steps=not no_steps)
    assert reach.of(under(no_steps=no_steps, context=999)).positions == len(full) - 1


def test_rows_outside_training_are_counted_apart(run, tmp_path):
    rows = "(+12)", "[MED 1 5 8 ]", "(-37)", "(+1(+2(+34)))", "(+1234)", "(+5)", "[MED 1 5 ]"
    (path := tmp_path / "rows.txt").write_text("\n".join(rows))
    inside, outside = asked(run, "--file", path).split("4 rows are outside")
    assert "6 scored, 1 do not fit 1: the original MED of an even count" in inside
    assert inside.partition(" any ")[2].split()[3] == "2"
    for cause in "operation min", "depth above 2", "more than 3 operands", "fewer than 2":
        assert cause in outside
    assert "operation min" in script("ask", "--run", run, "min(3, 7)").stderr
    assert script("ask", "--run", run, "max(3, 7)").stderr == ""
    assert "operation max-random" in asked(run, "--ops", "max-random", "--count", 5)


def test_a_fresh_set_is_scored_by_depth(run):
    texts = listops.held_out("max", 30, depth=3)
    deep = sum(reach.shape_of(text).depth == 3 for text in texts)
    output = asked(run, "--ops", "max", "--depth", 3, "--count", 30)
    table = output.partition("outside, depth")[2].split()
    assert 0 < deep < 30 and table[table.index("3") + 4] == str(deep)


def test_a_sliding_window_never_uses_a_position_that_training_did_not(run):
    stored, equation = StoredModel.of(run), listops.equation("(+" + "(+12)" * 10 + ")")
    stored.model.parameters["head.bias"][listops.encode("e")] = -99  # so that it writes on
    before = stored.attempts([equation])
    assert stored.reach.positions < stored.config.context < len(before[0].written)
    stored.model.parameters["position_embedding"][stored.reach.positions :] = np.nan
    assert stored.attempts([equation]) == before


def test_training_on_a_file_says_what_the_test_set_has_beyond_it(tmp_path):
    (path := tmp_path / "rows.txt").write_text("[MAX 1 2 ]\n[MAX 3 4 ]\n[MED 5 6 9 ]\n")
    command = "train", "--ops", "max,med", *TINY_FLAGS, "--data", path, "--out"
    output = output_of(*command, tmp_path / "a", run=script)
    assert "20 test equations are outside" in output and "no better than guessing" in output
    assert sum(records.read_record(tmp_path / "a")["outside_training"].values()) == 20
    path.write_text("[MED 5 6 ]\n")
    assert_refused(script(*command, tmp_path / "b"), "line 1", "even count")


def test_a_model_without_sums_is_probed_on_its_own_task(run, tmp_path, empty_figures):
    command = "attention", "--run", run, "--count", 4, "--out", tmp_path
    assert "operation" not in script(*command).stderr
    assert json.loads((tmp_path / "attention.json").read_bytes())[0]["ops"] == "max,med"
    assert "operation sum" in script(*command, "--ops", "sum").stderr


@pytest.mark.parametrize("own", [{}, {"curriculum": "0:max 5:sum", "switch_on_stop": True}])
def test_a_task_that_the_curriculum_never_came_to_was_not_trained_on(tmp_path, own):
    record = runs.run(tiny(**{"ops": "sum", "curriculum": "50:max 60:sum"} | own), tmp_path)
    assert all("operation sum" in cause for cause in record["outside_training"])
    assert sum(record["outside_training"].values()) == record["count"]
    assert StoredModel.of(tmp_path).reach.operations == ["max"]
