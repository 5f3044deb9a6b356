"""SciPy's names, for the functions that SciPy does not hand over to a Tensor."""

from importlib import import_module
from types import ModuleType

__all__ = ["integrate", "linalg", "signal", "spatial", "special", "stats"]


def __getattr__(name: str) -> ModuleType:
    """Load each part when it is first used, as SciPy does."""
    if name not in __all__:
        raise AttributeError(f"{__name__} has only {', '.join(__all__)}. Import {name} from scipy itself.")
    return import_module(f".{name}", __name__)


def __dir__() -> list[str]:
    return __all__
