from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from minigpt import Config, micro_batches, stack
from tests.minigpt.models import rough_model, seeds

CONFIG = Config(5, 9, 4, 1)


@given(st.integers(1, 3), st.integers(1, 9), st.integers(0, 40), st.integers(1, 60), seeds)
def test_however_padded_rows_are_cut_the_result_is_that_of_the_whole_batch(R, B, cost, size, seed):
    random = np.random.default_rng(seed)
    tokens, targets = random.integers(5, size=(R, B, 9)), random.integers(-1, 5, (R, B, 9))
    targets[np.arange(9) >= random.integers(10, size=(R, B, 1))] = -1
    buffers = [rough_model(CONFIG, run).stack.buffer for run in range(R)]
    runs = stack.Stack(CONFIG, np.concatenate(buffers))
    with patch.object(stack, "trimmed_micro_batches", lambda *_: [(slice(None),) * 3]):
        whole = runs.loss_and_gradient(tokens, targets)
    with patch.multiple(micro_batches, SPLIT_COST=cost, MOST_TOKENS=size):
        cut = runs.loss_and_gradient(tokens, targets)
    for found, expected in zip(cut, whole, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_one_long_row_does_not_make_the_others_long():
    counted = np.arange(60) < np.array([[[20]] * 15 + [[60]] + [[19]] * 16])
    shapes = {counted[rows].shape for rows in micro_batches.trimmed_micro_batches(counted, 24)}
    assert shapes == {(1, 1, 60), (1, 31, 20)}
