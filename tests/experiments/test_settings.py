from dataclasses import asdict, fields

import pytest

from experiments.lab.sweeps.flags import resolve
from experiments.lab.training.settings import Settings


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
    s = resolve(protocol)
    data = s.repeats, s.batching, s.batch, s.context
    assert (*data, s.clip, s.weight_decay, s.deviation, s.steps, s.stop_rule) == rest
    assert (s.schedule(0), s.schedule(s.steps - 1)) == pytest.approx(rates)


def test_the_identity_ignores_spelling_and_bookkeeping():
    same = resolve(ops="sum,max,med", clip=1, data_seed=0, evaluate_every=7, checkpoint_every=9)
    assert same.identity == resolve(ops="all3").identity == Settings().identity
    assert (
        resolve("repeats").identity
        == Settings(**asdict(resolve("repeats")) | {"protocol": "laptop"}).identity
    )


def test_every_other_setting_changes_the_identity():
    others = {"ops": "max", "dtype": "float64", "median": "lower", "batching": "windows"}
    others |= {"curriculum": "0:max", "freeze": ["head"], "data_digest": "a", "init_digest": "a"}
    others |= {"data_seed": 1, "decay": 0.5, "cooldown": 0.5}
    others |= {"flat_share": 0, "held_triples": 0.1, "number_line": True}
    others |= {"switch_on_stop": True, "init_only": ["head"]}
    others |= {"study_validation": True, "past_stop": True, "training_version": 2}
    others |= {"activation": "gelu", "tied": True, "recurrent": True}
    others |= {"modulus": 7, "table_rows": "01 11", "digit_weights": range(10)}
    needs = {"switch_on_stop": {"curriculum": "0:max"}, "init_only": {"init_from": "parent"}}
    needs |= {"past_stop": {"stop_rule": True}, "table_rows": {"ops": "table"}}
    free = {
        "table",
        "keep_every",
        "data",
        "init_from",
        "protocol",
        "device",
        "evaluate_every",
        "checkpoint_every",
        "threads",
    }
    changed = [Settings()]
    for field in fields(Settings):
        if field.name not in free:
            value = not field.default if field.type is bool else others.get(field.name)
            changed.append(
                Settings(
                    **{field.name: field.default + 1 if value is None else value}
                    | needs.get(field.name, {})
                )
            )
    assert len({each.identity for each in changed}) == len(changed)


def test_prod_anywhere_adds_its_token():
    assert resolve(ops="sum").vocab == 20
    assert resolve(ops="prod").vocab == resolve(ops="sum", curriculum="0:prod 9:sum").vocab == 21
