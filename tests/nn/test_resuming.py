import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from autograd_lite.nn.training import jobs, resuming

from autograd_lite import nn

X = np.random.default_rng(0).normal(size=(60, 3))
y = (X[:, 0] * X[:, 1] > 0).astype(int)


@pytest.fixture(autouse=True)
def every_epoch_is_marked(monkeypatch):
    """However busy the machine is."""
    monkeypatch.setattr(resuming, "_MARKING_SLACK", np.inf)


def network(seed=0, p=0.2):
    rng = np.random.default_rng(seed)
    return nn.Sequential(
        nn.Linear(3, 8, rng=rng), nn.BatchNorm1d(8), np.tanh, nn.Dropout(p, rng=rng), nn.Linear(8, 2, rng=rng)
    )


def train(path, model=None, at_epoch=lambda epoch: None, data=(X, y), **changes):
    """All that a run leaves behind, to be compared bit for bit."""
    model = network() if model is None else model
    params = model.parameters()
    optimizer = nn.AdamW([{"params": params[:2]}, {"params": params[2:], "lr": 0.05}], lr=0.02)

    def schedule(epoch, epochs):
        at_epoch(epoch)
        return 1 - epoch / epochs

    options = {"optimizer": optimizer, "schedule": schedule, "loss": nn.cross_entropy, "progress": False}
    options |= {"epochs": 12, "batch_size": 16, "validation": 0.2, "patience": 12, "seed": 0}
    history = nn.fit(model, *data, checkpoint=path, **options | changes)
    tensors = [*model.named_tensors().values(), *optimizer.means, *optimizer.squares]
    return vars(history) | {"seconds": 0, "tensors": [t.numpy().tobytes() for t in tensors]}


def raising(error, when):
    def at_epoch(epoch):
        if epoch == when:
            raise error

    return at_epoch


def interrupt(path, when, model=None, **changes):
    with pytest.warns(UserWarning, match=f"after {when} epochs. The same call carries on"):
        train(path, model, raising(KeyboardInterrupt, when), **changes)


class Loader:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def __iter__(self):
        return ((X[rows], y[rows]) for rows in self.rng.permutation(60).reshape(-1, 4))


@pytest.mark.parametrize(
    ("changes", "when", "facts"),
    [
        (dict, 5, {"compiled": False}),
        (lambda: {"epochs": 80, "patience": 80, "clip": 1.0, "lam": 0.1}, 78, {"compiled": True}),
        (lambda: {"epochs": 60, "patience": 6}, 5, {"stopped": "early"}),
        (lambda: {"batch_size": None, "validation": None}, 11, {"stopped": "finished"}),
        (lambda: {"data": (X, np.array(["no", "yes"])[y])}, 3, {}),
        (lambda: {"seed": np.random.Generator(np.random.MT19937(0))}, 3, {}),
        # Ready-made batches are compiled only after many calls, which a resumed run must go on counting.
        (
            lambda: {"data": (Loader(),), "batch_size": None, "validation": None, "epochs": 16},
            7,
            {"compiled": True},
        ),
    ],
)
def test_after_ctrl_c_the_same_call_ends_as_an_unbroken_run(tmp_path, changes, when, facts):
    path, ran, unbroken = tmp_path / "run", [], train(None, **changes())
    assert facts.items() <= unbroken.items()
    interrupt(path, 2, **changes())
    interrupt(path, when, network(1), **changes())
    assert train(path, network(2), ran.append, **changes()) == unbroken
    assert ran == list(range(when, len(unbroken["loss"])))


def test_ctrl_c_within_an_epoch_with_the_same_model_and_a_frozen_layer(tmp_path):
    def run(path, model, calls):
        def loss(scores, labels):
            if next(calls, None) == 14:
                raise KeyboardInterrupt
            return nn.cross_entropy(scores, labels)

        return train(path, model, loss=loss)

    model, other = network(), network()
    model[1].eval()
    other[1].eval()
    with pytest.warns(UserWarning, match="after 3 epochs"):
        run(tmp_path / "run", model, iter(range(1, 99)))
    assert run(tmp_path / "run", model, iter(())) == run(None, other, iter(()))


