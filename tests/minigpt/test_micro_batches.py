import tracemalloc
from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import minigpt
from minigpt import GPT, Config, micro_batches, stack
from tests.minigpt.models import rough_model, seeds

CONFIG = Config(5, 9, 4, 1)


@given(st.integers(1, 3), st.integers(1, 9), st.integers(1, 1000), seeds)
def test_however_padded_rows_are_cut_the_result_is_that_of_the_whole_batch(R, B, size, seed):
    random = np.random.default_rng(seed)
    tokens, targets = random.integers(5, size=(R, B, 9)), random.integers(-1, 5, (R, B, 9))
    targets[np.arange(9) >= random.integers(10, size=(R, B, 1))] = -1
    buffers = [rough_model(CONFIG, run).stack.buffer for run in range(R)]
    runs = stack.Stack(CONFIG, np.concatenate(buffers))
    whole = runs.loss_and_gradient(tokens, targets)
    with patch.object(micro_batches, "NUMBERS", size):
        cut = runs.loss_and_gradient(tokens, targets)
    for found, expected in zip(cut, whole, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)


def peak_bytes(work):
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def test_long_rows_take_the_memory_of_a_few_attention_matrices_however_many_they_are():
    model, tokens = GPT(Config(5, 600, 4, 2)), np.zeros((12, 598), int)
    matrix = 4 * 600**2
    assert peak_bytes(lambda: model.loss_and_gradients(tokens, tokens)) < 5 * matrix
    assert peak_bytes(lambda: model.logits(tokens)) < 5 * matrix
    assert peak_bytes(lambda: minigpt.generate(model, tokens, 2)) < 5 * matrix
