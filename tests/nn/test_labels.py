"""Training on labels that are text."""

import numpy as np
import pytest

from autograd_lite import jit, nn

X = np.random.default_rng(0).normal(size=(60, 2))
NUMBERS = (X[:, 0] > 0).astype(int)
WORDS = np.array(["no", "yes"])[NUMBERS]
MODELS = [
    lambda: nn.MLP([2, 4, 2], rng=0),
    lambda: nn.MLP([2, 1], rng=0),
    lambda: nn.LogisticRegression(2),
    lambda: nn.SVM(2),
    lambda: nn.KernelSVM(X),
]


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize("form", [np.array, list, lambda y: y.astype(object), lambda y: y[:, None]])
def test_text_trains_as_its_numbers_do(make, form):
    model, twin = make(), make()
    history = nn.fit(model, X, form(WORDS), epochs=3, validation=(X, form(WORDS)))
    expected = nn.fit(twin, X, NUMBERS, epochs=3, validation=(X, NUMBERS))
    assert history.validation_loss == pytest.approx(expected.validation_loss)
    assert model.predict(X).tolist() == [model.classes_[i] for i in twin.predict(X)]
    assert model.cost(X, WORDS).item() == pytest.approx(twin.cost(X, NUMBERS).item())


def test_classes_outlast_a_checkpoint_and_a_fit_on_some_of_them(tmp_path):
    model, restored = MODELS[0](), MODELS[0]()
    nn.fit(model, X, WORDS, nn.cross_entropy, epochs=2)
    nn.fit(model, X[NUMBERS == 1], WORDS[NUMBERS == 1], epochs=1)
    nn.save(model, tmp_path / "model")
    nn.load(restored, tmp_path / "model")
    assert restored.classes_ == ("no", "yes")
    with pytest.raises(TypeError, match="outside jit"):
        jit(restored.predict)(X)
    nn.fit(restored, X, NUMBERS, epochs=1)
    assert restored.predict(X).dtype.kind == "i"


@pytest.mark.parametrize(
    ("model", "y", "options", "complaint"),
    [
        (nn.MLP([2, 3]), WORDS, {}, "2 distinct labels"),
        (nn.MLP([2, 1], output="linear"), WORDS, {}, "need numbers"),
        (nn.MLP([2, 2]), [*WORDS[1:], np.nan], {}, "entry 59 is nan"),
        (nn.MLP([2, 2]), WORDS, {"validation": (X[:1], ["maybe"])}, "'maybe' is not among"),
    ],
)
def test_labels_that_do_not_fit_are_refused(model, y, options, complaint):
    with pytest.raises(ValueError, match=complaint):
        nn.fit(model, X, y, **options)
    assert model.classes_ is None


def test_a_data_frame_with_a_column_of_text():
    pd = pytest.importorskip("pandas")
    pytest.importorskip("sklearn")
    frame, y = pd.DataFrame({"x": X[:, 0], "town": "Ely"}), pd.Series(WORDS, dtype="category")
    with pytest.raises(TypeError, match="'town'.*get_dummies"):
        nn.estimators.LogisticClassifier().fit(frame, y)
    model = nn.LogisticRegression(2)
    nn.fit(model, pd.get_dummies(frame), y)
    assert (model.predict(pd.get_dummies(frame)) == y).mean() > 0.9
