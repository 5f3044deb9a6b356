import sys

import numpy as np
import pytest

from autograd_lite import nn

rng = np.random.default_rng(0)
X = rng.normal(size=(101, 3))
y = (X @ [1.0, -2.0, 0.5] + rng.normal(size=101) > 0).astype(int)
WEIGHTS = rng.integers(0, 4, 101)


def network(**options):
    return nn.MLP([3, 8, 2], rng=0, **options)


def vector(model):
    return np.concatenate([p.numpy().ravel() for p in model.parameters()])


def trained(*args, **options):
    model = network()
    nn.fit(model, *args, **options)
    return vector(model)


def test_full_batches_match_a_loop_by_hand():
    model, losses = network(), []
    optimizer = nn.SGD(model.parameters(), lr=0.1)
    for _ in range(5):
        optimizer.zero_grad()
        cost = model.cost(X, y, lam=2.0)
        cost.backward()
        optimizer.step()
        losses.append(cost.item())
    other = network()
    history = nn.fit(other, X, y, optimizer=nn.SGD, lr=0.1, epochs=5, lam=2.0)
    np.testing.assert_allclose(history.loss, losses)
    np.testing.assert_allclose(vector(other), vector(model))
    assert not history.compiled and not other.training


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_compiled_matches_eager_with_every_option(dtype):
    options = {"batch_size": 4, "epochs": 20, "lam": 1.0, "sample_weight": WEIGHTS, "validation": 0.2}
    options |= {"schedule": "cosine", "clip": 1.0, "seed": 0}
    fast, slow = (nn.fit(network(dtype=dtype), X, y, compile=each, **options) for each in (True, False))
    assert fast.compiled and not slow.compiled
    np.testing.assert_allclose(fast.loss, slow.loss, rtol=1e-4)
    np.testing.assert_allclose(fast.validation_loss, slow.validation_loss, rtol=1e-4)


def test_the_seed_decides_the_shuffle():
    first, again, other = (trained(X, y, batch_size=16, epochs=2, seed=seed) for seed in (0, 0, 1))
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("batch_size", [None, 1, 10, 32])
@pytest.mark.parametrize("kind", ["cost", "loss", "svm"])
def test_batches_estimate_the_cost_of_all_rows(kind, batch_size, weights):
    model, options = (nn.SVM(3), {"C": 3.0}) if kind == "svm" else (nn.LogisticRegression(3), {"lam": 3.0})
    model.weight.data = [[0.5, -1.0, 2.0]]
    loss = nn.logistic_loss if kind == "loss" else None
    history = nn.fit(
        model, X, y, loss, lr=0, epochs=1, batch_size=batch_size, sample_weight=weights, **options
    )
    assert history.loss[0] == pytest.approx(model.cost(X, y, sample_weight=weights, **options).item())


def test_lists_frames_and_batches_are_like_arrays():
    pandas = pytest.importorskip("pandas")
    expected = trained(X, y, epochs=3, lr=0.1, lam=1.0)
    for data in (X.tolist(), y.tolist()), (pandas.DataFrame(X), pandas.Series(y)), ([(X, y)],):
        np.testing.assert_allclose(trained(*data, epochs=3, lr=0.1, lam=1.0), expected)


def test_a_memory_map_is_read_in_pieces(tmp_path, monkeypatch):
    pixels = (abs(X) * 20).astype(np.uint8)
    np.save(tmp_path / "X.npy", pixels)
    monkeypatch.setattr(sys.modules[nn.fit.__module__.replace("fitting", "batches")], "_PIECE_BYTES", 24 * 30)
    sizes = set()

    def loss(scores, targets):
        sizes.add(len(targets))
        return nn.cross_entropy(scores, targets)

    mapped = trained(np.load(tmp_path / "X.npy", mmap_mode="r"), y, loss, epochs=3, lam=1.0)
    assert sizes == {30, 11}
    np.testing.assert_allclose(mapped, trained(pixels, y, epochs=3, lam=1.0))


def test_each_row_comes_once_an_epoch_and_never_alone():
    seen = []

    def loss(scores, targets):
        seen.append(targets)
        return scores.mean()

    nn.fit(network(), X, np.arange(101), loss, batch_size=25, epochs=1)
    assert list(map(len, seen)) == [25, 25, 25, 26]
    assert sorted(np.concatenate(seen)) == list(range(101))


def test_batches_that_run_dry_are_refused():
    with pytest.raises(ValueError, match="only once"):
        nn.fit(network(), ((X, y) for _ in range(2)), epochs=2)
    assert len(nn.fit(network(), ((X, y) for _ in range(2)), epochs=1)) == 1

    class Once:
        batches = iter([(X, y)])

        def __iter__(self):
            return self.batches

    with pytest.raises(ValueError, match="gave none"):
        nn.fit(network(), Once(), epochs=2)


class Noisy(nn.Module):
    def __init__(self):
        self.inner, self.rng, self.calls = network(), np.random.default_rng(0), 0

    def forward(self, x):
        self.calls += 1
        return self.inner(x + self.rng.normal(size=x.shape))


def test_falling_back_to_eager_does_nothing_twice():
    models, log = (Noisy(), Noisy()), []

    def loss(scores, targets):
        log.append(1)
        return nn.cross_entropy(scores, targets)

    history = nn.fit(models[0], X, y, loss, epochs=300)
    nn.fit(models[1], X, y, loss, epochs=300, compile=False)
    assert history.why_eager and not history.compiled
    assert (models[0].calls, len(log)) == (300, 600)
    assert (vector(models[0]) == vector(models[1])).all()


