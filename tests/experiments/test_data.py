"""What a run trains on and is scored on, and the memory that this takes."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import listops
from experiments.lab.data import sharing
from experiments.lab.data.batches import Batches
from experiments.lab.data.sets import sets_of
from experiments.lab.training import memory
from tests.experiments.tiny import tiny, train

ALL3 = "max,med,sum"


def rows_at(s, first, end):
    """For each step, the text of each row: its tokens that have a target, and the last target."""
    for batch in Batches([s], [sets_of(s).train]).between(first, end, {0: 0}):
        rows = []
        for tokens, targets in zip(batch.tokens[0], batch.targets[0], strict=True):
            count = (targets >= 0).sum()
            assert (tokens[1:count] == targets[: count - 1]).all()
            rows.append(listops.decode([tokens[0], *targets[:count]]))
        assert batch.counts[0] == sum(len(row) - 1 for row in rows)
        yield rows


def test_rows_are_whole_training_equations_and_all_are_drawn_alike():
    s = tiny(train_equations=50, batch=32)
    equations, counts = np.unique(list(rows_at(s, 0, 400)), return_counts=True)
    assert set(equations) == set(sets_of(s).train[ALL3])
    assert counts == pytest.approx(np.full(50, 256), rel=0.25)


@pytest.mark.parametrize("count", [2, 100])
def test_windows_come_from_anywhere_in_the_joined_text(count):
    s = tiny(batching="windows", context=90, train_equations=count)
    text, rows = "".join(sets_of(s).train[ALL3]) * 10, np.ravel(list(rows_at(s, 0, 5)))
    assert all(len(row) == 91 and row in text for row in rows)
    assert len({row[0] for row in rows}) > 5


def test_a_batch_depends_on_its_step_alone_and_none_is_replayed():
    batches = list(rows_at(tiny(), 0, 230))
    assert list(rows_at(tiny(), 97, 205)) == batches[97:205]
    assert len(set(map(tuple, batches))) == 230


def test_a_curriculum_ramps_the_shares_and_never_mixes_tasks_in_an_equation():
    batches = list(rows_at(tiny(ops="sum", curriculum="10:max,med 20:sum", batch=10), 0, 25))
    sums = [sum("%" in row for row in rows) for rows in batches]
    assert sums == [0] * 10 + [*range(10)] + [10] * 5
    assert not any("%" in row and set(row) & set("+/") for rows in batches for row in rows)


@pytest.mark.parametrize("no_steps", [False, True])
def test_each_set_is_written_alike_and_comes_from_its_own_split(no_steps):
    sets, task = sets_of(tiny(ops="sum-random", table_seed=4, no_steps=no_steps)), "sum-random"
    for name in "train", "test", "validation", "history":
        for equation in getattr(sets, name)[task]:
            tree = listops.parse(equation)
            assert equation == listops.equation(tree, listops.Task(task, 4), not no_steps)
            assert listops.split_of(tree) == name.replace("history", "validation")


def test_the_studys_validation_set_ends_the_training_draws_and_holds_its_test_set():
    sizes = dict(train_equations=900, validation_equations=100, test_equations=30)
    sets = sets_of(tiny(protocol="paper", seed=3, **sizes))
    for task in "med", ALL3:
        drawn = tuple(map(listops.equation, listops.generate(task, 1000, seed=3, split="train")))
        assert sets.study_test[task] == drawn[900:930] and set(sets.test[task]).isdisjoint(drawn)
    assert (sets.train[ALL3], sets.validation[ALL3]) == (drawn[:900], drawn[900:])


def test_long_equations_are_drawn_again_and_counted():
    shape = dict(depth=3, repeats=True, train_equations=2000)
    free, sets = (sets_of(tiny(**shape, context=30, batching=x)) for x in ("windows", "rows"))
    share = np.mean([len(equation) > 30 for equation in free.train[ALL3]])
    assert max(map(len, sets.train[ALL3])) <= 30
    assert sets.facts[ALL3]["too_long_share"] == pytest.approx(share, abs=0.02)


def test_a_users_file_gives_every_row_to_training_or_to_scoring(tmp_path):
    texts = [f"(+{a}{b})" for a in range(10) for b in range(10)]
    (path := tmp_path / "mine.txt").write_text("\n".join(f"max({t[2]}, {t[3]})" for t in texts))
    run = train(tmp_path, data=path)
    trained = [listops.equation(text) for text in texts if listops.split_of(text) == "train"]
    assert list(sets_of(run.settings).train["max"]) == trained
    assert run.record["file_held_out"]["count"] == 100 - len(trained)
    assert sum(run.record["outside_training"].values()) == 20  # all test equations are nested


@pytest.mark.parametrize(
    "row, cause",
    [
        ("3\t(+12)", "label is 3"),
        ("3\t(%12)", "not in the task"),
        ("5\t[MED 5 6 ]", "even count"),
        ("1\t(+" + "1" * 70 + ")", "context"),
    ],
)
def test_a_row_that_cannot_be_trained_on_is_refused_at_its_line(tmp_path, row, cause):
    (path := tmp_path / "mine.tsv").write_text(f"4\t(+34)\n{row}\n")
    with pytest.raises(ValueError, match=f"line 2: .*{cause}"):
        tiny(ops="max,med", data=path)


@pytest.mark.parametrize(
    "own",
    [
        dict(width=128, layers=3, dtype="float64"),  # on NumPy, since what C takes is not traced
        dict(batch=3_000),
        dict(data="rows.txt", context=100_000, heads=2),
        # So many rows and steps that the longest equation comes up.
        dict(depth=4, operands=5, context=1_024, batch=100, steps=4, compiled=False),
        dict(batching="windows", context=2_048, batch=2, compiled=False),
        dict(batching="windows", context=128, batch=64, width=32, layers=2, compiled=False),
    ],
    ids="-".join,
)
def test_the_memory_estimate_is_within_a_factor_of_two_of_the_peak(tmp_path, monkeypatch, own):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.txt").write_text("\n".join(f"(+{digit * 900})" for digit in "0123"))
    tracemalloc.start()
    try:
        s = train("run", **dict(steps=1, test_equations=4, threads=1) | own).settings
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 0.5 < memory.peak_bytes(s, memory.lengths_of(s)) / peak < 2


def test_runs_share_their_data_only_where_each_would_have_drawn_the_same():
    others = dict(width=12, layers=2, heads=2, activation="gelu", tied=True, recurrent=True, seed=4)
    others |= dict(dtype="float64", deviation=1, batch=3, steps=9, learning_rate=1, weight_decay=1)
    others |= dict(past_stop=True, init_digest="a", completion_loss=True)
    assert others.keys() == sharing.NOT_OF_THE_DATA
    s = tiny(protocol="paper")
    alone = replace(sets_of(other := replace(s, **others)))  # a copy, so none is left to share
    assert (
        (first := sets_of(s)) == alone and first.text is not alone.text and sets_of(other) is first
    )
    for change in dict(data_seed=1), dict(ops="max"), dict(context=20, batching="rows"):
        assert sets_of(replace(s, **change)).train != first.train
