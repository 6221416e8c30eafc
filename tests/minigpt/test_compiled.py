"""The step in C, held to the formulas. `make sanitize` runs this file under the sanitizers."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from minigpt import GPT, Adam, Config
from minigpt.kernels import compiler, fast
from minigpt.kernels.c_step import CStep
from minigpt.stack import Stack, split
from tests.minigpt.models import combinations, rough_model, seeds

CC = os.environ.get("CC") or "cc"
pytestmark = pytest.mark.skipif(not shutil.which(CC.split()[0]), reason="there is no C compiler")
CONFIG = Config(7, 30, 6, 2)


@st.composite
def problems(draw, scales=(0.01, 1, 2)):
    """Sizes on either side of a tile, a vector and a span; rows with padding and with gaps."""
    heads, T = draw(st.integers(1, 4)), draw(st.integers(1, 53))
    sizes = draw(st.integers(1, 23)), T + draw(st.integers(0, 3)), heads * draw(st.integers(1, 11))
    variants = combinations(Config(*sizes, draw(st.integers(1, 3)), heads))
    config, seed = draw(st.sampled_from(variants)), draw(seeds)
    random, shape = np.random.default_rng(seed), (draw(st.integers(1, 2)), draw(st.integers(1, 35)))
    buffer = random.normal(0, draw(st.sampled_from(scales)), (shape[0], config.parameter_count))
    for tensor in split(buffer, config).values():
        tensor *= tensor.shape[-1] ** -0.5 if tensor.ndim == 3 else 1
    tokens = random.integers(config.vocab, size=(*shape, T))
    targets = random.integers(-draw(st.integers(0, 1)), config.vocab, tokens.shape)
    if draw(st.booleans()):
        targets[np.arange(T) >= random.integers(T + 1, size=(*shape, 1))] = -1
    return config, buffer.astype("float32"), tokens, targets


def numbers(stack, tokens, targets):
    loss, gradient = stack.loss_and_gradient(tokens, targets)
    assert loss.dtype == gradient.dtype == stack.buffer.dtype
    return split(gradient, stack.config) | {
        "loss": loss,
        "losses": stack.token_losses(tokens, targets),
    }


def assert_as_exact_as_numpy(config, buffer, tokens, targets):
    """Float64 says what is right, and NumPy's float32 how much rounding can change that."""
    exact = numbers(Stack(config, buffer.astype("float64")), tokens, targets)
    rounded = numbers(Stack(config, buffer), tokens, targets)
    found = numbers(CStep(config, buffer), tokens, targets)
    largest = max(abs(exact[name]).max() for name in split(buffer, config))
    for name, right in exact.items():
        allowed = 30 * abs(rounded[name] - right).max() + 1e-4 * abs(right).max() + 1e-6 * largest
        assert abs(found[name] - right).max() <= allowed, name


@settings(max_examples=120)
@given(problems())
def test_it_gives_the_formulas_losses_and_gradients(problem):
    assert_as_exact_as_numpy(*problem)


LARGE = [  # wide enough for panels and for sums in blocks; long enough for several spans in a lane
    (Config(67, 30, 67, 1), 17),
    (Config(5, 9, 134, 2, 2, activation="gelu", tied=True, recurrent=True), 3),
    (Config(5, 410, 6, 2, 2), 3),
    (Config(5, 900, 4, 1), 16),  # too much to keep for a sequence in each lane
]


def large_problem(config, B):
    random = np.random.default_rng(0)
    buffer = random.normal(0, config.width**-0.5, (1, config.parameter_count)).astype("float32")
    return config, buffer, *random.integers(config.vocab, size=(2, 1, B, config.context))


@pytest.mark.parametrize("config, B", LARGE)
def test_it_gives_them_for_wide_models_and_long_rows(config, B):
    assert_as_exact_as_numpy(*large_problem(config, B))


