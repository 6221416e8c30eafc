"""Attention takes long sequences a span of queries at a time, which must change nothing."""

from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from minigpt import heads
from tests.minigpt.models import seeds
from tests.minigpt.test_gradients import assert_gradients, normal, sizes

spans, lengths = st.integers(1, 5), st.integers(1, 11)


def textbook(qkv, H, B):
    R, _, N = qkv.shape
    q, k, v = qkv.reshape(R, 3, H, -1, B, N // B).swapaxes(0, 1)
    scores = np.einsum("rhdbt,rhdbs->rhbts", q, k) / np.sqrt(q.shape[2])
    p = softmax(np.where(np.tri(N // B), scores, -np.inf), axis=-1)
    return np.einsum("rhbts,rhdbs->rhdbt", p, v).reshape(R, -1, N)


@given(sizes, sizes, sizes, sizes, lengths, spans, seeds)
def test_any_span_gives_the_textbook_output_and_its_gradient(R, H, D, B, T, span, seed):
    random = np.random.default_rng(seed)
    qkv, dy = normal(random, (R, 3 * H * D, B * T), (R, H * D, B * T))
    with patch.object(heads, "SPAN", span):
        y, attended = heads.heads_forward(qkv, H, B)
    assert len(attended.spans) == -(-T // span)
    np.testing.assert_allclose(y, textbook(qkv, H, B), atol=1e-12)
    dqkv = heads.heads_backward(dy, attended)
    assert_gradients(lambda: textbook(qkv, H, B), dy, [(qkv, dqkv)], random)


@given(lengths, lengths, spans, seeds)
def test_spans_continue_a_cache(earlier, later, span, seed):
    (qkv,) = normal(np.random.default_rng(seed), (1, 12, earlier + later))
    with patch.object(heads, "SPAN", span):
        _, first = heads.heads_forward(qkv[..., :earlier], 2, 1)
        cache = heads.KVCache(first.k, first.v)
        y, _ = heads.heads_forward(qkv[..., earlier:], 2, 1, cache)
    np.testing.assert_allclose(y, textbook(qkv, 2, 1)[..., earlier:], atol=1e-12)


def test_a_tap_sees_the_weights_of_a_long_sequence_whole():
    T, seen = heads.SPAN + 3, []
    (qkv,) = normal(np.random.default_rng(0), (1, 6, 2 * T))
    heads.heads_forward(qkv, 1, 2, tap_weights=lambda p: seen.append(p.shape) or p)
    assert seen == [(1, 1, T, 2 * T)]
