"""Each rule gives each verdict, on records with the answer planted."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import kc
from experiments.lab import verdicts
from experiments.lab.claims import CLAIMS, decide, models
from experiments.lab.claims.learning import FIXED
from experiments.lab.claims.sizes import ALL3, RANDOM, THREE
from experiments.lab.verdicts import CONTRADICTED, SUPPORTED, UNDECIDED, Estimate
from kc.measure import TASKS
from tests.experiments import planted
from tests.experiments.planted import curve, run, wobble

BOTH = [{}, {"protocol": "repeats"}]
BY_ID = {claim.id: claim for claim in CLAIMS}


def curves(midpoints, seeds=3, **more):
    return [each for task, n in midpoints.items() for each in curve(task, n, seeds, **more)]


def on_a_law(tasks, style, exponent):
    return {task: 1_000 * (kc.complexity(task, style) / 128) ** (1 / exponent) for task in tasks}


# Each world makes its claim true or false, with so many seeds.
def c1(true, seeds):
    return curves({"max": 3e3, "med": 6e3}, seeds, slope=4, loss_slope=1 if true else 12)


def c2(true, seeds):
    midpoints = dict(zip(THREE, (2e3, 6e3, 3e4) if true else (6e3, 2e3, 3e4), strict=True))
    return [each for kind in BOTH for each in curves(midpoints, seeds, **kind)]


def c3(true, seeds):
    return curves(on_a_law(THREE, "symbolic", 0.34 if true else 0.6), seeds)


def c4(true, seeds):
    """False only on sums alone, and only with repeats."""
    found = []
    for kind in BOTH:
        for task in TASKS:
            late = not true and kind and task == "max,sum"
            on_sums = 1.5e5 if late else None
            found += curve(task, 3e4 if task == "sum" else 4e3, seeds, on_sums=on_sums, **kind)
    return found


def c5(true, seeds):
    digits = {"max": (0.9, 0.2), ALL3: (0.9, 0.9 if true else 0.1), "sum": (0.3, 0.4)}
    return [
        run(
            task,
            48,
            seed,
            0.95,
            digits={"order": order, "parity": parity * (1 + wobble(seed) / 50)},
        )
        for task, (order, parity) in digits.items()
        for seed in range(seeds)
    ]


def c6(true, seeds):
    midpoints = {task: 1e5 if task == "sum" else 2e3 * 1.2**at for at, task in enumerate(TASKS)}
    return [
        each
        for task, n in midpoints.items()
        for each in curve(task, n, seeds, digits={"band_centred": (-1 if true else 1) * n / 1e5})
    ]


def c7(true, seeds):
    return curves(on_a_law(TASKS, "revised" if true else "symbolic", 0.34), seeds)


def c8(true, seeds, sum_step=None, alone=11_000):
    found = []
    for kind in BOTH:
        for seed in range(seeds):
            steps = 500, 1_500, sum_step or (3_000 if true else 8_000)
            learns = {task: at + 100 * wobble(seed) for task, at in zip(THREE, steps, strict=True)}
            found.append(run(ALL3, 128, seed, 1.0, learns=learns, **kind))
            found.append(run("sum", 128, seed, 1.0, learns={"sum": alone}, **kind))
    return found


def c9(true, seeds):
    return [
        run("sum", width, seed, accuracy + wobble(seed) / 200, curriculum=curriculum, **kind)
        for kind in BOTH
        for width in (24, 48)
        for seed in range(seeds)
        for curriculum, accuracy in ((FIXED, 0.97), (None, 0.1 if true or not kind else 0.9))
    ]


def c10(true, seeds):
    on, digits = {"max": 0.2, "med": 0.1}, {"order": 0.95 if true else 0.3}
    found = [
        run("sum", width, seed, 0.97, on=on, digits=digits, curriculum=FIXED)
        for seed in range(seeds)
        for width in (24, 48)
    ]
    # One that never learned sum does not count.
    return [*found, run("sum", 24, 4, 0.1, on={"max": 1.0, "med": 1.0}, curriculum=FIXED)]


def c11(true, seeds):
    return [run(task, 48, seed, 0.95) for task in (ALL3, "sum") for seed in range(seeds)]


def c12(true, seeds):
    tasks = (*THREE, ALL3)
    giants = [run(ALL3, 1024, seed, 0.8, no_steps=True) for seed in range(seeds)]
    without = curves(dict.fromkeys(tasks, 4e4 if true else 4e3), seeds, no_steps=True)
    return curves(dict.fromkeys(tasks, 3e3), seeds) + without + giants


def c13(true, seeds):
    return curves({ALL3: 1e4, "sum": 1e4} | dict.fromkeys(RANDOM, 4e4 if true else 2e3), seeds)


def c14(true, seeds):
    return [
        each
        for operands, depth in ((3, 2), (4, 2), (3, 3), (5, 2))
        for each in curve(
            ALL3,
            1e4 * (2 if true else 0.5) ** (operands + depth - 6),
            seeds,
            embeddings=False,
            operands=operands,
            depth=depth,
            context=256,
        )
    ]


def finding(name, runs):
    return decide(BY_ID[name], planted.results(runs))


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.id)
@pytest.mark.parametrize(
    ("true", "seeds", "verdict"),
    [(True, 3, SUPPORTED), (False, 3, CONTRADICTED), (True, 2, UNDECIDED), (True, 0, UNDECIDED)],
)
def test_each_rule_gives_each_verdict(claim, true, seeds, verdict, tmp_path, monkeypatch):
    runs, folders, probed = globals()[claim.id.lower()](true, seeds), {}, {}
    for s, _ in runs if claim.id == "C11" else ():
        folder = folders[s.identity] = tmp_path / s.identity
        folder.mkdir()
        (folder / "model.npz").touch()
        lean = (s.ops == ALL3) * (1 if true else -1) * (1 + wobble(s.seed) / 50)
        ratios = {"attn": np.array([lean]), "ffn": np.array([-lean])}
        probed[folder] = models.Probed(
            {name: SimpleNamespace(values=x) for name, x in ratios.items()}, 0.5 - abs(lean) / 4
        )
    monkeypatch.setattr(models, "probe", probed.get)

    found = decide(claim, planted.results(runs, folders))
    assert found.verdict == verdict
    assert bool(found.needs) == (verdict == UNDECIDED)
    assert all(found.needs)


def test_two_kinds_of_data_that_disagree_are_both_shown():
    found = finding("C9", c9(False, 3))
    assert [trial.verdict for trial in found.trials] == [SUPPORTED, CONTRADICTED]
    assert "distinct equations" in found.evidence and "with repeats" in found.evidence


def test_one_kind_of_data_cannot_support_a_claim_that_is_judged_twice():
    found = finding("C2", curves({"max": 2e3, "med": 6e3, "sum": 3e4}))
    assert (found.verdict, found.trials[0].verdict) == (UNDECIDED, SUPPORTED)
    assert "3 seeds of med --protocol repeats at three or more widths" in found.needs


def test_the_second_kind_of_data_does_not_count_for_a_claim_that_is_judged_once():
    with_repeats = curves(on_a_law(THREE, "symbolic", 0.6), protocol="repeats")
    assert finding("C3", c3(True, 3) + with_repeats).verdict == SUPPORTED
    assert finding("C3", with_repeats).verdict == CONTRADICTED


def test_a_censored_sum_can_contradict_the_exponent_but_support_nothing():
    parts = finding("C3", curves({"max": 1e3, "med": 1.3e3, "sum": 1e9})).trials[0].parts
    assert [part.verdict for part in parts] == [UNDECIDED, CONTRADICTED]
    assert str(parts[1].estimate).startswith("at most 0.2")
    assert finding("C3", curves({"max": 3e4, "med": 4e4, "sum": 1e9})).verdict == UNDECIDED


def test_transitions_that_fall_with_complexity_contradict_the_law():
    midpoints = {task: 1e8 / n for task, n in on_a_law(THREE, "symbolic", 0.34).items()}
    assert finding("C3", curves(midpoints)).trials[0].parts[0].verdict == CONTRADICTED


def test_two_transitions_censored_on_one_side_decide_nothing():
    found = finding("C13", curves({ALL3: 1e4, "sum": 1e9} | dict.fromkeys(RANDOM, 1e9)))
    assert [part.verdict for part in found.trials[0].parts] == [SUPPORTED] * 2 + [UNDECIDED] * 2
    assert any(need.startswith("sum at over 4") for need in found.needs)


def test_a_run_that_ends_first_counts_only_against_the_verdict():
    def parts(**world):
        return [part.verdict for part in finding("C8", c8(True, 3, **world)).trials[0].parts]

    assert parts(alone=math.inf) == [SUPPORTED] * 4
    # All3 never gets to sums: that is after med and too late, but may still be before sum alone.
    assert parts(sum_step=math.inf, alone=math.inf) == [
        SUPPORTED,
        SUPPORTED,
        CONTRADICTED,
        UNDECIDED,
    ]
    assert parts(sum_step=8_000, alone=math.inf)[3] == UNDECIDED


def test_models_that_have_not_learned_are_not_probed():
    unlearned = [(s, r | {"accuracy": 0.89}) if s.seed == 0 else (s, r) for s, r in c5(True, 3)]
    assert finding("C5", unlearned).verdict == UNDECIDED


samples = st.lists(st.integers(0, 100), min_size=3, max_size=7, unique=True)


@given(samples, samples)
def test_intervals_are_those_of_scipys_t_tests(a, b):
    first, apart = dict(enumerate(a)), dict(enumerate(b, 100))
    welch = verdicts.difference(first, apart, "")
    expected = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert (welch.low, welch.high) == pytest.approx(expected)

    paired = verdicts.difference(first, dict(enumerate(a[::-1])), "")
    assert (paired.low, paired.high) == pytest.approx(
        stats.ttest_rel(a, a[::-1]).confidence_interval()
    )


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(1, 2, SUPPORTED), (0, 2, UNDECIDED), (1, 3, UNDECIDED), (-1, 0, UNDECIDED)]
    + [(-2, -1, CONTRADICTED), (4, math.inf, CONTRADICTED), (-1, 4, UNDECIDED)],
)
def test_an_interval_must_lie_wholly_on_one_side(low, high, verdict):
    assert verdicts.judge("", Estimate("", low=low, high=high), 0, 3).verdict == verdict


def test_the_seeds_asked_for_are_the_fewest_that_would_decide():
    part = verdicts.judge("", verdicts.mean({0: 0.0, 1: 1.0, 2: 2.0}, "max"), above=0)
    assert part.needs.startswith("about 7 seeds of max")
    assert stats.t.ppf(0.975, 6) / 7**0.5 < 1 < stats.t.ppf(0.975, 5) / 6**0.5
