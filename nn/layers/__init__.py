"""The layers that networks are built from."""

# Pickles of version 0.1.0 look for these here.
from .basic import Embedding, Flatten, Linear, ReLU, Sequential, Sigmoid, Tanh  # noqa: F401
