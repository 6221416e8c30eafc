"""A GPT whose forward pass, backward pass and optimiser are written by hand.

Three files define all that training computes: layers.py, transformer.py and adam.py. Read them
after experiments/minimal.py, which trains with nothing else. docs/code.md maps the other files.

They add two letters to the legend in layers.py: R runs are trained side by side in a stack, and
each has P parameters.
"""

from minigpt.check import check_gradients
from minigpt.config import Config
from minigpt.lens import to_transformer_lens
from minigpt.model import GPT, generate
from minigpt.optimiser import Adam
from minigpt.schedule import Schedule
from minigpt.storage import load, save

__all__ = ["GPT", "Adam", "Config", "Schedule", "generate", "load", "save"]
__all__ += ["check_gradients", "to_transformer_lens"]
