"""Training and probing at other moduli, on a user's table, and with digit weights."""

import json
import re
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import listops
from experiments import lab
from experiments.lab.sweeps import flags
from experiments.lab.training import data
from experiments.lab.training.digits import digit_measures
from tests.commands import assert_refused, output_of, script
from tests.experiments.tiny import TINY, TINY_FLAGS, tiny

LEFT_PLUS_ONE = "1 1 1\n2 2 2\n0 0 0\n"  # a·b = a + 1, which does not commute


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "table.txt").write_text(LEFT_PLUS_ONE)
    return path


def test_what_changes_nothing_leaves_the_identity(table):
    assert tiny(modulus=10, digit_weights=(2,) * 10).identity == tiny().identity
    assert (
        flags.with_sources(ops="max", table=table).identity
        == flags.resolve(ops="max", modulus=3).identity
    )
    (other := table.with_name("other.csv")).write_text(LEFT_PLUS_ONE.replace(" ", ","))
    assert tiny(ops="table", table=table).identity == tiny(ops="table", table=other).identity
    other.write_text(LEFT_PLUS_ONE.replace("0 0 0", "0 0 1"))
    assert tiny(ops="table", table=table).identity != tiny(ops="table", table=other).identity


def test_a_model_learns_the_digits_from_ten_on(tmp_path):
    shape = {"width": 24, "steps": 500, "depth": 1, "train_equations": 2_000}
    run = lab.train(ops="max", modulus=14, out=tmp_path, **TINY | shape | {"batch": 32})
    assert run.record["accuracy"] > 0.9
    assert run.ask("max(3, 12)") == run.ask("(+3C)") == "s(+3C)>C=Ce"
    rows = run.model.parameters["token_embedding"][listops.encode("0123456789ABCD")]
    np.testing.assert_allclose(run.record["digit_embeddings"], rows, rtol=1e-6)


@pytest.mark.parametrize("M", [2, 13])
def test_every_probe_reads_it(tmp_path, M, empty_figures):
    run, out = tmp_path / "run", ("--out", tmp_path)
    more = {"repeats": True, "number_line": True, "held_triples": 0.25}
    more |= {"test_equations": 8, "validation_equations": 8}
    lab.train(ops="all3", modulus=M, out=run, **TINY | more)
    for name in "attention", "inside", "mechanism":
        output_of(name, "--run", run, *out, "--count", 4, run=script)
    output_of("sublayers", "--run", run, "--against", run, *out, "--count", 4, run=script)
    output_of("measure", "--results", tmp_path, run=script)
    assert "scored" in output_of("ask", "--run", run, "--ops", "sum", run=script)
    assert_refused(script("ask", "--run", run, "(+1D)"), f"outside modulus {M}")
    for _ in "from the model", "from the record":
        output_of("embeddings", "--run", run, *out, run=script)
        (found,) = json.loads((tmp_path / "embeddings.json").read_bytes())
        assert found["order"] == pytest.approx(
            lab.load(run).record["history"][-1]["digits"]["order"]
        )
        (run / "model.npz").unlink(missing_ok=True)


@pytest.mark.parametrize("M", [3, 7, 16])
def test_the_digits_measures_agree_with_scipy(M):
    values = np.arange(M)
    digits = np.outer(values, [1.0, 2]) + np.random.default_rng(0).normal(size=(M, 2))
    places = np.linalg.svd(digits - digits.mean(axis=0), full_matrices=False)[0].T
    found = digit_measures(digits)
    assert found["order"] == pytest.approx(abs(stats.spearmanr(places[0], values).statistic))
    parities = [abs(stats.pearsonr(each, values % 2).statistic) for each in places]
    assert found["parity"] == pytest.approx(max(parities))


def test_a_run_opens_scores_and_goes_on_without_its_tables_file(tmp_path, table):
    run = lab.train(ops="table", table=table, repeats=True, out=tmp_path / "run", **TINY)
    table.write_text("0 0 0\n" * 3)
    with pytest.raises(ValueError, match="does not hold the table"):
        lab.train(extend=run, table=table, steps=40, out=tmp_path / "longer")
    table.unlink()
    assert lab.load(run).score()["accuracy"] == run.record["accuracy"]
    assert "right  s(#0(#12))>(#02)>1=1e" in output_of(
        "ask", "--run", run.folder, "(#0(#12))", run=script
    )
    longer = lab.train(extend=run, steps=40, out=tmp_path / "longer")
    child = lab.train(ops="table", init_from=run, repeats=True, out=tmp_path / "child", **TINY)
    assert {(r["modulus"], r["table_rows"]) for r in lab.table([longer, child])} == {
        (3, "111 222 000")
    }


@pytest.mark.parametrize("more", [{}, {"flat_share": 0.5}, {"study_validation": True}])
def test_digit_weights_shape_the_training_equations_alone(more):
    even, weighted = (data.load(tiny(**more, digit_weights=x)) for x in (None, (9,) + (1,) * 9))
    (equations,) = weighted.train.values()
    digits = Counter(filter(str.isdigit, "".join(map(data.expression_of, equations))))
    assert 0.35 < digits["0"] / digits.total() < 0.55
    for name in "validation", "watched", "test", "study_test":
        assert getattr(weighted, name) == getattr(even, name)


def test_a_sweep_varies_them_and_names_its_curves(tmp_path, table, no_workers, empty_figures):
    def names(*more):
        said = output_of("sweep", "--quick", "--seeds", 1, "--out", tmp_path, *more, run=script)
        return set(re.findall(r"^(\w+(?:, \S+=.*?)?)  +(?:above|below|\d)", said, re.MULTILINE))

    assert names("--tasks", "max", "--vary", "modulus=10,11") == {
        "max, modulus=10",
        "max, modulus=11",
    }
    weights = "--tasks", "max", "--modulus", 3, "--vary", "digit_weights=1,1,1;4,1,0.5"
    assert names(*weights) == {"max, digit_weights=equal", "max, digit_weights=4 1 0.5"}
    assert names("--tasks", "max", "table", "--table", table) == {"max", "table"}
    sizes = TINY | {"ops": "max", "modulus": 3, "seeds": 1, "out": tmp_path, "repeats": True}
    assert len(lab.sweep(digit_weights=[4, 1, 1], **sizes)) == 1
    assert len(lab.sweep(digit_weights=[[4, 1, 1], None], **sizes)) == 2


@pytest.mark.parametrize(
    "words, cause",
    [
        ("--ops sum --modulus 1", "--modulus must be at least 2"),
        ("--ops sum --modulus 37", "--modulus must be at most 36"),
        ("--ops table", "needs its table"),
        ("--ops sum --table FILE", "not in the task sum"),
        ("--ops table --table FILE --modulus 10", "has 3 rows, but the modulus is 10"),
        ("--ops sum --digit-weights 1,2", "needs 10 digit weights"),
        ("--ops sum --digit-weights 1,x", "are numbers"),
        ("--ops sum --modulus 2 --digit-weights -1,2", "of 0 is -1"),
        (
            "--ops sum --modulus 2 --test-equations 5 --train-equations 45000",
            "sum mod 2 has only 2,940",
        ),
        ("--ops sum --modulus 2 --repeats --test-equations 500", "lower --test-equations"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(tmp_path, table, words, cause):
    words = [table if word == "FILE" else word for word in words.split()]
    assert_refused(script("train", *TINY_FLAGS, *words, "--out", tmp_path / "out"), cause)
    assert not (tmp_path / "out").exists()
