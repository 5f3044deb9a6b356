import json
import os
import subprocess
import sys
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from autograd_lite.nn import checkpoint_files
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import autograd_lite as al
from autograd_lite import nn

X = np.sin(np.arange(24.0)).reshape(8, 3)
y = np.arange(8) % 2


def network(seed, outputs=2):
    rng = np.random.default_rng(seed)
    return nn.Sequential(
        nn.Linear(3, 4, rng=rng), nn.BatchNorm1d(4), nn.Dropout(0.25, rng=rng), nn.Linear(4, outputs, rng=rng)
    )


def trainer(model, optimizer):
    def step(X, y):
        optimizer.zero_grad()
        loss = nn.cross_entropy(model(X), y)
        loss.backward()
        optimizer.step()
        return loss

    return step


@pytest.mark.parametrize("wrap", [lambda f: f, al.jit])
@pytest.mark.parametrize(
    ("kind", "options"), [(nn.SGD, {"momentum": 0.9}), (nn.AdamW, {"betas": (0.8, 0.9)})]
)
def test_a_resumed_run_matches_an_unbroken_one(tmp_path, wrap, kind, options):
    model, fresh = network(0), network(1)
    optimizer, resumed = kind(model.parameters(), lr=0.05, **options), kind(fresh.parameters())
    step, resumed_step = wrap(trainer(model, optimizer)), wrap(trainer(fresh, resumed))
    for _ in range(3):
        step(X, y)
        resumed_step(X, y)
    nn.save(model, tmp_path / "run", optimizer)
    nn.load(fresh, tmp_path / "run", resumed)
    assert [step(X, y).item() for _ in range(4)] == [resumed_step(X, y).item() for _ in range(4)]
    np.testing.assert_equal(model.state_dict(), fresh.state_dict())


def test_loading_compiles_nothing(tmp_path, monkeypatch):
    model = network(0)
    optimizer = nn.Adam(model.parameters())
    step = al.jit(trainer(model, optimizer))
    nn.save(model, tmp_path / "run", optimizer)
    losses = [step(X, y).item() for _ in range(4)]
    monkeypatch.setattr("autograd_lite.compiler.capture.recorder.Recorder.__init__", None)
    nn.load(model, tmp_path / "run", optimizer)
    assert [step(X, y).item() for _ in range(4)] == losses


def test_version_1_still_loads():
    model = network(1)
    optimizer = nn.Adam(model.parameters())
    nn.load(model, Path(__file__).with_name("version1.safetensors"), optimizer)
    step = trainer(model, optimizer)
    assert optimizer.lr == 0.05
    assert [step(X, y).item() for _ in range(2)] == pytest.approx([0.342658103, 0.211801694])


def test_pytorch_reads_our_files_and_we_read_its(tmp_path):
    torch = pytest.importorskip("torch")
    from safetensors.torch import load_file, save_file

    layers, path, model = torch.nn, tmp_path / "weights", network(0)
    theirs = layers.Sequential(
        layers.Linear(3, 4), layers.BatchNorm1d(4), layers.Dropout(), layers.Linear(4, 2)
    )
    inputs = torch.tensor(X, dtype=torch.float32)
    theirs(inputs)
    save_file(theirs.state_dict(), path)
    nn.load(model, path)
    np.testing.assert_allclose(model.eval()(X).data, theirs.eval()(inputs).detach(), atol=1e-5)
    model.train()(X + 1)
    nn.save(model, path)
    theirs.load_state_dict(load_file(path), strict=True)
    np.testing.assert_allclose(model.eval()(X).data, theirs(inputs).detach(), atol=1e-5)
    assert theirs[1].num_batches_tracked == 2
    save_file(theirs.bfloat16().state_dict(), path)
    with pytest.raises(ValueError, match="BF16"):
        nn.load(model, path)


