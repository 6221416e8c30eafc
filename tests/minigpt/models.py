"""Small models and batches for the tests."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import strategies as st

from minigpt import GPT, Config
from minigpt.config import SWITCHES

seeds = st.integers(0, 2**31)


def combinations(config):
    """Of every switch that Config has. The plain model comes first."""
    every = product(*SWITCHES.values())
    found = [replace(config, **dict(zip(SWITCHES, each, strict=True))) for each in every]
    return sorted(found, key=lambda each: each != config)


def each_variant_of(config):
    """Runs a test with `config` as every combination but the plain one."""
    return pytest.mark.parametrize(
        "config",
        combinations(config)[1:],
        ids=lambda each: "-".join(f"{name}={getattr(each, name)}" for name in SWITCHES),
    )


@st.composite
def configs(draw):
    heads = draw(st.integers(1, 3))
    width = heads * draw(st.integers(3, 5))
    return Config(
        draw(st.integers(2, 7)), draw(st.integers(1, 7)), width, draw(st.integers(1, 3)), heads
    )


def rough_model(config, seed=0, dtype="float64", device="cpu"):
    """No bias is 0 and no norm weight 1, so that a term left out would show."""
    model, random = GPT(config, seed, device, dtype), np.random.default_rng(seed)
    for name, tensor in model.parameters.items():
        model.parameters[name] = random.normal(0, 0.5, tensor.shape)
    return model


def batch_for(config, seed=0, rows=3, length=None):
    """Tokens, and targets of which some are -1."""
    random = np.random.default_rng(seed)
    shape = rows, length or random.integers(1, config.context + 1)
    targets = random.integers(-1, config.vocab, shape)
    targets[0, 0] = 0
    return random.integers(config.vocab, size=shape), targets
