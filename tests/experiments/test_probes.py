"""Each probe on a planted case with a known answer, and on noise."""

import json

import numpy as np
import pytest
from scipy import stats

import listops
from experiments.lab.probes import attention, embeddings, interventions
from experiments.lab.probes.sublayers import Sample, activations, compare, log_ratios, norms
from experiments.lab.sweeps import runs
from experiments.lab.training import data
from experiments.lab.training.digits import digit_measures
from minigpt import GPT, Config
from tests.commands import assert_refused, output_of, script
from tests.experiments.tiny import tiny
from tests.minigpt.models import rough_model

DIGITS = np.arange(10)
EQUATIONS = data.held_out(listops.Task("all3"), 20, "test", 2, 3, True)
CONFIG = Config(20, 64, 8, 2, heads=2)


def test_a_planted_number_line_has_order_and_a_planted_split_parity():
    line = np.outer(DIGITS, [1.0, 2, 0, 0]) + 5
    found = embeddings.measures(line)
    # Of the 17 near pairs, 3 straddle the centre, where the cosine is -1.
    assert (found["order"], found["band_centred"]) == pytest.approx((1, 11 / 17))
    assert found["band_p"] < 0.01
    assert found["parity"] == pytest.approx(abs(stats.pearsonr(DIGITS, DIGITS % 2).statistic))
    assert digit_measures(line + np.outer(DIGITS % 2, [0, 0, 1, 0]))["parity"] > 0.98


def test_a_shared_direction_fools_the_band_but_not_its_p_value():
    random = np.random.default_rng(0)
    found = [embeddings.measures(5 + random.normal(size=(10, 16))) for _ in range(100)]
    assert min(each["band"] for each in found) > 0.9
    assert stats.kstest([each["band_p"] for each in found], "uniform").pvalue > 0.01
    assert np.mean([each["order"] for each in found]) < 0.4


def test_the_bands_control_is_its_mean_over_relabellings():
    random = np.random.default_rng(0)
    digits = np.outer(DIGITS, [1.0, 2, 0]) + random.normal(size=(10, 3))
    control = np.mean(
        [digit_measures(random.permutation(digits))["band_centred"] for _ in range(2000)]
    )
    expected = digit_measures(digits)["band_centred"] - control
    assert embeddings.band_over_control(digits) == pytest.approx(expected, abs=0.015)


def test_order_is_spearmans_rho_of_the_first_component():
    digits = np.random.default_rng(1).normal(size=(10, 6))
    first = digits @ np.linalg.eigh(np.cov(digits.T)).eigenvectors[:, -1]
    assert digit_measures(digits)["order"] == pytest.approx(
        abs(stats.spearmanr(first, DIGITS).statistic)
    )


@pytest.mark.parametrize("digits", [np.ones((10, 4)), np.zeros((10, 1))])
def test_digits_that_are_all_alike_show_no_structure(digits):
    found = embeddings.measures(digits)
    assert (found["order"], found["parity"], found["band_centred"], found["band_p"]) == (0, 0, 0, 1)


def test_an_equations_activations_do_not_depend_on_its_batch():
    model = rough_model(CONFIG)
    assert len(set(map(len, EQUATIONS))) > 1
    for equation, seen in zip(EQUATIONS, activations(model, EQUATIONS), strict=True):
        for name, alone in model.activations([listops.encode(equation[:-1])]).items():
            np.testing.assert_allclose(seen[name], alone[0], atol=1e-10, strict=True)


def test_a_sublayer_made_three_times_as_strong_is_found_so():
    plain, strong = rough_model(CONFIG), rough_model(CONFIG)
    for name in "weight", "bias":
        strong.parameters[f"blocks.1.ffn.down.{name}"] *= 3
    first, second = (
        log_ratios([norms(seen, 1) for seen in activations(model, EQUATIONS)])
        for model in (strong, plain)
    )
    found = compare(first["ffn"], second["ffn"])
    for key in "difference", "low", "high", "wasserstein":
        assert found[key] == pytest.approx(np.log(3))
    assert found["cohens_d"] == pytest.approx(np.log(3) / first["ffn"].values.std(ddof=1))
    assert set(compare(first["attn"], second["attn"]).values()) == {0}


def test_the_interval_covers_noise_that_is_shared_within_equations():
    random, owners = np.random.default_rng(0), np.repeat(np.arange(60), 20)

    def noise():
        return Sample(random.normal(size=60)[owners] + random.normal(0, 0.2, len(owners)), owners)

    found = [compare(noise(), noise(), resamples=300) for _ in range(100)]
    # Resampling tokens would cover about a third.
    assert np.mean([each["low"] < 0 < each["high"] for each in found]) >= 0.88