def with_optimizer(path, make):
    model = network(1)
    nn.save(model, path, make(model.parameters()))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "truncated"),
        (lambda path: path.write_bytes(b""), "truncated"),
        (lambda path: nn.save(network(1, outputs=3), path), "has shape"),
        (lambda path: nn.save(network(1)[:2], path), "'3.weight' is missing"),
        (lambda path: nn.save(network(1), path), "no optimiser"),
        (lambda path: with_optimizer(path, nn.SGD), "kind SGD"),
        (lambda path: with_optimizer(path, lambda params: nn.Adam(params[::-1])), "has parameters"),
        (lambda path: save_file({"w": np.ones(1)}, path, {"autograd_lite": '{"version": 3}'}), "version 3"),
    ],
)
def test_a_bad_file_changes_nothing(tmp_path, spoil, message):
    model, path = network(0), tmp_path / "run"
    optimizer = nn.Adam(model.parameters(), lr=0.5)
    with_optimizer(path, nn.Adam)
    spoil(path)
    with pytest.raises(ValueError, match=message):
        nn.load(model, path, optimizer)
    np.testing.assert_equal(model.state_dict(), network(0).state_dict())
    assert optimizer.lr == 0.5
    assert model[2].stream.item() == network(0)[2].stream.item()


def test_a_process_that_dies_while_saving_leaves_the_old_file(tmp_path):
    path = tmp_path / "run"
    nn.save(network(0), path)
    assert os.listdir(tmp_path) == ["run"]
    old = path.read_bytes()
    script = (
        "import os, sys; from autograd_lite import nn; os.fsync = lambda _: os._exit(9);"
        "nn.save(nn.Linear(2, 2), sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    assert path.read_bytes() == old


def test_tied_transposed_and_outside_parameters_come_back(tmp_path):
    def build(seed):
        model = nn.Sequential(nn.Linear(2, 2, rng=seed), nn.Linear(2, 2, rng=seed))
        model[0].weight = model[1].weight = nn.Parameter(model[0].weight.data.T)
        return model, nn.SGD([*model.parameters(), al.Value(seed)])

    (model, optimizer), (fresh, resumed) = build(3), build(4)
    assert list(model.state_dict()) == ["0.weight", "0.bias", "1.weight", "1.bias"]
    nn.save(model, tmp_path / "run", optimizer)
    nn.load(fresh, tmp_path / "run", resumed)
    np.testing.assert_array_equal(fresh[1].weight.data, model[0].weight.data)
    assert resumed.params[-1].item() == 3
    with pytest.raises(ValueError, match="tied"):
        fresh.load_state_dict(model.state_dict() | {"1.weight": np.eye(2)})


def refuses(path, message, resume=True):
    model = network(0)
    optimizer = nn.AdamW(model.parameters(), lr=0.5, betas=(0.5, 0.5))
    with pytest.raises(ValueError, match=f"(?s){message}.*Nothing was changed"):
        nn.load(model, path, optimizer if resume else None)
    np.testing.assert_equal(model.state_dict(), network(0).state_dict())
    assert (optimizer.lr, optimizer.betas, model.classes_) == (0.5, (0.5, 0.5), None)
    assert model[2].stream.item() == network(0)[2].stream.item()


MISSING = sentinel("MISSING")
DAMAGE = {
    "version": [MISSING, None, "1", True, 0, 1.0, np.nan, []],
    "streams": [None, [], "2.stream", 1],
    "streams/2.stream": [None, 1, [-1], [2**64], [1.5], ["1"], [True], [[1]], [], [1, 2]],
    "classes": [None, 1, "ab", {"a": 1}, [1, 2], [["a"]], ["a", "a"]],
    "optimizer": [None, {}, [], "AdamW", 1],
    "optimizer/kind": [MISSING, None, 1],
    "optimizer/parameters": [MISSING, None, "0.weight", [1]],
    "optimizer/settings": [MISSING, None, []],
    "optimizer/groups": [MISSING, None, [], [{}], [1], {}],
    "optimizer/group sizes": [None, [1, 5]],
    "optimizer/groups/0/betas": [
        MISSING,
        None,
        0.9,
        [],
        [0.9],
        [0.9] * 3,
        [0.9, 1],
        [0.9, "a"],
        [[0.9], [0.9]],
    ],
    "optimizer/groups/0/eps": [None, "a", {}, [1e-8], 0, np.nan, 10**400],
    "optimizer/groups/0/weight_decay": [-1, np.inf],
}


@pytest.mark.parametrize("field", DAMAGE)
def test_a_damaged_field_changes_nothing(tmp_path, field):
    path = tmp_path / "run"
    with_optimizer(path, nn.AdamW)
    with safe_open(path, "numpy") as file:
        text, arrays = file.metadata()["autograd_lite"], load_file(path)
    *parents, name = field.split("/")
    for value in DAMAGE[field]:
        header = json.loads(text)
        owner = reduce(lambda x, key: x[int(key) if key.isdigit() else key], parents, header)
        owner[name] = value
        if value is MISSING:
            del owner[name]
        text_now = json.dumps(header)  # under a checksum that fits, so that the field itself is judged
        checksum = checkpoint_files._checksum(arrays, text_now)
        save_file(arrays, path, {"autograd_lite": text_now, "autograd_lite.sha256": checksum})
        refuses(path, "(damaged(?!.*checksum)|has shape|has group sizes)")


@pytest.mark.parametrize(
    "text",
    ["", "null", "[]", "1", "{", "[" * 10**6, "9" * 5000, '{"version": 1, "optimizer": {}}'],
    ids=lambda text: text[:9],
)
def test_damaged_metadata_is_refused_without_an_optimiser_too(tmp_path, text):
    save_file(network(1).state_dict(), tmp_path / "run", {"autograd_lite": text})
    refuses(tmp_path / "run", "damaged", resume=False)


@pytest.mark.parametrize("lr", [-1.0, np.nan, np.inf])
def test_a_damaged_rate_changes_nothing(tmp_path, lr):
    path = tmp_path / "run"
    with_optimizer(path, nn.AdamW)
    arrays, header = checkpoint_files.read(path)
    checkpoint_files.write(path, arrays | {"optimizer/lr": np.array(lr)}, header)
    refuses(path, "lr is")


@pytest.mark.parametrize(
    ("dtype", "size"), [("BF16", 8), ("F8_E4M3", 4), ("F6_E2M3", 3), ("F4", 2), ("C64", 32), ("F128", 64)]
)
def test_a_dtype_that_we_cannot_hold_is_named(tmp_path, dtype, size):
    header = json.dumps({"0.bias": {"dtype": dtype, "shape": [4], "data_offsets": [0, size]}}).encode()
    (tmp_path / "run").write_bytes(len(header).to_bytes(8, "little") + header + bytes(size))
    refuses(tmp_path / "run", dtype, resume=False)


def test_no_flipped_bit_goes_unnoticed(tmp_path):
    path, model = tmp_path / "run", nn.Linear(1, 1, bias=False, rng=0)
    nn.save(nn.Linear(1, 1, bias=False, rng=1), path, None)
    sound, before = path.read_bytes(), model.state_dict()
    for bit in range(8 * len(sound)):
        flipped = bytearray(sound)
        flipped[bit // 8] ^= 1 << bit % 8
        with path.open("r+b") as file:
            file.write(flipped)
        with pytest.raises(ValueError, match="Nothing was changed"):
            nn.load(model, path)
    np.testing.assert_equal(model.state_dict(), before)


def test_the_checksum_covers_settings_and_cannot_be_left_out(tmp_path):
    path = tmp_path / "run"
    with_optimizer(path, nn.AdamW)
    sound = path.read_bytes()
    path.write_bytes(sound.replace(b"0.999", b"0.998"))
    refuses(path, "do not match its checksum", resume=False)
    path.write_bytes(sound.replace(b"sha256", b"sha257"))
    refuses(path, "checksum is missing")


def test_groups_come_back_and_must_be_the_same_ones(tmp_path):
    def grouped(model, split, **second):
        params = model.parameters()
        return nn.SGD([{"params": params[:split]}, {"params": params[split:], **second}], 0.1, 0.5)

    model, fresh = network(0), network(1)
    optimizer = grouped(model, 2, lr=0.01, momentum=0.9, nesterov=True, weight_decay=0.2)
    trainer(model, optimizer)(X, y)
    nn.save(model, tmp_path / "run", optimizer)
    with pytest.raises(ValueError, match=r"group sizes \[2, 4\]"):
        nn.load(fresh, tmp_path / "run", grouped(fresh, 3))
    nn.load(fresh, tmp_path / "run", resumed := grouped(fresh, 2))
    assert repr(resumed.param_groups) == repr(optimizer.param_groups)
    for _ in range(3):
        assert trainer(fresh, resumed)(X, y).item() == trainer(model, optimizer)(X, y).item()
