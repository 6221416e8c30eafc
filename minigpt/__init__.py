"""A GPT whose forward pass, backward pass and optimiser are written by hand.

Read in this order: config, layers, attention, heads, transformer, model, adam, decode.
One legend for every shape:

    R  runs trained side by side     C  width          V  tokens in the vocabulary
    B  sequences in a batch          H  heads          P  parameters of one run
    T  tokens in a sequence          D  C / H          N  B·T

`dx` is the gradient of the loss with respect to `x`, and has its shape.
"""

from minigpt.adam import Adam
from minigpt.check import check_gradients
from minigpt.config import Config
from minigpt.lens import to_transformer_lens
from minigpt.model import GPT, generate
from minigpt.schedule import Schedule
from minigpt.storage import load, save

__all__ = ["GPT", "Adam", "Config", "Schedule", "generate", "load", "save"]
__all__ += ["check_gradients", "to_transformer_lens"]