def test_a_killed_process_carries_on(tmp_path):
    path, ran, changes = tmp_path / "run", [], {"epochs": 80, "patience": 80}
    script = (
        "import runpy, sys; job = runpy.run_path(sys.argv[1]);"
        "job['resuming']._LEAST_WAIT = job['resuming']._WAIT_PER_SAVE = 0;"
        "wait = lambda epoch: epoch == 6 and (print('ready', flush=True), input());"
        f"job['train'](sys.argv[2], at_epoch=wait, **{changes})"
    )
    command = [sys.executable, "-c", script, __file__, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        said = child.stdout.readline()
        child.kill()
    assert said == "ready\n" and child.returncode != 0
    resumed = train(path, network(1), ran.append, **changes)
    assert resumed == train(None, **changes) and resumed["compiled"] and ran[0] == 6


def test_with_no_seed_the_split_and_the_shuffles_come_from_the_file(tmp_path):
    interrupt(tmp_path / "a", 4, seed=None)
    (tmp_path / "b").write_bytes((tmp_path / "a").read_bytes())
    assert train(tmp_path / "a", seed=None) == train(tmp_path / "b", seed=None)


def test_an_error_keeps_the_epochs_before_it(tmp_path):
    for when in 0, 4:
        with pytest.raises(OSError, match="unplugged"):
            train(tmp_path / "run", at_epoch=raising(OSError("unplugged"), when))
        assert (tmp_path / "run").exists() == bool(when)
    ran = []
    assert train(tmp_path / "run", None, ran.append) == train(None) and ran[0] == 4


def test_a_finished_file_trains_no_more_and_loads_the_best_weights(tmp_path):
    path, model, fresh = tmp_path / "run", network(), network(1)
    changes = {"epochs": 60, "patience": 3, "data": (X, np.array(["no", "yes"])[y])}
    first, content = train(path, model, **changes), path.read_bytes()
    assert train(path, network(1), pytest.fail, **changes) == first and path.read_bytes() == content
    nn.load(fresh, path)
    np.testing.assert_equal(fresh.state_dict(), model.state_dict())
    assert fresh.classes_ == ("no", "yes")


def test_short_epochs_are_not_each_saved(tmp_path, monkeypatch):
    now, saved_at = [0.0], []

    def slow_write(*_):
        saved_at.append(now[0])
        now[0] += 0.125

    monkeypatch.setattr(resuming, "perf_counter", lambda: now[0])
    monkeypatch.setattr(resuming, "write", slow_write)
    train(tmp_path / "run", at_epoch=lambda _: now.append(now.pop() + 0.5))
    assert saved_at == [0.5, 3.125, 5.75, 6.375]


def test_epochs_that_went_unmarked_are_run_again(tmp_path, monkeypatch):
    monkeypatch.setattr(resuming, "_MARKING_SLACK", -np.inf)
    monkeypatch.setattr(resuming, "_LEAST_WAIT", np.inf)
    interrupt(tmp_path / "run", 5)
    ran = []
    assert train(tmp_path / "run", None, ran.append) == train(None) and ran[0] == 1


def one_changed(array):
    array = array.copy()
    array.flat[37] = 1 - array.flat[37]
    return array


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": (one_changed(X), y)}, "X differs"),
        ({"data": (X, one_changed(y))}, "y differs"),
        ({"sample_weight": np.arange(60.0)}, "sample_weight differs"),
        ({"validation": (X, y)}, "validation differs"),
        ({"model": network(p=0.3)}, "model differs"),
        ({"optimizer": nn.SGD}, "optimizer differs"),
        ({"epochs": 13}, "epochs was 12, and is now 13"),
        ({"seed": 1}, "seed was 0"),
        ({"seed": np.random.Generator(np.random.MT19937(0))}, "seed differs"),
        ({"schedule": "cosine"}, "schedule"),
        ({"loss": nn.hinge_loss}, "loss was cross_entropy"),
        ({"label_smoothing": 0.1}, "label_smoothing was not given"),
        *[({name: 2}, f"{name} was") for name in ("batch_size", "patience", "clip", "lam")],
    ],
)
def test_another_jobs_file_is_refused_and_left_alone(tmp_path, changes, message):
    path, changes = tmp_path / "run", {"model": network(), **changes}
    interrupt(path, 1)
    content = path.read_bytes()
    with pytest.raises(ValueError, match=f"another job.*{message}.*Nothing was changed"):
        train(path, **changes)
    assert path.read_bytes() == content
    np.testing.assert_equal(changes["model"].state_dict(), network().state_dict())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text("my notes"), "not a safetensors file"),
        (lambda path: nn.save(network(), path), "fit did not write it"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"best_epoch", b"best_epocg")), "checksum"),
    ],
)
def test_any_other_file_is_refused_and_left_alone(tmp_path, spoil, message):
    interrupt(path := tmp_path / "run", 1)
    spoil(path)
    content = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        train(path)
    assert path.read_bytes() == content


def test_a_path_that_cannot_be_written_is_refused_before_training(tmp_path):
    for path, error in (
        (tmp_path, IsADirectoryError),
        (Path(tmp_path, "a/b"), FileNotFoundError),
        (True, TypeError),
    ):
        with pytest.raises(error):
            train(path, at_epoch=pytest.fail)


@pytest.mark.parametrize(
    ("module", "make"),
    [
        ("numpy", "array"),
        ("scipy.sparse", "coo_array"),
        ("pandas", "DataFrame"),
        ("dask.array", "from_array"),
    ],
)
def test_fingerprints_tell_data_apart(module, make):
    make = getattr(pytest.importorskip(module), make)
    assert (
        jobs.fingerprint(make(X))
        == jobs.fingerprint(make(X.copy()))
        != jobs.fingerprint(make(one_changed(X)))
    )


@pytest.mark.parametrize(("module", "make"), [("numpy", "asarray"), ("dask.array", "from_array")])
def test_a_change_in_the_last_row_of_large_data_is_noticed(module, make):
    make = getattr(pytest.importorskip(module), make)
    large = np.zeros((2**21 + 7, 5), np.int8)
    before = jobs.fingerprint(make(large))
    large[-1, -1] = 1
    assert jobs.fingerprint(make(large)) != before


def test_an_edited_loss_is_another_job(tmp_path):
    def loss(scores, targets):
        return abs(scores[:, 0] - targets)

    nn.fit(nn.Linear(3, 1, rng=0), X, y, loss, epochs=1, checkpoint=tmp_path / "run")

    def loss(scores, targets):
        return (scores[:, 0] - targets) ** 2

    with pytest.raises(ValueError, match="loss differs"):
        nn.fit(nn.Linear(3, 1, rng=0), X, y, loss, epochs=1, checkpoint=tmp_path / "run")


def test_weights_that_have_diverged_are_not_saved(tmp_path):
    model = nn.Linear(3, 1, rng=0)
    options = {
        "optimizer": nn.SGD,
        "schedule": lambda epoch, _: 1e308,
        "lr": 1.0,
        "checkpoint": tmp_path / "run",
    }
    with pytest.raises(nn.DivergenceError):
        nn.fit(model, 100 * X, y, nn.mse_loss, **options)
    assert not (tmp_path / "run").exists()
