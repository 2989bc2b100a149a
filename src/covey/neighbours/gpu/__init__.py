"""The exact neighbour graph on an NVIDIA GPU. Its modules import PyTorch and Triton."""
