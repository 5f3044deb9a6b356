"""`fit`, and all that a training run needs."""