def test_results_point_at_the_operands_and_at_the_token_before_their_value():
    for equation in EQUATIONS:
        found = attention.results(equation)
        assert len(found) == equation.count(">")
        for writer, operands in found:
            flat = equation[operands.start - 2 : operands.stop + 1]
            assert listops.steps(flat) == [equation[writer + 1]]
    assert attention.results("s(%12(%34))>(%127)>0=0e") == [
        (15, range(7, 9)),
        (18, range(14, 17)),
    ]


def test_the_share_is_1_for_planted_attention_and_the_even_share_for_none():
    def planted(equation):
        p = np.zeros((len(equation), 1, len(equation)))
        for writer, operands in attention.results(equation):
            p[writer, 0, operands] = 1 / len(operands)
        return p

    assert attention.operand_share(map(planted, EQUATIONS), EQUATIONS)[0] == pytest.approx([1])
    blank = rough_model(CONFIG)
    blank.parameters["blocks.0.attn.qkv.weight"] = 0
    weights = (seen["blocks.0.attn.weights"] for seen in activations(blank, EQUATIONS))
    shares, even = attention.operand_share(weights, EQUATIONS)
    assert shares == pytest.approx([even, even])


def test_a_constant_sublayer_equals_a_tap_that_gives_its_mean():
    model, tokens = rough_model(CONFIG), [listops.encode(EQUATIONS[0][:-1])]
    for name, mean in interventions.mean_outputs(model, EQUATIONS[:1]).items():
        np.testing.assert_allclose(mean, model.activations(tokens)[name][0].mean(axis=0))
        tapped = model.logits(
            tokens, lambda at, x, name=name, mean=mean: 0 * x + mean if at == name else x
        )
        np.testing.assert_allclose(
            interventions.with_constant(model, name, mean).logits(tokens), tapped
        )


def test_patching_finds_the_one_path_that_a_planted_model_has():
    """Only layer 1's attention moves anything between tokens, and no feed-forward layer acts."""
    model = rough_model(CONFIG)
    for name in "0.attn.proj", "0.ffn.down", "1.ffn.down":
        model.parameters[f"blocks.{name}.weight"] = 0
    texts = interventions.pairs("(%1(%23))", listops.Task("sum"), 20, with_steps=True)
    assert {tuple(i for i in range(len(a)) if a[i] != b[i]) for a, b in texts} == {(6, 14)}
    moved, _ = interventions.patching(model, texts)
    path = {"embedding": 6, "blocks.0.output": 6, "blocks.1.attn": 13, "blocks.1.output": 13}
    for name, shares in moved.items():
        np.testing.assert_allclose(shares, np.arange(14) == path.get(name), atol=1e-9, err_msg=name)


def test_patching_an_untrained_model_shows_that_there_is_nothing_to_trace():
    texts = interventions.pairs("(%1(%23))", listops.Task("sum"), 20, with_steps=True)
    assert abs(interventions.patching(GPT(CONFIG), texts)[1]) < 0.05


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folders = [tmp_path_factory.mktemp(name) for name in ("all3", "sum")]
    for folder, ops in zip(folders, ("all3", "sum"), strict=True):
        runs.run(tiny(ops=ops), folder)
    return folders


@pytest.mark.parametrize(
    "command, entries, key",
    [
        ("embeddings --run {0} {1}", 2, "band_p"),
        ("sublayers --run {0} --against {1} --count 20", 2, "cohens_d"),
        ("attention --run {0} {1} --count 20", 2, "share"),
        ("inside --run {0} --count 20", 1, "patched"),
    ],
)
def test_a_probe_script_writes_its_findings_and_figures(stored, tmp_path, command, entries, key):
    name, *flags = command.format(*stored).split()
    output_of(f"experiments/{name}.py", *flags, "--out", tmp_path)
    found = json.loads((tmp_path / f"{name}.json").read_text())
    assert [(key in entry, entry["format"]) for entry in found] == [(True, 1)] * entries
    assert list(tmp_path.glob(f"{name}*.png"))


@pytest.mark.parametrize(
    "command, cause",
    [
        ("embeddings --run {0} nowhere", "nowhere"),
        ("attention --run {0} --layer 1", "--layer"),
        ("attention --run {0} --token 99", "--token"),
        ("inside --run {0} --ops prod", "no token for prod"),
    ],
)
def test_a_probe_script_refuses_with_one_line(stored, tmp_path, command, cause):
    name, *flags = command.format(*stored).split()
    assert_refused(script(name, *flags, "--out", tmp_path), cause)
    assert not list(tmp_path.iterdir())
