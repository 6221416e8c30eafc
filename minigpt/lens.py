"""A copy of a model for TransformerLens. Nothing else in minigpt uses that library, or PyTorch.

The copy is a GPT-2, whose layers are ours. The library's own `NativeModel` would do for the logits,
but it has no hook for each head's result, and its hook for the scores shows their softmax.
"""

from typing import Any

import numpy as np

from minigpt import layers, variants
from minigpt.backend import Array, to_host
from minigpt.errors import BadInput
from minigpt.model import GPT

GPT2_ACTIVATIONS = {"relu": "relu", "gelu": "gelu_new"}  # its "gelu" is not the tanh form
GPT2_NAMES = {
    "token_embedding": "transformer.wte.weight",
    "position_embedding": "transformer.wpe.weight",
    "blocks": "transformer.h",
    "ln1": "ln_1",
    "qkv": "c_attn",
    "proj": "c_proj",
    "ln2": "ln_2",
    "ffn": "mlp",
    "up": "c_fc",
    "down": "c_proj",
    "ln_f": "transformer.ln_f",
    "head": "lm_head",
}


def to_transformer_lens(model: GPT) -> Any:
    """A `TransformerBridge` with the same logits and dtype, on the CPU and without a tokenizer.

    It has its own copy of the weights, and one for each use of a tied or recurrent tensor.
    """
    if not isinstance(model, GPT):
        raise BadInput(f"the model must be a minigpt.GPT, not {type(model).__name__}")
    try:
        import torch
        from transformer_lens.model_bridge.sources import build_bridge_from_module
        from transformers import GPT2Config, GPT2LMHeadModel
    except ImportError as error:
        raise ImportError(
            "to_transformer_lens needs the extra lens: pip install '.[lens]' in a clone"
        ) from error

    config = model.config
    gpt2_config = GPT2Config(
        vocab_size=config.vocab,
        n_positions=config.context,
        n_embd=config.width,
        n_layer=config.layers,
        n_head=config.heads,
        activation_function=GPT2_ACTIVATIONS[config.activation],
        layer_norm_epsilon=layers.EPSILON,
        tie_word_embeddings=False,  # the library may fold the last norm into the head alone
        attn_implementation="eager",  # the only one that shows its weights
        embd_pdrop=0.0,
        attn_pdrop=0.0,
        resid_pdrop=0.0,
        bos_token_id=None,
        eos_token_id=None,
    )
    # New layers draw random weights, which must not move the caller's generator.
    with torch.random.fork_rng(devices=[]), torch.device("cpu"):
        gpt2 = GPT2LMHeadModel(gpt2_config)
        gpt2.lm_head = torch.nn.Linear(config.width, config.vocab)  # GPT-2's has no bias
        gpt2.to(getattr(torch, model.dtype)).eval()
        gpt2.load_state_dict({name: torch.tensor(w) for name, w in _gpt2_tensors(model).items()})
        return build_bridge_from_module(
            gpt2, "GPT2LMHeadModel", hf_config=gpt2_config, model_name="minigpt"
        )


def _gpt2_tensors(model: GPT) -> dict[str, Array]:
    """The tensors as GPT-2 has them: a block's matrices are (in, out), and qkv has a bias."""
    tensors = {}
    for ours, tensor in variants.sharing_forward(dict(model.parameters), model.config).items():
        name = ".".join(GPT2_NAMES.get(part, part) for part in ours.split("."))
        tensors[name] = to_host(tensor).T if ours.startswith("blocks.") else to_host(tensor)
        if ours.endswith("qkv.weight"):
            tensors[name.replace("weight", "bias")] = np.zeros(len(tensor))
    return tensors
