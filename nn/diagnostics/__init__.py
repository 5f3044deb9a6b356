"""Why a model is bad, and what to try next. It works with any scikit-learn estimator."""

try:
    import matplotlib  # noqa: F401
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'nn.diagnostics needs scikit-learn and matplotlib. In a clone of this project: pip install ".[learn]"'
    ) from error

from .comparing import compare
from .curves import learning_curve
from .mistakes import error_analysis
from .reporting import report
from .selecting import select
from .splitting import Split, split
from .suggesting import suggest_model
from .thresholds import tune_threshold
from .verdicts import diagnose

__all__ = [
    "Split",
    "compare",
    "diagnose",
    "error_analysis",
    "learning_curve",
    "report",
    "select",
    "split",
    "suggest_model",
    "tune_threshold",
]
