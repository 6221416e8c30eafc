"""The settings that the experiments beyond the study rest on."""

from collections import Counter

import numpy as np
import pytest

import listops
from experiments import lab
from experiments.lab.data import triples
from experiments.lab.data.sets import sets_of
from experiments.lab.data.shapes import expression_of
from tests.experiments.tiny import extend, tiny, train


def expressions(s):
    return [expression_of(equation) for equation in sets_of(s).train[s.ops]]


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_a_set_flat_share_matches_tasks_on_their_numbers_of_operations(share):
    sets = (expressions(tiny(ops=ops, flat_share=share)) for ops in ("sum", "all3"))
    alone, mixed = (Counter(text.count("(") for text in texts) for texts in sets)
    assert alone == mixed and (alone[1], alone.total()) == (300 * share, 300)


@pytest.mark.parametrize("no_steps", [False, True])
def test_held_triples_occur_in_no_order_in_any_step_of_training(no_steps):
    s = tiny(ops="sum", held_triples=0.2, train_equations=4_000, no_steps=no_steps)
    loaded, held = sets_of(s), triples.held(s)

    def combined(tree):
        if isinstance(tree, int):
            return set()
        own = "".join(sorted(str(listops.evaluate(each)) for each in tree.operands))
        return {own}.union(*map(combined, tree.operands))

    def in_any(equations):
        return set().union(*(combined(listops.parse(each)) for each in equations))

    every = {"".join(sorted(f"{number:03}")) for number in range(1_000)}
    assert every - in_any(loaded.train["sum"]) == held and len(held) == 44
    assert in_any(loaded.triples["sum"]["flat held"]) == held
    assert all(in_any([each]) & held for each in loaded.triples["sum"]["nested held"])
    assert held.isdisjoint(in_any(loaded.triples["sum"]["nested other"]))


@pytest.mark.parametrize("more", [{}, {"flat_share": 0.5}, {"study_validation": True}])
def test_digit_weights_shape_the_training_equations_alone(more):
    even, weighted = (tiny(**more, digit_weights=x) for x in (None, (9,) + (1,) * 9))
    digits = Counter(filter(str.isdigit, "".join(expressions(weighted))))
    assert 0.35 < digits["0"] / digits.total() < 0.55
    for name in "validation", "history", "test", "study_test":
        assert getattr(sets_of(weighted), name) == getattr(sets_of(even), name)


def test_a_transplant_and_a_number_line_change_only_their_own_weights(tmp_path):
    parent = train(tmp_path / "parent", seed=1)

    def start(name, **more):
        return train(tmp_path / name, ops="sum", steps=1, learning_rate=1e-30, **more).model

    plain, line = start("plain"), start("line", number_line=True)
    child = start("child", init_from=parent, init_only=["blocks.*.attn"])
    for name, tensor in child.parameters.items():
        source = parent.model if "attn" in name else plain
        np.testing.assert_allclose(tensor, source.parameters[name], atol=1e-20)
    np.testing.assert_allclose(line.stack.buffer[0, 80:], plain.stack.buffer[0, 80:], atol=1e-20)
    digits = line.parameters["token_embedding"][:10]
    assert np.abs(np.diff(digits, 2, axis=0)).max() < 1e-6 < np.ptp(digits, axis=0).max()


def test_a_run_opens_scores_and_goes_on_without_its_tables_file(tmp_path):
    (table := tmp_path / "table.txt").write_text("1 1 1\n2 2 2\n0 0 0\n")
    run = train(tmp_path / "run", ops="table", table=table, repeats=True)
    table.unlink()
    assert lab.load(run).score()["accuracy"] == run.record["accuracy"]
    longer = extend(run, tmp_path / "longer", steps=40)
    child = train(tmp_path / "child", ops="table", init_from=run, repeats=True)
    found = {(row["modulus"], row["table_rows"]) for row in lab.table([longer, child])}
    assert found == {(3, "111 222 000")}
