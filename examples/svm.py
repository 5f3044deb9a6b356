"""Support vector machines with three kernels: the boundary, the margins and the support vectors."""

import matplotlib.pyplot as plt
from autograd_lite.nn.estimators import SVMClassifier
from sklearn.datasets import make_moons
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.model_selection import train_test_split

X, y = make_moons(200, noise=0.2, random_state=0)
X, X_test, y, y_test = train_test_split(X, y, random_state=0)

figure, axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
for ax, kernel in zip(axes, ["linear", "polynomial", "gaussian"]):
    model = SVMClassifier(C=10, kernel=kernel).fit(X, y)
    lines = {"levels": [-1, 0, 1], "linestyles": ["--", "-", "--"], "colors": "black"}
    DecisionBoundaryDisplay.from_estimator(model, X, ax=ax, eps=0.3, plot_method="contour", **lines)
    ax.scatter(*X.T, c=y, cmap="coolwarm", s=14)
    ax.scatter(*X[model.support_].T, s=70, facecolors="none", edgecolors="gray")
    ax.set_title(f"{kernel}: test accuracy {model.score(X_test, y_test):.0%}")
    print(ax.get_title())
figure.savefig("svm.png")
print("Saved svm.png")
