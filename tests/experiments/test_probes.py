"""Each probe on planted models whose algorithm is known, and against direct computation."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import listops
import minigpt
from experiments import embeddings, lab, sublayers
from experiments.lab import probes
from experiments.lab.probes import codes, interventions
from experiments.lab.probes.activations import results
from experiments.lab.probes.forcing import Steps
from listops import Task
from listops.digits import digits_of
from listops.tokens import TOKENS
from tests.minigpt.models import rough_model

DIGITS = np.arange(10)
EQUATIONS = [listops.equation(text) for text in listops.held_out("all3", 20)]
CONFIG = minigpt.Config(20, 64, 8, 2, heads=2)


class Planted:
    """`compute` turns the embeddings of three operands, (B, 3, C), into the digits' logits."""

    def __init__(self, digits, compute):
        self.compute, self.tokens = compute, listops.encode(digits_of(len(digits)))
        self.parameters = {"token_embedding": np.zeros((len(TOKENS), digits.shape[1]))}
        self.parameters["token_embedding"][self.tokens] = digits

    def logits(self, tokens, tap):
        x = tap("embedding", self.parameters["token_embedding"][tokens])
        found = np.zeros((*tokens.shape, len(TOKENS)))
        found[:, -1, self.tokens] = self.compute(x[:, 3:6])
        return found


def flat_sets(ops, M):
    task = Task(ops, modulus=M)
    texts = (x for x in listops.generate(task, 1_600, depth=1) if len(x) == 6)
    equations = [listops.equation(text, task) for text in texts]
    return Steps.of(equations[::2], M), Steps.of(equations[1::2], M)


def adder(M, used, decoy):
    """Multiplies each frequency's phases. The decoy is the strongest in the embeddings."""
    phases = np.exp(2j * np.pi * np.outer(np.arange(M), [*used, decoy]) / M) * [*[1] * len(used), 3]

    def compute(x):
        return (x.copy().view(complex).prod(axis=1)[:, :-1] @ phases[:, :-1].conj().T).real

    return Planted(phases.view(float), compute)