@given(problems(), st.sampled_from([None, 1e-3, 100]), st.sampled_from([0, 0.1]), st.booleans())
def test_its_adam_moves_the_weights_as_the_formulas_do(problem, clip, decay, freezing):
    config, buffer, *_ = problem
    gradients = np.random.default_rng(0).normal(size=(3, *buffer.shape)).astype("float32") ** 5
    found = []
    for kind in CStep, Stack:
        frozen = ["token_embedding"] * freezing
        adam = Adam(kind(config, buffer.copy()), 0.1, decay, clip=clip, frozen=frozen)
        assert type(fast.for_adam(adam.stack)) is kind
        for gradient in gradients:
            adam.update(gradient)
        found.append([adam.stack.buffer, adam.mean, adam.square])
    for ours, right in zip(*found, strict=True):
        np.testing.assert_allclose(ours, right, rtol=0, atol=1e-5 * abs(right).max())


def test_its_adam_refuses_a_gradient_of_another_size_or_type():
    adam = Adam(CStep(CONFIG, GPT(CONFIG).stack.buffer))
    for gradient in adam.mean[:, 1:], adam.mean.astype("float16"):
        with pytest.raises(ValueError, match="numbers in float32"):
            adam.update(gradient)


@given(problems(scales=(10, 100)))
def test_large_weights_overflow_nothing(problem):
    """Rounding then decides which key is attended to, so single losses and gradients may differ."""
    config, buffer, tokens, targets = problem
    assume((targets >= 0).any())
    found, expected = (numbers(kind(config, buffer), tokens, targets) for kind in (CStep, Stack))
    assert all(np.isfinite(x).all() for x in found.values())
    errors = abs(found["losses"] - expected["losses"])[targets >= 0]
    assert np.median(errors) <= 1e-3 * expected["losses"].max()


@pytest.mark.parametrize(
    "cc", ["clang", f"{CC} -DLANES=4", f"{CC} -DLANES=8", f"{CC} -DLANES=16 -O1"]
)
def test_other_compilers_and_vectors_give_them_too(cc, monkeypatch):
    if not shutil.which(cc.split()[0]):
        pytest.skip(f"there is no {cc}")
    monkeypatch.setenv("CC", cc)
    settings(max_examples=20)(given(problems())(lambda case: assert_as_exact_as_numpy(*case)))()
    for config, B in LARGE[:3]:
        assert_as_exact_as_numpy(*large_problem(config, B))


@given(problems(scales=(1, 2)), st.integers(-1, 3))
def test_it_decodes_as_the_formulas_do_also_past_the_context(problem, stop):
    config, buffer, tokens, _ = problem
    random, (B, T) = np.random.default_rng(stop + 1), tokens.shape[1:]
    text = np.tile(tokens[0], 2)[:, : T + 6]
    starts = random.integers(1, text.shape[1], B)
    ends = random.integers(starts, text.shape[1]) + 1
    ticks, found = [], []
    for kind in CStep, Stack:
        stack = kind(config, buffer[:1])
        found.append(stack.decode(text.copy(), starts, ends.copy(), stop, ticks.append))
    np.testing.assert_equal(*found)
    assert sum(ticks) == 2 * (ends - starts).sum()


@pytest.mark.parametrize(
    "token, start, end", [(7, 1, 2), (-1, 1, 2), (0, 0, 2), (0, 3, 3), (0, 1, 4)]
)
def test_a_text_that_would_lie_outside_an_array_is_refused(token, start, end):
    given = np.full((1, 3), token), np.array([start]), np.array([end])
    with pytest.raises(ValueError, match="fit"):
        CStep(CONFIG, GPT(CONFIG).stack.buffer).decode(*given, -1, print)


def batch(B=19, T=30):
    return np.random.default_rng(0).integers(7, size=(2, 1, B, T))


@pytest.mark.parametrize("heads, activation", [(1, "relu"), (2, "relu"), (1, "gelu")])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_weight_that_is_not_finite_spoils_the_loss_as_in_the_formulas(heads, activation, value):
    config = Config(7, 30, 6, 2, heads, activation)
    for name in rough_model(config).parameters:
        model = rough_model(config, dtype="float32")
        model.parameters[name].flat[0] = value
        with np.errstate(all="ignore"):
            expected, _ = model.stack.loss_and_gradient(*batch())
            loss, _ = CStep(config, model.stack.buffer).loss_and_gradient(*batch())
        assert np.isfinite(loss) == np.isfinite(expected), name


