"""Why a model is bad, and what to try next. It works with any scikit-learn estimator."""

try:
    import matplotlib  # noqa: F401
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'nn.diagnostics needs scikit-learn and matplotlib. In a clone of this project: pip install ".[learn]"'
    ) from error

from .curves import learning_curve
from .selecting import select
from .splitting import Split, split
from .suggesting import suggest_model
from .verdicts import diagnose

__all__ = [
    "Split",
    "diagnose",
    "learning_curve",
    "select",
    "split",
    "suggest_model",
]