@pytest.mark.parametrize("M, used, decoy", [(10, [2, 5], 1), (15, [3, 5], 7), (7, [2], 3)])
def test_a_planted_adders_frequencies_are_found(M, used, decoy):
    model, (validation, test) = adder(M, used, decoy), flat_sets("sum", M)
    assert codes.frequencies(model, validation) == used
    kept, dropped, control = codes.of_frequencies(model, used, validation, test)
    assert kept == 1 and dropped < 2 / M and control < 0.7
    assert np.argmax(codes.power(model, M)) + 1 == decoy
    amplitudes, explained = codes.amplitudes(model, test)
    assert amplitudes == pytest.approx([float(k in used) for k in range(1, M // 2 + 1)], abs=1e-9)
    assert explained == pytest.approx(1) and codes.degree(model, validation) > 2


def test_the_even_frequencies_give_the_sum_mod_5_and_not_its_parity():
    found = codes.remainders(adder(10, [2, 5], 1), flat_sets("sum", 10)[1], codes.waves(10, [2, 4]))
    assert found["5"] == 1 and found["2"] == pytest.approx(0.5, abs=0.1)


def test_a_table_does_no_better_than_its_control_and_guessing_needs_no_frequency():
    random, (validation, test) = np.random.default_rng(0), flat_sets("sum", 10)

    def look_up(x):
        return np.eye(10)[(x + random.normal(0, 0.2, x.shape)).argmax(axis=2).sum(axis=1) % 10]

    chosen = codes.frequencies(table := Planted(np.eye(10), look_up), validation)
    kept, _, control = codes.of_frequencies(table, chosen, validation, test)
    assert len(chosen) >= 4 and kept > 0.9 and kept == pytest.approx(control, abs=0.05)
    assert codes.frequencies(Planted(np.eye(10), lambda x: DIGITS), validation) == []


def test_a_planted_number_line_is_found():
    digits = np.c_[DIGITS, np.random.default_rng(0).normal(size=(10, 5))]
    model = Planted(digits, lambda x: -np.abs(x[:, :, 0].max(axis=1)[:, None] - DIGITS))
    validation, test = flat_sets("max", 10)
    kept, dropped, control = codes.of_degree(model, 1, test)
    assert codes.degree(model, validation) == kept == 1 and dropped < 0.2 and control < 0.3


@pytest.mark.parametrize("M", [2, 9, 10, 36])
def test_keeping_waves_agrees_with_numpys_transform(M):
    x, chosen = np.random.default_rng(0).normal(size=(M, 3)), {1, M // 2}
    mask = np.isin(np.arange(M // 2 + 1), [0, *chosen])[:, None]
    expected = np.fft.irfft(np.fft.rfft(x, axis=0) * mask, M, axis=0)
    np.testing.assert_allclose(codes.waves(M, chosen) @ x, expected, atol=1e-12)


def test_a_committed_model_adds_with_few_frequencies_in_its_first_layer():
    (folder,) = lab.COMMITTED.glob("sum-w48-l2-s8-*")
    found = probes.mechanism(lab.load(folder), None, 100)
    assert found["frequencies"] == [1, 2, 4] and found["kept"] > found["control"] + 0.2
    assert [head["blind"] > 0.9 for head in found["heads"]] == [False, True]


def test_each_step_has_its_writer_its_operands_and_its_result():
    for equation in EQUATIONS:
        assert len(results(equation)) == equation.count(">")
        for writer, operands in results(equation):
            flat = equation[operands.start - 2 : operands.stop + 1]
            assert listops.steps(flat) == [equation[writer + 1]]
    steps = Steps.of(["s(%1(%C4))>(%13)>4=4e", "s(%12)=3e"], 13)
    assert [np.flatnonzero(x).tolist() for x in steps.batches[0].is_operand] == [
        [3, 4],
        [6, 7],
        [13, 14],
    ]
    assert steps.right.tolist() == [3, 3, 4]


@pytest.mark.parametrize("M", [3, 10, 16])
def test_order_and_parity_are_scipys_correlations_with_the_principal_components(M):
    values, digits = np.arange(M), np.random.default_rng(0).normal(size=(M, 2))
    places = np.linalg.svd(digits - digits.mean(axis=0), full_matrices=False)[0].T
    found = probes.digit_measures(digits)
    assert found["order"] == pytest.approx(abs(stats.spearmanr(places[0], values).statistic))
    parities = [abs(stats.pearsonr(each, values % 2).statistic) for each in places]
    assert found["parity"] == pytest.approx(max(parities))


def test_a_line_has_a_band_and_a_shared_direction_fools_only_the_plain_one():
    line = np.outer(DIGITS, [1.0, 2, 0]) + 5
    # Of the 17 near pairs, 3 straddle the centre, where the cosine is -1.
    assert probes.digit_measures(line)["band_centred"] == pytest.approx(11 / 17)
    assert embeddings.band_p(line) < 0.01 and embeddings.band_p(np.ones((10, 4))) == 1
    noise = 5 + np.random.default_rng(0).normal(size=(50, 10, 16))
    assert min(probes.digit_measures(each)["band"] for each in noise) > 0.9
    assert stats.kstest([*map(embeddings.band_p, noise)], "uniform").pvalue > 0.01


def test_an_equations_activations_do_not_depend_on_its_batch():
    model = rough_model(CONFIG)
    for equation, seen in zip(EQUATIONS, probes.activations(model, EQUATIONS), strict=True):
        for name, alone in model.activations([listops.encode(equation[:-1])]).items():
            np.testing.assert_allclose(seen[name], alone[0], atol=1e-10, strict=True)


def test_a_sublayer_made_three_times_as_strong_is_found_so():
    plain, strong = rough_model(CONFIG), rough_model(CONFIG)
    for name in "weight", "bias":
        strong.parameters[f"blocks.1.ffn.down.{name}"] *= 3
    a, b = (probes.log_ratios(model, EQUATIONS)[1] for model in (strong, plain))
    np.testing.assert_array_equal(a[0], b[0])
    found = sublayers.compare(a[1:], b[1:], EQUATIONS)
    for key in "difference", "low", "high", "wasserstein":
        assert found[key] == pytest.approx(np.log(3))
    assert found["cohens_d"] == pytest.approx(np.log(3) / a[1].std(ddof=1))


def test_noise_that_an_equations_tokens_share_widens_the_interval():
    means = np.random.default_rng(0).normal(size=60)
    noise = np.repeat(means, 20)[None]
    found = sublayers.compare(noise, 0 * noise, ["s" * 21] * 60)
    assert found["high"] - found["low"] == pytest.approx(2 * 1.96 * stats.sem(means), rel=0.1)


def test_the_share_on_the_operands_is_the_even_one_where_attention_is_blank():
    model = rough_model(CONFIG)
    model.parameters["blocks.0.attn.qkv.weight"] = 0
    shares, even = probes.operand_share(model, EQUATIONS)
    assert shares[0] == pytest.approx([even, even]) and shares[1] != pytest.approx([even, even])
    assert Steps.of(EQUATIONS, 10).on_operands(model) == pytest.approx(shares.mean(axis=1))


@pytest.mark.parametrize("variant", [{}, {"tied": True}, {"recurrent": True}])
@pytest.mark.parametrize("name", ["blocks.0.attn", "blocks.1.ffn"])
def test_a_constant_sublayer_equals_a_tap_that_gives_that_output(variant, name):
    model = rough_model(minigpt.Config(20, 64, 8, 2, **variant))
    tokens, output = [listops.encode(EQUATIONS[0])], np.arange(8.0)
    tapped = model.logits(tokens, lambda at, x: 0 * x + output if at == name else x)
    constant = interventions.with_constant(model, name, output)
    np.testing.assert_allclose(constant.logits(tokens), tapped)


def test_patching_finds_the_one_path_that_a_planted_model_has():
    """Only layer 1's attention moves anything between tokens, and no feed-forward layer acts."""
    model = rough_model(CONFIG)
    for name in "0.attn.proj", "0.ffn.down", "1.ffn.down":
        model.parameters[f"blocks.{name}.weight"] = 0
    run = SimpleNamespace(model=model, task=Task("sum"), settings=lab.Settings())
    path = {"embedding": 6, "blocks.0.output": 6, "blocks.1.attn": 13, "blocks.1.output": 13}
    for name, shares in probes.patched(run, listops.equation("(%1(%23))"))["patched"].items():
        np.testing.assert_allclose(shares, np.arange(14) == path.get(name), atol=1e-9, err_msg=name)
