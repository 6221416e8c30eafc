"""Internal. Two stand-ins for the whole model: step.c on a CPU, and step.cu on a GPU. Each gives
the losses, the gradient, greedy decoding and Adam. fast.py chooses. A reader can skip them all."""
