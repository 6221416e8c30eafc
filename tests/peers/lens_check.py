"""Exported models against the real TransformerLens. It prints nothing if all is well.

A program of its own, so that the slow import happens once, and with no way to the network.
"""

import socket
import sys
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from scipy.special import log_softmax

import minigpt
from tests.gpu.imitation import cupy
from tests.manual import examples
from tests.minigpt.models import batch_for, combinations, rough_model

CONFIG = minigpt.Config(vocab=11, context=9, width=12, layers=3, heads=3)
TOKENS, _ = batch_for(CONFIG, length=9)
TOLERANCES = {"float32": 1e-4, "float64": 1e-10}
IN_A_BLOCK = {
    "ln1": "ln1.hook_out",
    "attn.mixed": "attn.hook_z",
    "attn": "hook_attn_out",
    "middle": "hook_resid_mid",
    "ffn.hidden": "mlp.hook_post",
    "ffn": "hook_mlp_out",
    "output": "hook_resid_post",
}


def assert_close(theirs, ours, dtype="float64"):
    assert theirs.dtype == getattr(torch, dtype)
    np.testing.assert_allclose(theirs.detach(), ours, rtol=0, atol=TOLERANCES[dtype])


def logits_and_activations_are_ours(config, dtype):
    model, close = rough_model(config, dtype=dtype), partial(assert_close, dtype=dtype)
    logits, cache = minigpt.to_transformer_lens(model).run_with_cache(torch.tensor(TOKENS))
    seen = model.activations(TOKENS)
    close(logits, model.logits(TOKENS))
    close(cache["resid_pre", 0], seen["embedding"])
    for layer in range(config.layers):
        at = f"blocks.{layer}."
        for ours, theirs in IN_A_BLOCK.items():
            close(cache[at + theirs].flatten(2), seen[at + ours])
        qkv = torch.cat([cache[part, layer].flatten(2) for part in "qkv"], dim=2)
        close(qkv, seen[at + "attn.qkv"])
        for weights in cache["pattern", layer], cache["attn_scores", layer].softmax(-1):
            close(weights.transpose(1, 2), seen[at + "attn.weights"])


def a_hook_on_one_heads_result_equals_our_tap(model):
    def hook(result, hook):
        return result * torch.tensor([1, 0, 1])[:, None]  # (B, T, H, C)

    def tap(name, x):
        return x * np.repeat([1, 0, 1], 4) if name == "blocks.1.attn.mixed" else x

    bridge = minigpt.to_transformer_lens(model)
    bridge.set_use_attn_result(True)
    hooks = [("blocks.1.attn.hook_result", hook)]
    found = bridge.run_with_hooks(torch.tensor(TOKENS), fwd_hooks=hooks)
    assert_close(found, model.logits(TOKENS, tap))


def folding_the_norms_changes_neither_the_predictions_nor_our_model(model):
    before, bridge = model.stack.buffer.copy(), minigpt.to_transformer_lens(model)
    bridge.enable_compatibility_mode()
    found = bridge(torch.tensor(TOKENS)).log_softmax(-1).detach()
    np.testing.assert_allclose(found, log_softmax(model.logits(TOKENS), -1), atol=1e-4)
    np.testing.assert_array_equal(model.stack.buffer, before)


def a_model_on_a_gpu_is_copied_to_the_cpu(model):
    with patch.dict(sys.modules, cupy=cupy):
        on_gpu = rough_model(model.config, device="gpu")
    assert_close(minigpt.to_transformer_lens(on_gpu)(torch.tensor(TOKENS)), model.logits(TOKENS))


def the_callers_state_stays(default):
    torch.set_default_dtype(default)
    before = torch.get_rng_state()
    bridge = minigpt.to_transformer_lens(minigpt.GPT(CONFIG))
    assert torch.equal(torch.get_rng_state(), before)
    assert torch.get_default_dtype() == default and torch.is_grad_enabled()
    assert {tensor.dtype for tensor in bridge.parameters()} == {torch.float32}


def the_example_in_the_docs_holds():
    example, _ = examples("model.md", "py")
    exec(example.code, {})


def main():
    the_callers_state_stays(torch.float32)  # first, since this call imports the library
    for config in combinations(CONFIG):
        for dtype in TOLERANCES:
            logits_and_activations_are_ours(config, dtype)
    model = rough_model(replace(CONFIG, activation="gelu", tied=True, recurrent=True))
    a_hook_on_one_heads_result_equals_our_tap(model)
    folding_the_norms_changes_neither_the_predictions_nor_our_model(model)
    a_model_on_a_gpu_is_copied_to_the_cpu(model)
    the_example_in_the_docs_holds()
    the_callers_state_stays(torch.float64)


if __name__ == "__main__":
    with (
        patch.object(socket.socket, "connect", side_effect=OSError("no network")) as connect,
        patch.object(socket, "getaddrinfo", side_effect=OSError("no network")) as look_up,
    ):
        main()
    assert not connect.called and not look_up.called  # even if the library hid the failure
