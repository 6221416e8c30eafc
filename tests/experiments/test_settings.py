"""From keywords to settings: protocols, identities and grids."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments import lab
from experiments.lab.settings import FIELDS, TYPES, Settings
from tests.experiments.tiny import held_out, tiny


@pytest.mark.parametrize(
    "protocol, rest, rates",
    [
        ("laptop", (False, "rows", 32, 64, 1, 0, 0.1, 12_000, False), (5e-5, 5e-3 / 4800)),
        ("repeats", (True, "rows", 64, 64, 1, 0, 0.02, 24_000, False), (1e-5, 1e-3 / 9600)),
        ("paper", (True, "windows", 128, 128, 0, 0, 0.02, 50_000, True), (5e-4, 5e-4)),
        ("paper-long", (False, "windows", 64, 128, 1, 0.01, 0.02, 50_000, False), (1e-4, 1e-5)),
    ],
)
def test_protocols_have_their_stated_values(protocol, rest, rates):
    s = Settings.under(protocol)
    data = s.repeats, s.batching, s.batch, s.context
    assert (*data, s.clip, s.weight_decay, s.deviation, s.steps, s.stop_rule) == rest
    assert (s.schedule(0), s.schedule(s.steps - 1)) == pytest.approx(rates)


def test_the_identity_ignores_spelling_and_bookkeeping():
    spelt = dict(ops=["sum", "max", "med"], width=np.int64(8), steps=3e1, clip=1, data_seed=0)
    idle = dict(tied=np.False_, activation="relu", modulus=10, digit_weights=[2] * 10, freeze=[])
    same = tiny(**spelt, **idle, evaluate_every=7, checkpoint_every=9, keep_every=2, threads=2)
    assert replace(same, protocol="paper", device="gpu").identity == tiny().identity


def test_every_other_setting_changes_the_identity():
    free = {"table", "data", "init_from", "protocol", "device", "compiled", "threads"}
    free |= {"test_file", "working_folder", "separator", "words"}
    free |= {"examples", "alphabet"}  # these follow from a file: see test_examples.py
    free |= {"evaluate_every", "checkpoint_every", "keep_every"}
    others = dict(ops="max", dtype="float64", median="lower", batching="windows", modulus=7)
    others |= dict(activation="gelu", curriculum="0:sum", freeze="head", init_only="head")
    others |= dict(data_seed=1, decay=0.5, cooldown=0.5, flat_share=0, held_triples=0.1)
    others |= dict(
        data_digest="a",
        test_digest="a",
        init_digest="a",
        digit_weights=range(10),
        table_rows="01 11",
    )
    base = Settings(ops="table", table_rows="01 10", curriculum="0:max", init_from="parent")
    identities = {base.identity}
    for name in FIELDS.keys() - free:
        value = others[name] if name in others else TYPES[name]((getattr(base, name) or 0) + 1)
        start = Settings() if name in ("modulus", "digit_weights") else base
        identities.add(replace(start, **{"stop_rule": name == "past_stop", name: value}).identity)
    assert len(identities) == len(FIELDS) - len(free) + 1


def test_a_file_counts_by_its_expressions(tmp_path):
    def identity(name, text):
        (tmp_path / name).write_text(text)
        return tiny(data=tmp_path / name).identity

    assert identity("a", "(+14)") == identity("b", "4,max(1, 4)\r\n") != identity("a", "(+16)")


def test_prod_anywhere_adds_its_token():
    assert tiny(ops="sum").vocab == 20
    assert tiny(ops="prod").vocab == tiny(ops="sum", curriculum="0:prod 9:sum").vocab == 21


@given(st.integers(1, 300), st.integers(1, 300), st.floats(0, 1), st.integers(0, 400))
def test_up_to_the_fork_a_longer_run_has_the_same_rates(steps, more, cooldown, warmup):
    short = Settings(steps=steps, cooldown=cooldown, warmup=warmup)
    long = replace(short, steps=steps + more)
    assert all(short.schedule(at) == long.schedule(at) for at in range(short.fork_step))
    assert steps * (1 - cooldown) - 1.001 <= short.fork_step < steps


def test_a_grid_has_each_combination_once_and_the_protocols_sizes():
    planned = lab.grid(ops=["max", ["med", "max"], "max,med"], freeze=["ln_f", "head"])
    assert len(planned) == 2 * 8 * 3 and {s.freeze for s in planned} == {("head", "ln_f")}
    planned = lab.grid(ops="max", width=4, seeds=[7, 8], table_seed="seed", freeze=[None, ["head"]])
    found = [(s.freeze, s.seed, s.table_seed) for s in planned]
    assert found == [(frozen, seed, seed) for frozen in (None, ("head",)) for seed in (7, 8)]


@pytest.mark.parametrize("function", [lab.train, lab.sweep])
@pytest.mark.parametrize(
    "given, error, cause",
    [
        ({"widht": 8}, TypeError, "nearest is 'width'"),
        ({"lr": 0.1}, TypeError, "nearest is 'learning_rate'"),
        ({"dropout": 0.1}, TypeError, "no setting 'dropout'$"),
        ({"momentum": 0.9}, TypeError, "no setting 'momentum'$"),
        ({"lr": 0.1}, TypeError, "'learning_rate'"),
        ({"width": "8"}, TypeError, "whole number"),
        ({"steps": float("inf")}, TypeError, "whole number"),
        ({"steps": None}, TypeError, "whole number"),
        ({"tied": "no"}, TypeError, "true or false"),
        ({"width": 0}, ValueError, "at least 1"),
        ({"width": 10**6}, MemoryError, "GiB"),
        ({"protocol": "study"}, ValueError, "laptop, repeats"),
        ({"past_stop": True}, ValueError, "--stop-rule"),
        ({"format": "jpg"}, ValueError, "png, pdf, svg"),
        ({"init_from": "nowhere"}, FileNotFoundError, "nowhere"),
    ],
)
def test_a_mistake_raises_and_leaves_no_folder(tmp_path, function, given, error, cause):
    with pytest.raises(error, match=cause):
        function(**{"ops": "max", "out": tmp_path / "out"} | given)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "given, cause",
    [
        ({"width": []}, "no values"),
        ({"seeds": 0}, "seed"),
        ({"workers": 0}, "at least 1"),
        ({"seeds": 2, "seed": [3]}, "not both"),
        ({"evaluate_every": [1, 2]}, "changes no result"),
        ({"seed": range(1000), "steps": range(1, 1000)}, "limited to"),
        ({"init_from": {"ops": "prod"}}, "other tokens"),
    ],
)
def test_a_grid_that_makes_no_sense_is_refused(tmp_path, given, cause):
    with pytest.raises(ValueError, match=cause):
        lab.sweep(ops="max", out=tmp_path, **given)


@pytest.mark.parametrize("depth, operands, no_steps", [(2, 4, False), (4, 3, False), (4, 5, True)])
def test_the_default_context_just_holds_the_equations(depth, operands, no_steps):
    s = tiny(depth=depth, operands=operands, no_steps=no_steps, validation_equations=5_000)
    longest = max(map(len, held_out(s, s.ops, "validation")))
    assert 64 < longest <= s.context < longest + 128
    assert tiny(depth=depth, operands=operands, context=64).context == 64


def test_only_laptops_own_rate_falls_above_width_64():
    assert [tiny(width=w).learning_rate for w in (8, 64, 96, 256)] == [5e-3, 5e-3, 2.2e-3, 3.1e-4]
    assert tiny(width=256, learning_rate=5e-3).learning_rate == 5e-3
    assert tiny(width=256, protocol="paper").learning_rate == 5e-4


def test_a_planned_parent_has_a_context_that_holds_its_childs_equations():
    parent, child = lab.grid(ops="max", depth=3, init_from=dict(depth=2), width=4, seeds=1)
    assert (parent.depth, parent.context, child.context) == (2, 256, 256)
