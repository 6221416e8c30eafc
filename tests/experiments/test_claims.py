"""Each rule gives each verdict, on records with the answer planted."""

import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import kc
from experiments.lab import records, studies
from experiments.lab.analysis import ALL3, Estimate, Setup, findings, verdicts
from experiments.lab.analysis.results import Results
from experiments.lab.analysis.verdicts import CONTRADICTED, SUPPORTED, UNDECIDED
from experiments.lab.probes.measures import summarised
from experiments.lab.studies.plain import THREE
from experiments.lab.training.settings import under
from kc.measure import TASKS
from tests.experiments import planted
from tests.experiments.planted import wobble

QUESTIONS = {name: studies.load(name) for name in studies.NAMES}
CLAIMS = {claim.id: (each, claim) for each in QUESTIONS.values() for claim in each.claims}
RAMP = {"curriculum": "0:max,med 1000:sum", "switch_on_stop": True}
run, curve = (partial(each, protocol="paper") for each in (planted.run, planted.curve))


def curves(midpoints, seeds=3, **more):
    return [each for task, n in midpoints.items() for each in curve(task, n, seeds, **more)]


def on_a_law(tasks, style, exponent):
    return {task: 2_000 * (kc.complexity(task, style) / 128) ** (1 / exponent) for task in tasks}


# Each world makes its claim true or false at the study's setting, with so many seeds.
def c1(true, seeds):
    return curves({"max": 3e3, "med": 6e3}, seeds, slope=4, loss_slope=1 if true else 12)


def c2(true, seeds, **more):
    midpoints = (2e3, 6e3, 3e4) if true else (6e3, 2e3, 3e4)
    return curves(dict(zip(THREE, midpoints, strict=True)), seeds, **more)


def c3(true, seeds):
    return curves(on_a_law(THREE, "symbolic", 0.34 if true else 0.6), seeds)


def c4(true, seeds):
    """False only on sums alone."""
    found = []
    for task in TASKS:
        on_sums = 1.5e5 if not true and task == "max,sum" else None
        found += curve(task, 3e4 if task == "sum" else 4e3, seeds, on_sums=on_sums)
    return found


