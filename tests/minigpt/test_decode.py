import pytest
from hypothesis import given
from hypothesis import strategies as st

import minigpt
from minigpt import Config, decode, micro_batches
from tests.minigpt.models import rough_model, seeds

CONFIG = Config(vocab=6, context=8, width=8, layers=2, heads=2)
prompt_lists = st.lists(st.lists(st.integers(0, 5), min_size=1, max_size=11), max_size=6)


def one_at_a_time(model, prompt, limit, stop):
    text = list(prompt)
    for _ in range(limit):
        text.append(int(model.logits([text[-model.config.context :]])[0, -1].argmax()))
        if text[-1] == stop:
            break
    return text[len(prompt) :]


@given(prompt_lists, st.none() | st.integers(0, 5), seeds)
def test_cached_uncached_and_single_decoding_agree_also_past_the_context(prompts, stop, seed):
    model = rough_model(CONFIG, seed)
    limits = [1 + (seed + 5 * row) % 14 for row in range(len(prompts))]
    expected = [one_at_a_time(model, *pair, stop) for pair in zip(prompts, limits, strict=True)]
    assert minigpt.generate(model, prompts, limits, stop) == expected
    assert minigpt.generate(model, prompts, limits, stop, cache=False) == expected


def test_a_prompt_that_is_read_in_pieces_goes_on_as_a_whole_one_does(monkeypatch):
    model, prompts = rough_model(CONFIG, 3), [[1, 2, 3, 4, 5], [4, 0, 1, 1, 2, 3, 5]]
    monkeypatch.setattr(decode, "READ_AT_ONCE", 2)
    expected = [one_at_a_time(model, prompt, 6, None) for prompt in prompts]
    assert minigpt.generate(model, prompts, 6) == expected


def test_groups_keep_the_order_of_the_prompts(monkeypatch):
    model, prompts = rough_model(CONFIG, 3), [[1, 2, 3], [4], [5, 0], [2, 2, 2, 2], [3]]
    monkeypatch.setitem(micro_batches.GROUP_SIZE, "cpu", 256)
    assert minigpt.generate(model, prompts, 9) == [
        one_at_a_time(model, p, 9, None) for p in prompts
    ]


@pytest.mark.parametrize("prompts, limit", [([[]], 1), ([[6]], 1), ([[0.5]], 1), ([[1]], 0)])
def test_bad_prompts_are_refused(prompts, limit):
    with pytest.raises(ValueError):
        minigpt.generate(rough_model(CONFIG), prompts, limit)
