"""All the diagnostics on one HTML page that needs no other file, the verdict first."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.base import clone

from .comparing import Comparison
from .curves import LearningCurve
from .markup import render
from .mistakes import ErrorAnalysis, error_analysis, fitted
from .results import Result
from .selecting import Selection, select
from .splitting import Split
from .suggesting import Suggestion
from .thresholds import Threshold, threshold_of
from .trials import ErrorFunction, check_inputs, one_line
from .verdicts import Diagnosis, diagnose

_ORDER = (
    Diagnosis,
    LearningCurve,
    Selection,
    Comparison,
    ErrorAnalysis,
    Threshold,
    Suggestion,
    Split,
    Result,
)


class Report:
    """`.results` in the order of the page. It prints, shows in a notebook, and saves itself."""

    def __init__(self, results: Sequence[Result], title: str, subject: str = "") -> None:
        self.results = sorted(results, key=lambda x: [isinstance(x, kind) for kind in _ORDER].index(True))
        self.title, self._subject = title, subject

    def html(self) -> str:
        """The whole page."""
        style = Path(__file__).with_name("report.css").read_text("utf-8")
        links = [t'<a href="#part-{i}">{x.title}</a>' for i, x in enumerate(self.results)]
        parts = [t'<div id="part-{i}">{x._repr_html_():raw}</div>' for i, x in enumerate(self.results)]
        return render(
            t'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            t'<meta name="viewport" content="width=device-width, initial-scale=1">'
            t"<title>{self.title}</title><style>{style:raw}</style></head><body><main>"
            t"<header><h1>{self.title}</h1><p>{self._subject}</p><nav>{links}</nav></header>"
            t"{parts}</main></body></html>\n"
        )

    def save(self, path: str | PathLike[str]) -> Path:
        """Write the page, and give its path."""
        Path(path).write_bytes(self.html().encode())
        return Path(path)

    def __repr__(self) -> str:
        return "\n\n\n".join(map(repr, self.results))

    def _repr_html_(self) -> str:
        return "".join(result._repr_html_() for result in self.results)  # the notebook keeps its own style


def report(
    *items: Any,
    grid: Any = None,
    target_error: float | None = None,
    slices: Any = None,
    path: str | PathLike[str] | None = None,
    title: str = "Model report",
    error: ErrorFunction | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Report:
    """Gather results on one page, and save it if there is a `path`. The test part is never measured.

    `report(estimator, data)` runs each diagnostic on copies of the estimator, at the best settings of `grid`
    if there is one. The result of `select` may stand for the estimator. Other results among `items` are shown
    as they are, and not run again.
    """
    if path is None and items and isinstance(items[-1], (str, PathLike)):
        items, path = items[:-1], items[-1]
    if path is not None and not Path(path).parent.is_dir():
        raise FileNotFoundError(f"There is no folder {str(Path(path).parent)!r} to save the report in.")
    results = [item for item in items if isinstance(item, Result)]
    estimators = [item for item in items if not isinstance(item, Result)]
    data, chosen = _first(Split, results), _first(Selection, results)
    if not items or len(estimators) > 1 or (estimators and data is None):
        raise TypeError("Write report(estimator, split(X, y)), or report(*results).")

    sweep: dict[str, Any] = {"error": error, "n_jobs": n_jobs, "progress": progress}
    subject = ""
    if data is not None and (estimators or chosen):
        estimator = estimators[0] if estimators else chosen.model
        check_inputs(estimator, data)
        if grid is not None:
            chosen = select(estimator, grid, data, **sweep)
            results.append(chosen)
        # A model that the user fitted may have seen the validation rows, so a copy is fitted afresh.
        model = chosen.model if grid is not None or not estimators else fitted(clone(estimator), data)
        results += list(_missing(results, model, data, target_error, slices, sweep))
        subject = one_line(model)
    elif any(option is not None for option in (grid, target_error, slices)):
        raise TypeError("grid, target_error and slices need something to run: report(estimator, data, ...).")

    page = Report(results, title, subject)
    if path is not None:
        page.save(path)
    return page


def _first(kind: type, results: Sequence[Result]) -> Any:
    return next((result for result in results if isinstance(result, kind)), None)


def _missing(
    given: Sequence[Result], model: Any, data: Split, target: float | None, slices: Any, sweep: dict[str, Any]
) -> Iterator[Result]:
    """The diagnostics that are not yet among those given, the quick ones first."""
    if not _first(ErrorAnalysis, given):
        yield error_analysis(model, data, slices, error=sweep["error"])
    if not _first(Threshold, given) and (threshold := threshold_of(model, data)):
        yield threshold
    if not _first(Diagnosis, given):
        yield diagnose(model, data, target_error=target, **sweep)
