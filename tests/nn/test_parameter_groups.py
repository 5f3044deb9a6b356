import copy
import pickle

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import nn

either_way = pytest.mark.parametrize("wrap", [lambda f: f, al.jit], ids=["eager", "jit"])


def pair(**second):
    a, b = nn.Parameter([1.0]), nn.Parameter([1.0])
    return a, b, [{"params": [a]}, {"params": b, **second}]


@either_way
@pytest.mark.parametrize(
    ("name", "options", "second"),
    [
        ("SGD", {"weight_decay": 0.1}, {"momentum": 0.5, "weight_decay": 0}),
        ("SGD", {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}, {"nesterov": False}),
        ("Adam", {"weight_decay": 0.3}, {"betas": (0.5, 0.6), "eps": 0.1, "weight_decay": 0.1}),
        ("AdamW", {"weight_decay": 0.3}, {"weight_decay": 0.0}),
    ],
)
def test_groups_step_as_in_pytorch(wrap, name, options, second):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    ours = [nn.Parameter(rng.normal(size=3)) for _ in range(3)]
    theirs = [torch.tensor(p.numpy(), requires_grad=True) for p in ours]
    optimizer, peer = (
        getattr(library, name)([{"params": ps[:1]}, {"params": ps[1:], "lr": 0.3, **second}], 0.1, **options)
        for library, ps in ((nn, ours), (torch.optim, theirs))
    )
    update = wrap(optimizer.update)
    for step in range(6):
        for i, (p, q) in enumerate(zip(ours, theirs)):
            p.grad = None if i == 1 and step == 2 else rng.normal(size=3)
            q.grad = None if p.grad is None else torch.tensor(p.grad)
        update()
        peer.step()
        for group in (*optimizer.param_groups, *peer.param_groups):
            group["lr"] *= 0.8
    for p, q in zip(ours, theirs):
        np.testing.assert_allclose(p.data, q.detach().numpy(), atol=1e-14, rtol=0)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda ps: nn.SGD(ps, 0.1, weight_decay=0.5), 1 - 0.1 * 2.5),
        (lambda ps: nn.SGD(ps, 0.1, 0.9, nesterov=True), 1 - 0.1 * (2 + 0.9 * 2)),
        (lambda ps: nn.Adam(ps, 0.1, eps=2.5, weight_decay=0.5), 1 - 0.1 * 2.5 / (2.5 + 2.5)),
    ],
)
def test_a_first_step_by_hand(make, expected):
    w = nn.Parameter([1.0])
    w.grad = [2.0]
    make([w]).step()
    assert w.item() == pytest.approx(expected)


def test_a_new_rate_compiles_nothing_and_another_setting_is_seen(monkeypatch):
    a, b, groups = pair(lr=0.5)
    optimizer = nn.SGD(groups, lr=0.25)
    step = al.jit(optimizer.update)
    a.grad, b.grad = [1.0], [1.0]
    step()
    with monkeypatch.context() as patch:
        patch.setattr("autograd_lite.compiler.capture.recorder.Recorder.__init__", None)
        optimizer.param_groups[1]["lr"] = 2.0
        step()
    assert (a.item(), b.item()) == (0.5, -1.5)
    optimizer.param_groups[0]["weight_decay"] = 2.0
    step()
    assert (a.item(), b.item()) == (0.0, -3.5)


@either_way
def test_rates_can_be_set_inside_a_step(wrap):
    a, b, groups = pair(lr=0.5)
    optimizer = nn.SGD(groups, lr=0.25)

    @wrap
    def step():
        a.grad, b.grad = [1.0], [1.0]
        optimizer.step()
        for group in optimizer.param_groups:
            group["lr"] *= 0.5

    for _ in range(3):
        step()
    assert (a.item(), b.item()) == (1 - 0.25 * 1.75, 1 - 0.5 * 1.75)


def test_an_attribute_stands_for_the_groups_only_while_they_agree():
    optimizer = nn.AdamW(pair(weight_decay=0, name="biases")[2])
    optimizer.lr = 0.5
    assert [group["lr"] for group in optimizer.param_groups] == [optimizer.lr] * 2 == [0.5, 0.5]
    with pytest.raises(ValueError, match=r"param_groups\[i\]\['weight_decay'\]"):
        optimizer.weight_decay = 0.1
    with pytest.raises(ValueError, match="eps must"):
        optimizer.param_groups[1].update(lr=1.0, eps=0)
    for same in optimizer, pickle.loads(pickle.dumps(optimizer)), copy.deepcopy(optimizer):
        group = dict(same.param_groups[1])
        assert (group["lr"], group["weight_decay"], group["name"]) == (0.5, 0, "biases")


def test_a_schedule_scales_each_group_and_fit_puts_the_rates_back():
    model = nn.Linear(1, 1, rng=0)
    before = model.weight.item(), model.bias.item()
    optimizer = nn.SGD([{"params": [model.weight]}, {"params": [model.bias], "lr": 0.5}], lr=0.1)
    job = model, np.ones((2, 1)), np.ones(2), lambda scores, _: scores.mean()
    history = nn.fit(*job, optimizer=optimizer, epochs=2, schedule=lambda epoch, _: 0.5**epoch)
    assert (before[0] - model.weight.item(), before[1] - model.bias.item()) == pytest.approx((0.15, 0.75))
    assert history.lr == [0.1, 0.05] and [group["lr"] for group in optimizer.param_groups] == [0.1, 0.5]
    with pytest.raises(ValueError, match="different rates"):
        nn.fit(*job, optimizer=optimizer, lr=0.2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: nn.SGD({"params": [w]}), "list of Tensors, or of groups"),
        (lambda w: nn.SGD([{"lr": 0.1}]), "Each group is a dict"),
        (lambda w: nn.SGD([{"params": [w]}, w]), "Each group is a dict"),
        (lambda w: nn.SGD([{"params": [w]}, {"params": [w]}]), "in groups 0 and 1"),
        (lambda w: nn.SGD([{"params": [w], "lr": -1}]), "lr must"),
        (lambda w: nn.SGD([{"params": [w], "weight_decy": 1}]), "no setting 'weight_decy'"),
        (lambda w: nn.Adam([{"params": [w], "amsgrad": True}]), "no setting 'amsgrad'"),
        (lambda w: nn.Adam([w], weight_decay=-1), "weight_decay must"),
        (lambda w: nn.SGD([w], nesterov=True), "Pass momentum"),
        (lambda w: nn.SGD([w]).param_groups[0].update(params=[]), "are fixed"),
    ],
)
def test_bad_groups_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(nn.Parameter([1.0]))
