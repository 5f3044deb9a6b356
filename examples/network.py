"""Each hidden unit adds a crease to a network's boundary. Two are too few to close a ring."""

import matplotlib.pyplot as plt
from autograd_lite.nn.estimators import MLPClassifier
from sklearn.datasets import make_circles
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.model_selection import train_test_split

X, y = make_circles(400, noise=0.12, factor=0.45, random_state=0)
X, X_test, y, y_test = train_test_split(X, y, random_state=0)

figure, axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
for ax, hidden in zip(axes, [2, 4, 50]):
    model = MLPClassifier(hidden, lr=0.01, random_state=1).fit(X, y)
    shading = DecisionBoundaryDisplay.from_estimator(
        model, X, response_method="predict_proba", ax=ax, eps=0.3, cmap="coolwarm", alpha=0.3
    )
    ax.contour(shading.xx0, shading.xx1, shading.response, [0.5], colors="black")
    ax.scatter(*X.T, c=y, cmap="coolwarm", s=14)
    ax.set_title(f"{hidden} hidden units: test accuracy {model.score(X_test, y_test):.0%}")
    print(ax.get_title())
figure.savefig("network.png")
print("Saved network.png")
