"""Logistic regression on polynomial features: a line, a good curve, and one that overfits."""

import matplotlib.pyplot as plt
from autograd_lite.nn.estimators import LogisticClassifier
from sklearn.datasets import make_moons
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.model_selection import train_test_split

X, y = make_moons(200, noise=0.3, random_state=0)
X, X_test, y, y_test = train_test_split(X, y, random_state=0)

figure, axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
for ax, (degree, lam) in zip(axes, [(1, 1.0), (3, 0.1), (12, 1e-6)]):
    model = LogisticClassifier(lam, degree).fit(X, y)
    shading = DecisionBoundaryDisplay.from_estimator(
        model, X, response_method="predict_proba", ax=ax, eps=0.3, cmap="coolwarm", alpha=0.3
    )
    ax.contour(shading.xx0, shading.xx1, shading.response, [0.5], colors="black")
    ax.scatter(*X.T, c=y, cmap="coolwarm", s=14)
    ax.set_title(f"degree {degree}, lam {lam:g}: test accuracy {model.score(X_test, y_test):.0%}")
    print(ax.get_title())
figure.savefig("logistic_regression.png")
print("Saved logistic_regression.png")
