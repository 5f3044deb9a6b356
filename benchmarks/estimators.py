"""`fit` and `predict` beside scikit-learn's, with equal settings and with compile time included.

    python benchmarks/estimators.py [--data FOLDER] [--only TEXT] [--repeats N]

FOLDER holds mnist5k.npz (X, y) and spam.npz (X, y, Xtest, ytest). Without it, only small data is used.
Both sides get the same float64 features, which neither standardises.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from autograd_lite.nn import estimators
from harness import best_time, in_own_process, table, timed
from sklearn import datasets, linear_model, neural_network, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

SAME_COST = 1e-4  # scikit-learn's logistic regression may stop this far above the optimum, relatively


class Data(NamedTuple):
    X: np.ndarray
    X_test: np.ndarray
    y: np.ndarray
    y_test: np.ndarray


def split(X: np.ndarray, y: np.ndarray) -> Data:
    return Data(*train_test_split(X, y, test_size=0.2, random_state=0, stratify=y))


def networks(data: Data, hidden: int, epochs: int) -> tuple[Data, Any, Any]:
    batch, alpha = 64, 1e-4
    ours = estimators.MLPClassifier(
        hidden, epochs, batch, 1e-3, alpha * len(data.X) / batch, 0, standardize=False
    )
    theirs = neural_network.MLPClassifier(
        (hidden,), alpha=alpha, batch_size=batch, max_iter=epochs, n_iter_no_change=epochs, random_state=0
    )
    return data, ours, theirs


def logistic(data: Data) -> tuple[Data, Any, Any]:
    ours = estimators.LogisticClassifier(1.0, standardize=False)
    return data, ours, linear_model.LogisticRegression(alpha=1.0, max_iter=10_000)


def gaussian(data: Data) -> tuple[Data, Any, Any]:
    gamma = 1 / (data.X.shape[1] * data.X.var())
    ours = estimators.SVMClassifier(1.0, "gaussian", (2 * gamma) ** -0.5, standardize=False)
    return data, ours, svm.SVC(C=1.0, gamma=gamma)


def linear(data: Data, theirs: Any) -> tuple[Data, Any, Any]:
    return data, estimators.SVMClassifier(theirs.C, "linear", standardize=False), theirs


def workloads(folder: Path | None) -> dict[str, tuple[Data, Any, Any]]:
    X, y = datasets.load_digits(return_X_y=True)
    digits = split(X / 16, y)
    X, y = datasets.load_iris(return_X_y=True)
    iris, liblinear = split(scale(X), y), svm.LinearSVC(C=0.1, loss="hinge", max_iter=100_000)
    cases = {
        "MLPClassifier, iris": networks(iris, 100, 200),
        "MLPClassifier, digits": networks(digits, 100, 200),
        "LogisticRegression, iris": logistic(iris),
        "LogisticRegression, digits": logistic(digits),
        "SVC, iris": gaussian(iris),
        "SVC, digits": gaussian(digits),
        "LinearSVC, digits": linear(digits, liblinear),
    }
    if folder is None:
        return cases
    images, mail = np.load(folder / "mnist5k.npz"), np.load(folder / "spam.npz")
    mnist = split(images["X"] / 255, images["y"])
    spam = Data(mail["X"].astype(float), mail["Xtest"].astype(float), mail["y"], mail["ytest"])
    return cases | {
        "MLPClassifier, mnist5k": networks(mnist, 128, 30),
        "LogisticRegression, mnist5k": logistic(mnist),
        "SVC, mnist5k": gaussian(mnist),
        "SVC, mnist5k odd against even": gaussian(mnist._replace(y=mnist.y % 2, y_test=mnist.y_test % 2)),
        "SVC, spam, Gaussian": gaussian(spam),
        "SVC, spam, linear": linear(spam, svm.SVC(C=0.1, kernel="linear")),
        "LinearSVC, spam": linear(spam, liblinear),
    }


def loosest_tolerance(data: Data, ours: Any, theirs: Any) -> float:
    """The first `tol` at which scikit-learn's logistic regression reaches our cost."""
    optimum = clone(ours).fit(data.X, data.y).cost_
    for tol in 1e-4 * 0.5 ** np.arange(20):
        fitted = clone(theirs).set_params(tol=tol).fit(data.X, data.y)
        penalty = fitted.alpha * np.sum(fitted.coef_**2) / (2 * len(data.X))
        if log_loss(data.y, fitted.predict_proba(data.X)) + penalty <= optimum * (1 + SAME_COST):
            return float(tol)
    raise RuntimeError("scikit-learn did not reach the same cost.")


def measure(estimator: Any, data: Data) -> tuple[float, float, float]:
    """Milliseconds for the process's first fit and for a prediction, and the held-out accuracy in percent."""
    warnings.filterwarnings("ignore", "Stochastic Optimizer", ConvergenceWarning)  # the epochs are fixed
    _, fit = timed(lambda: estimator.fit(data.X, data.y))
    predict = best_time(lambda: estimator.predict(data.X_test), 0.1)
    return 1e3 * fit, 1e3 * predict, 100 * estimator.score(data.X_test, data.y_test)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--only", default="", metavar="TEXT", help="the workloads whose name holds TEXT")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="report the best of N processes")
    options = parser.parse_args()
    chosen = {name: case for name, case in workloads(options.data).items() if options.only in name}
    if not chosen:
        parser.error(f"no workload's name holds {options.only!r}")
    fits, predictions = {}, {}
    for name, (data, ours, theirs) in chosen.items():
        if isinstance(ours, estimators.LogisticClassifier):
            theirs.set_params(tol=in_own_process(loosest_tolerance, data, ours, theirs))
        runs = [
            [in_own_process(measure, each, data) for each in (ours, theirs)] for _ in range(options.repeats)
        ]
        fit, predict, accuracy = np.min(runs, axis=0).T
        fits[name] = compared(*fit) | {"our accuracy": accuracy[0], "their accuracy": accuracy[1]}
        predictions[name] = compared(*predict)
    print(table("fit, in milliseconds", fits), table("predict, in milliseconds", predictions), sep="\n")


def compared(ours: float, theirs: float) -> dict[str, float]:
    return {"autograd-lite": ours, "scikit-learn": theirs, "times faster": theirs / ours}


if __name__ == "__main__":
    main()
