"""Build a graph, call backward, draw it, then train three models as native code."""

import numpy as np

import autograd_lite as al
from autograd_lite import Value, nn, viz

# The chain rule, on single numbers.
a, b, c = Value(5, name="a"), Value(3, name="b"), Value(2, name="c")
u = b * c
v = a + u
J = 3 * v
u.name, v.name, J.name = "u", "v", "J"
J.backward()

print(viz.explain(J))
viz.draw(J).save("graph.svg")
print("\nThe picture is in graph.svg.\n")

# Two interleaved half moons, which no straight line can separate.
rng = np.random.default_rng(0)
y = rng.integers(2, size=1000)
angle = rng.uniform(0, np.pi, len(y))
upper = np.column_stack([np.cos(angle), np.sin(angle)])
X = np.where(y[:, None] == 0, upper, [1, 0.5] - upper) + rng.normal(0, 0.15, upper.shape)
X_train, y_train, X_test, y_test = X[:500], y[:500], X[500:], y[500:]


def train(model: nn.LogisticRegression | nn.MLP | nn.SVM) -> float:
    """Minimise the model's cost on the training rows, and return the last one."""
    optimizer = nn.Adam(model.parameters(), lr=0.02)

    @al.jit  # remove this line and the results are the same
    def step(X: np.ndarray, y: np.ndarray) -> al.Tensor:
        optimizer.zero_grad()
        cost = model.cost(X, y)
        cost.backward()
        optimizer.step()
        return cost

    for _ in range(1000):
        cost = step(X_train, y_train)
    return cost.item()


for model in (nn.LogisticRegression(2), nn.MLP([2, 16, 16, 2], rng=0), nn.SVM(2)):
    cost = train(model)
    accuracy = np.mean(model.predict(X_test) == y_test)
    print(f"{type(model).__name__:<18}  cost {cost:8.4f}  accuracy on new points {accuracy:.1%}")
