import numpy as np
import pytest
from scipy.special import log_softmax

import listops
from experiments.lab.figures.tables import comparison
from experiments.lab.training import data, score
from experiments.lab.training.score import Attempt
from minigpt import Config
from tests.minigpt.models import rough_model

RIGHT = "s(%12(%34))>(%127)>0=0e"
EQUATIONS = data.held_out(listops.Task("all3"), 30, "validation", 2, 3, True)


@pytest.mark.parametrize(
    "written, correct, exact",
    [
        (RIGHT, True, True),
        ("s(%12(%34))>(%128)>1=0e", True, False),
        ("s(%12(%34))>(%127)>0=00", True, False),
        ("s(%12(%34))>(%127)>0=1=0e", False, False),
        ("s(%12(%34))>(%127)>0e", False, False),
        ("s(%12(%34))>(%127)>0=", False, False),
    ],
)
def test_accuracy_reads_the_first_answer_and_exact_every_character(written, correct, exact):
    attempt = Attempt(RIGHT, written)
    assert (attempt.correct, attempt.exact) == (correct, exact)


def test_scores_by_hand():
    tried = [Attempt(RIGHT, RIGHT), Attempt(RIGHT, "=0"), Attempt("s(%12)>3=3e", "=4")]
    found = score.full_scores(tried, context=12)
    assert [found[key] for key in ("accuracy", "exact", "baseline")] == [2 / 3, 1 / 3, 2 / 3]
    assert found["beyond_context"] == 2
    assert found["by_operation_count"]["2"] == {
        "accuracy": 1,
        "exact": 0.5,
        "baseline": 1,
        "count": 2,
    }


def test_unseen_ignores_flat_steps_and_finds_nested_ones():
    tried = [Attempt(RIGHT, "")]
    assert score.unseen(tried, [listops.equation("(%127)")]) == tried
    assert score.unseen(tried, [listops.equation("(%1(%11)(%34))")]) == []


@pytest.mark.parametrize("context", [64, 11])
@pytest.mark.parametrize("at_a_time", [1, 200, 10**6])
def test_losses_equal_a_token_by_token_count_at_any_batch_size(context, at_a_time):
    model = rough_model(Config(20, context, 6, 1))
    every, generated, answer = [], [], []
    for equation in EQUATIONS:
        tokens, found = listops.encode(equation), []
        for at in range(1, len(tokens)):
            start = (at - 1) // context * context
            found.append(-log_softmax(model.logits([tokens[start:at]])[0, -1])[tokens[at]])
        every += found
        generated += found[equation.index(">") :]
        answer.append(found[equation.index("=")])
    expected = [np.mean(every), np.mean(generated), np.mean(answer)]
    assert list(score.losses(model, EQUATIONS, at_a_time).values()) == pytest.approx(expected)


def test_a_model_that_never_ends_is_stopped_at_the_cap():
    model = rough_model(Config(20, 16, 6, 1))
    model.parameters["head.bias"][7] = 1e3
    assert score.attempts(model, [RIGHT])[0].written == "s(%12(%34))>" + "7" * (2 * 11 + 8)


def test_the_mark_stands_under_the_first_wrong_character():
    _, model, mark = comparison(Attempt(RIGHT, "s(%12(%34))>(%128)>1=1e")).splitlines()
    assert model[mark.index("^")] == "8"