@pytest.mark.parametrize("method", ["token_losses", "loss_and_gradient"])
def test_what_would_lie_outside_an_array_is_refused(method):
    buffer = GPT(CONFIG).stack.buffer
    call, (tokens, targets) = getattr(CStep(CONFIG, buffer), method), batch()
    bad = [batch(T=31), (tokens, targets[..., 1:]), (tokens[:, 1:], targets)]
    for which, value in (0, -1), (0, 7), (0, 2**32), (1, -2), (1, 7), (1, -(2**63)):
        bad.append(batch())
        bad[-1][which, 0, -1, -1] = value
    for arguments in bad:
        with pytest.raises((ValueError, IndexError), match="fit|each token|out of bounds"):
            call(*arguments)
    for other in buffer.astype("float16"), np.pad(buffer, [(0, 0), (0, 1)]):
        with pytest.raises(ValueError, match="fit|float32"):
            getattr(CStep(CONFIG, other), method)(tokens, targets)


def test_threads_give_the_same_bits_and_leave_denormals_as_they_were():
    stack = CStep(CONFIG, rough_model(CONFIG, dtype="float32").stack.buffer)
    with ThreadPoolExecutor(3) as pool:
        one, three = (stack.loss_and_gradient(*batch(B=300), each) for each in (map, pool.map))
    assert [x.tobytes() for x in one] == [x.tobytes() for x in three]
    assert (np.float32(1e-30) * np.float32(1e-10)).tobytes() != bytes(4)


@pytest.fixture
def counted_builds(tmp_path, monkeypatch):
    """A compiler that counts its builds, here of a one-line source. Its macros come from a file."""
    (tmp_path / "macros").write_text("one processor")
    (tmp_path / "step.c").write_text("int step(void) { return 7; }")
    script = f'case "$*" in *-dM*) exec cat {tmp_path}/macros;; esac\n'
    (tmp_path / "cc").write_text(f'{script}echo >> {tmp_path}/builds; exec {CC} "$@"\n')
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(compiler, "SOURCES", [tmp_path / "step.c"])

    def builds(processes=1):
        with ThreadPoolExecutor(processes) as pool:  # past the cache that a process keeps
            libraries = pool.map(compiler._library.__wrapped__, [f"sh {tmp_path}/cc"] * processes)
            assert [library.step() for library in libraries] == [7] * processes
        return len((tmp_path / "builds").read_text())

    return builds


def test_it_is_built_once_for_each_source_and_kind_of_processor(tmp_path, counted_builds):
    assert [counted_builds(), counted_builds()] == [1, 1]
    (tmp_path / "macros").write_text("another")
    assert [counted_builds(), counted_builds()] == [2, 2]
    (tmp_path / "step.c").write_text("int step(void) { return 3 + 4; }")
    assert counted_builds() == 3


def test_many_can_build_at_once_and_leave_one_file(tmp_path, counted_builds):
    assert counted_builds(8) == counted_builds()
    assert len(list((tmp_path / "cache/minigpt-listops").iterdir())) == 1


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path, counted_builds):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    assert [counted_builds(), counted_builds()] == [1, 2]


@pytest.mark.parametrize(
    "damaged",
    [lambda x: x[: len(x) // 2], lambda x: b"", lambda x: x[:4096] + bytes(len(x) - 4096)],
    ids=["cut", "empty", "zeroed"],
)
def test_a_damaged_library_is_built_again(tmp_path, counted_builds, damaged):
    counted_builds()
    (path,) = (tmp_path / "cache/minigpt-listops").iterdir()
    whole = path.read_bytes()
    path.unlink()  # since this process has it loaded
    path.write_bytes(damaged(whole))
    assert [counted_builds(), counted_builds()] == [2, 2] and path.read_bytes() == whole


def test_a_compiler_that_lacks_the_flag_for_this_processor_builds_without_it(tmp_path, monkeypatch):
    (tmp_path / "cc").write_text(f'case "$*" in *-march=*) exit 1;; esac\nexec {CC} "$@"\n')
    (tmp_path / "step.c").write_text("int step(void) { return 7; }")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("CC", f"sh {tmp_path}/cc")
    monkeypatch.setattr(compiler, "SOURCES", [tmp_path / "step.c"])
    assert compiler.library().step() == 7
