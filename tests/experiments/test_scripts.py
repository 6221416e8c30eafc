import pytest

from experiments.lab import records
from experiments.lab.sweeps import flags, runs
from tests.commands import assert_refused, output_of, python, script
from tests.experiments.tiny import tiny


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    runs.run(tiny(ops="max"), folder)
    return ["experiments/ask.py", "--run", folder]


def test_ask_shows_the_right_steps_beside_the_models(ask):
    right, model, mark = output_of(*ask, "max(3, min(7, 4))").splitlines()
    assert right == "right  s(+3(-74))>(+34)>4=4e"
    assert model.startswith("model  s(+3(-74))>")
    assert "first wrong character" in mark


def test_ask_counts_every_row_of_a_file(ask, tmp_path):
    rows = [
        "2\t(+12)",
        "9\t(+12)",
        "2\t(*12)",
        "1\t(+" + "1" * 70 + ")",
        "1\t(+" + "(+11)" * 9 + ")",
    ]
    (path := tmp_path / "rows.tsv").write_text("\n".join(rows))
    output = output_of(*ask, "--file", path)
    assert "5 rows: 3 scored, 2 do not fit" in output
    assert "1: the model has no token for prod" in output
    assert "first is on line 2" in output
    assert "1 are longer than the context" in output


def test_ask_scores_the_runs_own_test_set_as_the_record_does(ask):
    record = records.read_record(ask[-1])
    scores = " ".join(f"{record[key]:.3f}" for key in ("accuracy", "exact", "baseline"))
    assert f"any {scores} 20" in " ".join(output_of(*ask, "--ops", "max", "--count", 20).split())


def test_ask_makes_a_smaller_set_where_expressions_are_few(ask):
    assert "100 rows: 100 scored" in output_of(*ask, "--ops", "sum", "--depth", 1)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("(*12)", "no token for prod"),
        ("(+12) --depth 3", "go with --ops"),
        ("--ops max --depth 0", "depth"),
    ],
)
def test_ask_refuses_with_one_line(ask, arguments, cause):
    assert_refused(python(*ask, *arguments.split()), cause)


def test_the_walkthrough_names_each_tensor_and_finds_no_error():
    output = output_of("-m", "experiments.walkthrough")
    assert all(name in output for name in ("blocks.1.attn.weights", "blocks.0.ffn.up.bias"))
    assert "Every gradient is within" in output


def test_the_demo_carries_on_in_a_folder_that_the_first_release_began(tmp_path):
    released = {"width": 24, "heads": 4, "train_equations": 1_000, "evaluate_every": 8}
    released |= {"validation_equations": 20, "test_equations": 20}
    begun = runs.run(flags.resolve(**released, ops="sum", steps=16), tmp_path / "sum")
    done = script("demo", "--quick", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert records.read_record(tmp_path / "sum") == begun
    assert records.read_record(tmp_path / "all3")["steps"] == 32
    assert (
        records.read_record(tmp_path / "transfer")["settings"]["curriculum"] == "4:max,med 10:sum"
    )


def test_the_demo_runs_end_to_end(tmp_path):
    output = output_of("experiments/demo.py", "--quick", "--out", tmp_path)
    for name in "all3", "sum", "transfer":
        assert f"{records.read_record(tmp_path / name)['accuracy']:.3f}" in output
    assert "--protocol repeats" in output
    assert (tmp_path / "learning.png").read_bytes().startswith(b"\x89PNG")
