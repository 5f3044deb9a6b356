"""Why is the model bad, what should change, and did the change help? It ends in one HTML page."""

from autograd_lite.nn import diagnostics as dx
from autograd_lite.nn.estimators import LogisticClassifier
from sklearn.datasets import make_moons

X, y = make_moons(1500, noise=0.25, random_state=0)
data = dx.split(X, y, seed=0)

line = LogisticClassifier()
print(dx.diagnose(line, data, target_error=0.06))  # high bias: try polynomial terms

best = dx.select(line, {"degree": [1, 3, 5, 7, 9], "lam": [0.01, 1]}, data)
change = dx.compare(line, best, data)
print(best, change, sep="\n\n")

slices = {"middle": lambda X: abs(X[:, 0] - 0.5) < 0.75, "left": X[:, 0] < -0.25, "right": X[:, 0] > 1.25}
dx.report(best, change, data, target_error=0.06, slices=slices, path="report.html")
print(f"Saved report.html. The test error, measured once at the end: {best.test_error():.3f}")