def c5(true, seeds, width=48, **more):
    digits = {"max": (0.9, 0.2), ALL3: (0.9, 0.9 if true else 0.1), "sum": (0.3, 0.4)}
    return [
        run(task, width, seed, 0.95, digits={"order": x, "parity": y + wobble(seed) / 99}, **more)
        for task, (x, y) in digits.items()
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


def c8(true, seeds, sum_step=None, alone=11_000, width=128, **more):
    found = []
    for seed in range(seeds):
        steps = 500, 1_500, sum_step or (3_000 if true else 8_000)
        learns = {task: at + 100 * wobble(seed) for task, at in zip(THREE, steps, strict=True)}
        found.append(run(ALL3, width, seed, 1.0, learns=learns, **more))
        found.append(run("sum", width, seed, 1.0, learns={"sum": alone}, **more))
    return found


def c9(true, seeds):
    return [
        run("sum", width, seed, accuracy + wobble(seed) / 200, **arm)
        for width in (24, 48)
        for seed in range(seeds)
        for arm, accuracy in ((RAMP, 0.97), ({}, 0.1 if true else 0.9))
    ]


def c10(true, seeds):
    def transfer(seed, accuracy, line):
        record = run("sum", 24, seed, accuracy, learns={"max": 0, "med": 0}, **RAMP)
        record["history"][-1]["by_task"] = {task: {"accuracy": 0.5} for task in ("max", "med")}
        angles = np.arange(10) * (0.3 if line else 2.2) * (1 + wobble(seed) / 99)
        digits = np.transpose([np.cos(angles), np.sin(angles)]).tolist()
        return record | {"switched": 5_000, "digit_embeddings": digits}

    # One that never learned sum does not count.
    return [*(transfer(seed, 0.97, true) for seed in range(seeds)), transfer(4, 0.1, not true)]


def c11(true, seeds):
    return [run(task, 48, seed, 0.95) for task in (ALL3, "sum") for seed in range(seeds)]


def c12(true, seeds):
    giants = [run(ALL3, 1024, seed, 0.8, no_steps=True) for seed in range(seeds)]
    without = curves(dict.fromkeys(["sum", ALL3], 4e4 if true else 3e3), seeds, no_steps=True)
    return curves(dict.fromkeys(["sum", ALL3], 1e4), seeds) + without + giants


def c14(true, seeds):
    found = []
    for operands, depth in (3, 2), (4, 2), (3, 3), (5, 2):
        midpoint = 1e4 * (2 if true else 0.5) ** (operands + depth - 6)
        found += curve(ALL3, midpoint, seeds, embeddings=False, operands=operands, depth=depth)
    return found


def finding(name, runs):
    question, claim = CLAIMS[name]
    return findings.judged(claim, question.setups(Results(runs)))


def parts(name, runs):
    return [part["verdict"] for part in finding(name, runs)["parts"]]


@pytest.mark.parametrize("name", [name for name in CLAIMS if name != "C13"])
@pytest.mark.parametrize(
    ("true", "seeds", "verdict"),
    [(True, 3, SUPPORTED), (False, 3, CONTRADICTED), (True, 2, UNDECIDED), (True, 0, UNDECIDED)],
)
def test_each_rule_gives_each_verdict(name, true, seeds, verdict, tmp_path):
    runs = globals()[name.lower()](true, seeds)
    for each in runs if name == "C11" else ():
        s, each["folder"] = each["settings"], tmp_path / each["identity"]
        lean = (s["ops"] == ALL3) * (1 if true else -1) * (1 + wobble(s["seed"]) / 50)
        layers = [
            {n: summarised(np.array([x]))._asdict() for n, x in [("attn", y), ("ffn", -y)]}
            | {"operand_share": share}
            for y, share in [(-lean, 0.5), (lean, lean / 4)]
        ]
        kept = {"token_cosines": [], "layers": layers}
        records.write_measures(each["folder"], each["identity"], kept)

    found = finding(name, runs)
    assert found["verdict"] == verdict
    assert (found["outcome"] == "not tested") == (verdict == UNDECIDED)
    assert bool(found["needs"]) == (verdict == UNDECIDED) or verdict == CONTRADICTED
    assert all(found["needs"])


@pytest.mark.parametrize(
    ("in_all3", "in_sum", "verdict", "said"),
    [
        ([2] * 3, [2] * 3, UNDECIDED, ""),
        ([2] * 3, [3] * 3, SUPPORTED, "all3 have 2 layers and those of sum 3"),
        ([2, 2, 3], [2, 3, 3], UNDECIDED, "all3 have 2 or 3 layers and those of sum 2 or 3"),
    ],
)
def test_c11_warns_unless_all_models_have_as_many_layers(in_all3, in_sum, verdict, said, tmp_path):
    runs, warned = [], bool(said)
    for task, counts in (ALL3, in_all3), ("sum", in_sum):
        for seed, count in enumerate(counts):
            runs.append(each := run(task, 48, seed, 1.0, layers=count))
            each["folder"] = tmp_path / each["identity"]
            alike = {n: summarised(np.array([wobble(seed)]))._asdict() for n in ("attn", "ffn")}
            shares = [0.9 + wobble(seed) / 1000] + [0] * (count - 1)  # one layer gathers, in both
            kept = {"token_cosines": [], "layers": [alike | {"operand_share": x} for x in shares]}
            records.write_measures(each["folder"], each["identity"], kept)

    found = finding("C11", runs)
    share = found["parts"][-1]
    assert share["verdict"] == verdict
    assert said in share["caveat"] and bool(share["caveat"]) == warned
    assert found["caveats"] == [share["caveat"]] * warned


@pytest.mark.parametrize("half_flat", [False, True])
def test_c9_warns_where_flat_sums_alone_can_pass_its_limit(half_flat):
    runs = c9(True, 3)
    for each in runs * half_flat:
        each["study_accuracy"] = each["by_task"]["sum"]["accuracy"]
    found = finding("C9", runs)
    assert found["outcome"] == "replicated"
    assert ["flat" in part["caveat"] for part in found["parts"]] == [False, half_flat] * 2
    assert len(found["caveats"]) == half_flat


@pytest.mark.parametrize(
    ("intervals", "outcome"),
    [
        ([(1, 2), (1, 2)], "replicated"),
        ([(1, 2), (-2, -1)], "partly replicated"),
        ([(1, 2), (-1, 1)], "partly replicated"),
        ([(1, 2), None], "partly replicated"),
        ([(-2, -1), (-1, 1), None], "not replicated"),
        ([(-1, 1), (-math.inf, math.inf), None], "undecided"),
        ([None, None], "not tested"),
        ([], "not tested"),
    ],
)
def test_the_outcome_follows_the_parts_at_the_studys_setting(intervals, outcome):
    found = [
        Estimate("x", 0, *each) if each else Estimate("x", measured=False) for each in intervals
    ]
    claim = findings.Claim("", "", "", lambda _: [verdicts.judge("", x, above=0) for x in found])
    settings = vars(under())
    assert findings.judged(claim, [Setup("paper", settings)])["outcome"] == outcome
    assert findings.judged(claim, [Setup("laptop", settings)])["outcome"] == "not tested"


@pytest.mark.parametrize(
    "other", [{"protocol": "laptop"}, {"protocol": "repeats"}, {"study_validation": False}]
)
def test_runs_at_another_setting_never_refute_the_study(other):
    refuting = c2(False, 3, **other)
    assert finding("C2", refuting)["outcome"] == "not tested"
    found = finding("C2", c2(True, 3) + refuting)
    assert (found["outcome"], found["verdict"]) == ("replicated", SUPPORTED)
    shown = [part["verdict"] for part in found["parts"] if not part["counts"]]
    assert shown == ([CONTRADICTED, SUPPORTED] if "protocol" in other else [])


def test_what_the_study_does_not_say_is_no_part_of_a_claim():
    runs = c12(True, 3) + curves({"max": 1e4}) + curves({"max": 3e3}, no_steps=True)
    assert finding("C12", runs)["outcome"] == "replicated"
    beyond = QUESTIONS["steps"].beyond(planted.setups("steps", runs)["paper"])
    assert [part.verdict for part in beyond] == [CONTRADICTED, UNDECIDED]
    runs = curves({"sum": 1e4, "sum-random": 3e3})
    assert (finding("C13", runs)["outcome"], parts("C13", runs)) == ("not tested", [])


def test_a_censored_task_can_contradict_the_law_but_not_support_it():
    law = on_a_law(TASKS, "revised", 0.34)
    assert parts("C7", curves(law | {"sum": 1e9}))[2:] == [SUPPORTED, SUPPORTED, CONTRADICTED]
    narrow = [run for run in curves(law) if run["settings"]["width"] <= 32]
    assert parts("C7", narrow)[1:] == [UNDECIDED, SUPPORTED, SUPPORTED, UNDECIDED]
    two = curves({"max": 3e3, "med": 6e3, "sum": 1e9, ALL3: 1e4})
    assert parts("C3", two) == [UNDECIDED] * 3


def test_transitions_that_fall_with_complexity_contradict_the_law():
    midpoints = {task: 3e8 / n for task, n in on_a_law(THREE, "symbolic", 0.34).items()}
    assert parts("C3", curves(midpoints)) == [CONTRADICTED] * 2


def test_two_transitions_censored_on_one_side_decide_nothing():
    found = finding("C2", curves({"max": 1e9, "med": 1e9, "sum": 1e9, ALL3: 1e4}))
    assert found["outcome"] == "undecided"
    assert any(need.startswith("sum --protocol paper at over 4") for need in found["needs"])


def test_a_run_that_ends_first_counts_only_against_the_verdict():
    assert parts("C8", c8(True, 3, alone=math.inf)) == [SUPPORTED] * 4
    # All3 never gets to sums: that is after med and too late, but may still be before sum alone.
    never = c8(True, 3, sum_step=math.inf, alone=math.inf)
    assert parts("C8", never) == [SUPPORTED, SUPPORTED, CONTRADICTED, UNDECIDED]
    assert parts("C8", c8(True, 3, sum_step=8_000, alone=math.inf))[3] == UNDECIDED


def test_time_is_compared_in_tokens_and_the_study_is_tested_only_at_its_width():
    assert parts("C8", c8(False, 3))[2] == CONTRADICTED
    assert parts("C8", c8(False, 3, protocol="laptop", width=32))[2] == SUPPORTED
    assert finding("C8", c8(True, 3, width=32))["outcome"] == "not tested"


def test_sum_alone_is_scored_after_as_many_steps_as_the_ramp():
    ramps = [each | {"steps": 6_000} for each in c9(True, 3) if each["settings"]["curriculum"]]

    def alone(learns, steps=12_000):
        runs = [run("sum", 24, seed, 0.1, learns={"sum": learns}) for seed in range(3)]
        return parts("C9", ramps + [each | {"steps": steps} for each in runs])[1]

    assert [alone(6_100), alone(6_000), alone(6_100, 5_000)] == [SUPPORTED, CONTRADICTED, UNDECIDED]


def test_probes_take_the_models_that_have_learned_and_prefer_the_studys_shape():
    unlearned = c5(True, 2) + [run(task, 48, 2, 0.89) for task in ("max", ALL3, "sum")]
    assert finding("C5", unlearned)["outcome"] == "not tested"
    assert finding("C5", c5(False, 3) + c5(True, 3, 128, layers=3))["outcome"] == "replicated"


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
