import numpy as np
import pytest

import listops
from experiments.lab.training import data
from experiments.lab.training.batches import Batches
from tests.experiments.tiny import tiny


def rows_at(settings, first, end):
    """For each step, the text of each row: its tokens that have a target, and the last target."""
    for batch in Batches([settings], [data.load(settings)]).between(first, end, {0: 0}):
        rows = []
        for tokens, targets in zip(batch.tokens[0], batch.targets[0], strict=True):
            count = (targets >= 0).sum()
            np.testing.assert_array_equal(tokens[1:count], targets[: count - 1])
            rows.append(listops.decode([tokens[0], *targets[:count]]))
        assert batch.counts[0] == sum(len(row) - 1 for row in rows)
        yield rows


def test_rows_are_whole_training_equations_and_all_are_drawn_alike():
    settings = tiny(train_equations=50, batch=32)
    rows = [row for rows in rows_at(settings, 0, 400) for row in rows]
    equations, counts = np.unique(rows, return_counts=True)
    assert set(equations) == set(data.load(settings).train["max,med,sum"])
    assert counts == pytest.approx(np.full(50, 256), rel=0.25)


@pytest.mark.parametrize("count", [2, 100])
def test_windows_come_from_the_joined_text(count):
    settings = tiny(batching="windows", context=90, train_equations=count)
    text = "".join(data.load(settings).train["max,med,sum"]) * 10
    rows = [row for rows in rows_at(settings, 0, 5) for row in rows]
    assert all(len(row) == 91 and row in text for row in rows)
    assert len({row[0] for row in rows}) > 5


def test_a_batch_depends_on_its_step_alone_and_none_is_replayed():
    batches = list(rows_at(tiny(), 0, 230))
    assert list(rows_at(tiny(), 97, 205)) == batches[97:205]
    assert len(set(map(tuple, batches))) == 230


def test_a_curriculum_ramps_the_shares_and_never_mixes_tasks_in_an_equation():
    settings = tiny(ops="sum", curriculum="10:max,med 20:sum", batch=10)
    batches = list(rows_at(settings, 0, 25))
    assert [sum("%" in row for row in rows) for rows in batches] == [0] * 10 + [*range(10)] + [
        10
    ] * 5
    assert not any("%" in row and set(row) & set("+/") for rows in batches for row in rows)


@pytest.mark.parametrize("no_steps", [False, True])
def test_held_out_equations_are_written_like_training_ones_and_are_never_among_them(no_steps):
    settings = tiny(ops="sum-random", table_seed=4, no_steps=no_steps, train_equations=5000)
    loaded = data.load(settings)
    (train,), (test,), (watched,) = (
        loaded.train.values(),
        loaded.test.values(),
        loaded.watched.values(),
    )
    for split, equations in (
        ("train", train),
        ("test", test),
        ("validation", loaded.validation + watched),
    ):
        for equation in equations:
            tree = listops.parse(equation)
            assert equation == listops.equation(tree, listops.Task("sum-random", 4), not no_steps)
            assert listops.split_of(tree) == split


def test_long_equations_are_drawn_again_and_counted():
    shape = {"depth": 3, "repeats": True, "train_equations": 2000}
    free = data.load(tiny(**shape, batching="windows")).train["max,med,sum"]
    loaded = data.load(tiny(**shape, context=30))
    assert max(map(len, loaded.train["max,med,sum"])) <= 30
    expected = np.mean([len(equation) > 30 for equation in free])
    assert loaded.facts["max,med,sum"]["too_long_share"] == pytest.approx(expected, abs=0.02)


def test_a_users_file_gives_every_row_to_training_or_to_scoring(tmp_path):
    texts = [f"(+{a}{b})" for a in range(10) for b in range(10)]
    (path := tmp_path / "mine.txt").write_text("\n".join(f"max({t[2]}, {t[3]})" for t in texts))
    loaded = data.load(tiny(ops="max", data=str(path)))
    trained = [listops.equation(text) for text in texts if listops.split_of(text) == "train"]
    assert list(loaded.train["max"]) == trained
    assert sorted(loaded.train["max"] + loaded.file_held_out) == sorted(
        map(listops.equation, texts)
    )


@pytest.mark.parametrize(
    "row, cause",
    [
        ("3\t(+12)", "label is 3"),
        ("3\t(%12)", "not in the task"),
        ("1\t(+" + "1" * 70 + ")", "context"),
    ],
)
def test_a_row_that_cannot_be_trained_on_is_refused_at_its_line(tmp_path, row, cause):
    (path := tmp_path / "mine.tsv").write_text(f"4\t(+34)\n{row}\n")
    with pytest.raises(ValueError, match=f"line 2: .*{cause}"):
        tiny(ops="max", data=str(path))
