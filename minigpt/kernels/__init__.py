"""Internal. Two stand-ins for the whole model: step.c on a CPU, and step.cu on a GPU. Each gives
the losses, the gradient and greedy decoding. fast.py chooses. A reader can skip them all."""
