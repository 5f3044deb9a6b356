"""Fit NIST's nonlinear regression problems with exact Jacobians, and count the digits that are right.

    python benchmarks/nist.py FOLDER

FOLDER holds the .dat files of NIST's Statistical Reference Datasets for nonlinear regression.
"""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

import autograd_lite as al

FUNCTIONS = {"exp": np.exp, "log": np.log, "sin": np.sin, "cos": np.cos, "arctan": np.arctan, "pi": np.pi}


def read(path: Path) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]:
    """The residual function, and a row per parameter: two starts, the certified value and its deviation."""
    text = path.read_text()
    lines = text.splitlines()
    table = np.array([row.split() for row in re.findall(r"^ *b\d+ *=(.*)$", text, re.M)], float)
    data = dict(zip(lines[59].split()[1:], np.loadtxt(lines[60:]).T))
    model = re.search(r"^ *(y|log\[y\]) *=(.*?)\+ *e *$", text[text.index("Model:") :], re.M | re.S)
    formula = (
        " ".join(f"({model[2]}) - {model[1]}".split()).replace("[", "(").replace("]", ")") if model else ""
    )
    if not re.fullmatch(rf"(?:{'|'.join(FUNCTIONS)}|[bxy\d.+\-*/() ])+", formula):  # arithmetic only
        raise SystemExit(f"{path} does not state a model in NIST's format.")
    code = compile(formula, path.name, "eval")

    def residuals(b: np.ndarray) -> np.ndarray:
        return eval(code, FUNCTIONS | data | {f"b{i + 1}": b[i] for i in range(len(b))})

    return residuals, table


def digits(found: np.ndarray, certified: np.ndarray) -> float:
    """How many digits of the worst entry agree. NIST certifies 11."""
    return float(-np.log10(np.max(np.abs(found / certified - 1), initial=1e-11)))


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit NIST's nonlinear regression problems.")
    parser.add_argument("folder", type=Path, help="the folder of .dat files")
    paths = sorted(parser.parse_args().folder.glob("*.dat"))
    if not paths:
        parser.error("that folder has no .dat files")
    print(f"{'digits right':<12} {'start 1':>8} {'start 2':>8} {'deviations':>11}")
    scores = []
    for path in paths:
        residuals, table = read(path)
        *starts, certified, deviations = table.T
        jacobian = al.jacobian(residuals)
        with np.errstate(all="ignore"):  # a trial step may overflow
            fits = [
                least_squares(residuals, start, jacobian, xtol=1e-15, ftol=1e-15, gtol=1e-15, max_nfev=10_000)
                for start in starts
            ]
        J = jacobian(certified)
        # The certified sum of squares: rounding the parameters to 11 digits would swamp Lanczos1's 1e-25.
        squares = float(path.read_text().split("Residual Sum of Squares:")[1].split()[0])
        spread = np.linalg.norm(np.linalg.inv(np.linalg.qr(J, "r")), axis=1)
        errors = spread * np.sqrt(squares / (len(J) - len(certified)))
        scores.append([*(digits(fit.x, certified) for fit in fits), digits(errors, deviations)])
        print("{:<12} {:8.1f} {:8.1f} {:11.1f}".format(path.stem, *scores[-1]))
    good = np.array(scores) >= 6
    print(f"6 digits in {good[:, :2].sum()} of {2 * len(paths)} fits", end=", ")
    print(f"and in {good[:, 2].sum()} of {len(paths)} sets of standard deviations.")
    raise SystemExit(not good.all())


if __name__ == "__main__":
    main()
