"""Ready-made models."""

# Pickles of version 0.1.0 look for these here.
from .classic import MLP, SVM, LogisticRegression  # noqa: F401