def test_early_stopping_keeps_the_best_weights():
    model = network()
    history = nn.fit(model, X[:20], y[:20], lr=0.05, epochs=300, validation=(X[20:], y[20:]), patience=5)
    assert history.stopped == "early" and len(history) == history.best_epoch + 6
    assert model.cost(X[20:], y[20:]).item() == pytest.approx(min(history.validation_loss))
    assert "stopped early" in repr(history)


def test_validation_runs_in_eval_mode():
    class Moody(nn.Linear):
        def forward(self, x):
            return super().forward(x) * 0 + self.training

    options = {"epochs": 2, "validation": 0.2}
    history = nn.fit(Moody(3, 1).eval(), X, y, lambda scores, _: scores.mean(), **options)
    assert (history.loss, history.validation_loss) == ([1, 1], [0, 0])


@pytest.mark.parametrize("batch_size", [None, 10])
def test_divergence_leaves_finite_weights(batch_size):
    model = nn.Linear(3, 1, rng=0)
    optimizer = nn.SGD(model.parameters(), lr=50.0, momentum=0.5)
    with pytest.raises(nn.DivergenceError, match="smaller lr") as caught:
        nn.fit(model, X, y, nn.mse_loss, optimizer=optimizer, epochs=1000, batch_size=batch_size, seed=0)
    assert np.isfinite(caught.value.history.loss).all() and len(caught.value.history) > 1
    assert np.isfinite(vector(model)).all() and abs(vector(model)).max() > 1e6
    assert all(np.isfinite(v.data).all() for v in optimizer.velocities)


def test_ctrl_c_returns_the_history():
    def schedule(epoch, epochs):
        if epoch == 3:
            raise KeyboardInterrupt
        return 1.0

    model = network()
    with pytest.warns(UserWarning, match="interrupted"):
        history = nn.fit(model, X, y, schedule=schedule)
    assert history.stopped == "interrupted" and len(history) == 3
    assert (vector(model) == trained(X, y, epochs=3)).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": y[1:]}, "101 rows"),
        ({"y": None}, "y is missing"),
        ({"y": np.arange(len(y)).astype(str)}, "101 distinct labels"),
        ({"y": np.r_[y[1:], 7]}, "Got 7"),
        ({"X": np.r_[X[1:], [[np.inf, 0, 0]]]}, "X holds NaN"),
        ({"batch_size": 0}, "batch_size"),
        ({"validation": 1.0}, "cannot split"),
        ({"validation": (X[:, :2], y)}, "features"),
        ({"sample_weight": -WEIGHTS}, "0 or more"),
        ({"schedule": "linear"}, "not a schedule"),
        ({"epoch": 3}, "Unknown option"),
        ({"optimizer": nn.SGD(network().parameters())}, "none of this model"),
    ],
)
def test_bad_input_changes_nothing(changes, message):
    model = network()
    with pytest.raises((TypeError, ValueError), match=message):
        nn.fit(model, **{"X": X, "y": y, "batch_size": 10, "epochs": 2, "seed": 0} | changes)
    assert (vector(model) == vector(network())).all()


def test_schedules():
    def rates(schedule):
        model = network()
        optimizer = nn.SGD(model.parameters(), lr=0.5)
        history = nn.fit(model, X, y, optimizer=optimizer, epochs=4, schedule=schedule)
        assert optimizer.lr == 0.5
        return np.array(history.lr) / 0.5

    np.testing.assert_allclose(rates("cosine"), [1, 0.85355339, 0.5, 0.14644661])
    np.testing.assert_allclose(rates(nn.cosine_schedule(0.2, warmup=2)), [1 / 3, 2 / 3, 1, 0.6])
    np.testing.assert_allclose(rates(nn.step_schedule(3, 0.5)), [1, 1, 1, 0.5])


def test_the_bar_shows_only_when_wanted(capsys):
    nn.fit(network(), X, y, epochs=2, progress=False)
    assert not capsys.readouterr().err
    nn.fit(network(), X, y, epochs=2, progress=True)
    assert "2/2" in capsys.readouterr().err


def test_the_history_plots_itself(monkeypatch):
    history = nn.fit(network(), X, y, epochs=3, validation=0.2)
    ax = history.plot(pytest.importorskip("matplotlib.figure").Figure().subplots())
    assert [list(line.get_ydata()) for line in ax.lines] == [history.loss, history.validation_loss]
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="learn"):
        history.plot()


def test_a_gap_in_a_later_epoch_leaves_finite_weights():
    class Spoiling:
        passes = iter([X, X, X * np.nan])

        def __iter__(self):
            yield next(self.passes), y

    model = network()
    with pytest.raises(ValueError, match="X holds NaN"):
        nn.fit(model, Spoiling(), epochs=3)
    assert np.isfinite(vector(model)).all()


def test_batch_norm_and_dropout_train_compiled():
    model = nn.Sequential(
        nn.Linear(3, 8, rng=0), nn.BatchNorm1d(8), nn.Dropout(0.2, rng=0), nn.Linear(8, 2, rng=1)
    )
    history = nn.fit(model, X, y, nn.cross_entropy, lr=0.01, batch_size=10, epochs=30, seed=0)
    assert history.compiled and history.loss[-1] < history.loss[0]
    assert (model(X).data == model(X).data).all()
