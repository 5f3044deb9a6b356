"""How often `diagnose` is right on made-up problems whose fault is known by construction.

python benchmarks/verdicts.py [--seeds 10] [--first-seed 1000] [--tuning]
"""

import argparse
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from autograd_lite.nn.diagnostics import Split, diagnose
from autograd_lite.nn.estimators import (
    LinearRegressor,
    LogisticClassifier,
    MLPClassifier,
    MLPRegressor,
    SVMClassifier,
)
from joblib import Parallel, delayed
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier as SklearnMLP
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

SHAPES: dict[str, Callable[[Any], Any]] = {
    "plane": lambda X: X[:, 0] - X[:, 1],
    "bowl": lambda X: X[:, 0] ** 2 + X[:, 1] ** 2 - 1.386,
    "saddle": lambda X: 1.5 * X[:, 0] * X[:, 1],
    "wave": lambda X: 1.5 * np.sin(2.5 * X[:, 0]) + 0.3 * X[:, 1],
    "vee": lambda X: 2 * abs(X[:, 0]) - 1.35 + 0.4 * X[:, 1],
    "slope": lambda X: X[:, 0] + 0.7 * X[:, 1] - 0.5 * X[:, 2],
    "ripple": lambda X: 1.5 * np.cos(1.5 * X[:, 0] + X[:, 1]) + 0.3 * X[:, 2],
    "rare": lambda X: X[:, 0] ** 2 + X[:, 1] ** 2 - 6,  # positive for one row in twenty
}
# The fault, the estimator, the true function, training rows, and features (at most three of which matter).
TUNING = [
    ("high bias", LinearRegressor(), "bowl", 300, 2),
    ("high bias", LogisticRegression(), "saddle", 400, 2),
    ("high bias", LogisticClassifier(), "rare", 800, 2),
    ("high variance", LinearRegressor(degree=4), "plane", 50, 3),
    ("high variance", SVC(C=100, gamma=100), "plane", 200, 3),
    ("both", LinearRegression(), "bowl", 100, 40),
    ("fine", LinearRegressor(degree=2), "bowl", 300, 2),
    ("fine", LogisticRegression(), "plane", 600, 2),
    ("not converged", SklearnMLP((30,), max_iter=3, learning_rate_init=0.01), "saddle", 300, 2),
    ("too little data", LinearRegressor(), "plane", 6, 2),
    ("high bias", Ridge(alpha=3000), "plane", 300, 3),
    ("high bias", Lasso(alpha=0.01), "wave", 400, 3),
    ("high bias", SVMClassifier(kernel="linear"), "bowl", 300, 2),
    ("high bias", DecisionTreeClassifier(max_depth=1), "plane", 500, 2),
    ("high bias", MLPRegressor(hidden=(1,), epochs=100, lr=0.02), "saddle", 300, 2),
    ("high variance", DecisionTreeRegressor(), "plane", 150, 6),
    ("high variance", KNeighborsClassifier(1), "plane", 200, 12),
    ("high variance", SVMClassifier(C=100, sigma=0.05), "bowl", 200, 3),
    ("high variance", make_pipeline(PolynomialFeatures(5), LinearRegression()), "saddle", 70, 3),
    ("high variance", LinearRegressor(), "plane", 50, 40),
    ("both", LinearRegressor(), "wave", 120, 45),
    ("both", LogisticClassifier(), "bowl", 200, 40),
    ("fine", Ridge(), "plane", 300, 5),
    ("fine", make_pipeline(PolynomialFeatures(2), Ridge()), "saddle", 300, 2),
    ("fine", LogisticClassifier(lam=0.1, degree=2), "bowl", 1500, 2),
    ("fine", SVC(kernel="linear"), "plane", 600, 2),
    ("not converged", MLPRegressor(hidden=(30,), epochs=2), "bowl", 300, 2),
    ("not converged", MLPRegressor(hidden=(30,), epochs=60, lr=1e-5), "plane", 300, 2),
    ("too little data", KNeighborsRegressor(2), "bowl", 8, 2),
    ("too little data", LogisticRegression(), "plane", 8, 2),
]
HELD_OUT = [
    ("high bias", LinearRegressor(lam=5000), "slope", 400, 4),
    ("high bias", LinearRegression(), "ripple", 500, 3),
    ("high bias", LogisticClassifier(), "vee", 500, 3),
    ("high bias", SVC(kernel="linear"), "ripple", 400, 3),
    ("high bias", DecisionTreeRegressor(max_depth=1), "vee", 500, 3),
    ("high variance", LinearRegressor(degree=5), "vee", 70, 3),
    ("high variance", KNeighborsRegressor(1), "slope", 150, 8),
    ("high variance", DecisionTreeClassifier(), "slope", 150, 10),
    ("high variance", SVMClassifier(C=30, sigma=0.1), "ripple", 250, 4),
    ("high variance", Ridge(alpha=0.001), "slope", 60, 50),
    ("both", Ridge(), "vee", 110, 40),
    ("both", LogisticRegression(), "vee", 200, 45),
    ("fine", LinearRegressor(), "slope", 400, 6),
    ("fine", Lasso(alpha=0.001), "slope", 300, 3),
    ("fine", SVMClassifier(kernel="linear"), "slope", 800, 3),
    ("fine", make_pipeline(PolynomialFeatures(3), Ridge()), "bowl", 500, 2),
    ("not converged", MLPRegressor(hidden=(20, 20), epochs=1), "vee", 300, 3),
    ("not converged", MLPClassifier(hidden=(30,), epochs=1, lr=0.001), "bowl", 400, 2),
    ("too little data", Ridge(), "slope", 7, 3),
    ("too little data", SVMClassifier(), "vee", 9, 3),
]


def problem(estimator: Any, shape: str, rows: int, features: int, seed: int) -> tuple[Split, float]:
    """Data with 500 validation rows, and the least error that any model can have on average."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows + 500, features))
    signal = SHAPES[shape](X)
    if estimator.__sklearn_tags__().estimator_type == "classifier":
        least = 0.005 if shape == "rare" else rng.uniform(0.03, 0.08)
        y = (signal > 0) ^ (rng.random(len(X)) < least)
        y[:2] = True, False  # so that even the fewest rows hold both classes
    else:
        noise, unit = rng.uniform(0.2, 0.5), 10 ** rng.uniform(0, 4)
        y, least = unit * (signal + noise * rng.normal(size=len(X))), (unit * noise) ** 2 / 2
    return Split(train=(X[:rows], y[:rows]), validation=(X[rows:], y[rows:])), least


def verdicts(case: tuple[Any, ...], seed: int) -> list[str]:
    """With the least error as the target, and with no target."""
    _, estimator, shape, rows, features = case
    data, least = problem(estimator, shape, rows, features, seed)
    return [diagnose(estimator, data, target, progress=False).verdict for target in (least, None)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--tuning", action="store_true", help="the problems that the rule was developed on")
    options = parser.parse_args()
    cases, right = TUNING if options.tuning else HELD_OUT, []
    print("right with a target, right without, fault, problem, wrong verdicts")
    for number, case in enumerate(cases):
        seeds = options.first_seed + number * options.seeds + np.arange(options.seeds)
        found = np.array(Parallel(-1)(delayed(verdicts)(case, seed) for seed in seeds))
        right.append((found == case[0]).mean(axis=0))
        wrong = [dict(Counter(column[column != case[0]].tolist())) for column in found.T]
        name = f"{type(case[1]).__name__} on a {case[2]}"
        print(f"{right[-1][0]:5.0%} {right[-1][1]:5.0%}  {case[0]:16}{name:36}", *wrong, flush=True)
    given, assumed = np.mean(right, axis=0)
    print(f"Of {len(cases) * options.seeds}: {given:.1%} right with a target, {assumed:.1%} without.")


if __name__ == "__main__":
    main()
