"""`autograd_lite.scipy.integrate`."""

import math

import numpy as np
import pytest
import scipy.integrate
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite import nn
from autograd_lite.scipy import linalg
from autograd_lite.scipy.integrate import odeint, solve_ivp
from tests.ops.comparing import normal
from tests.scipy.solver_checks import check

TIGHT = {"rtol": 1e-10, "atol": 1e-12}
METHODS = ["RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA"]


def final(rate, y0, end=1.0, **options):
    return solve_ivp(rate, (0, end), y0, t_eval=[end], **TIGHT | options).y[:, 0]


def pendulum(t, y, friction, drive):
    return [y[1], drive * np.cos(t) - friction * y[1] - np.sin(y[0])]


@settings(max_examples=2)
@given(st.integers(0, 99), st.sampled_from([1, -1]))
def test_solve_ivp_in_everything(seed, way):
    def solution(y0, times, friction, drive):
        def rate(t, y, friction):
            return pendulum(t, y, friction, drive)

        options = {"args": (friction,), "rtol": 1e-12, "atol": 1e-12}
        return solve_ivp(rate, (times[0], times[-1]), y0, "DOP853", times[1:-1], **options).y

    times = way * np.array([0.1, 0.3, 0.8, 1])
    check(solution, normal(2, seed=seed), times, np.array(0.3), normal(seed=seed), step=1e-4)


def test_odeint_in_everything():
    def solution(y0, times, p):
        return odeint(pendulum, y0, times, (p[0], p[1]), rtol=1e-12, atol=1e-12, tfirst=True)

    check(solution, normal(2), np.array([0.1, 0.3, 0.8]), np.array([0.3, 1]), step=1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("tolerance", [1e-4, 1e-7])
@pytest.mark.parametrize("size", [0, 1], ids=["at rest", "moving"])
def test_gradients_follow_the_tolerance(method, tolerance, size):
    def solved(a, y0):
        return final(lambda t, y: a @ y, y0, 2.0, method=method, rtol=tolerance, atol=tolerance / 100)[0]

    inputs = np.array([[-0.1, 2], [-2, 0]]), size * np.array([1, 0.5])
    exact = al.grad(lambda a, y0: (linalg.expm(2 * a) @ y0)[0], (0, 1))(*inputs)
    for found, expected in zip(al.grad(solved, (0, 1))(*inputs), exact):
        assert_allclose(found, expected, 0, 30 * tolerance * abs(expected).max())


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_a_force_that_is_switched_off_and_a_loss_of_any_size(scale):
    def solved(force):
        return scale * final(lambda t, y: force * np.cos(40 * t) + 0 * y, [0.0])[0]

    assert_allclose(al.grad(solved)(0.0), scale * np.sin(40) / 40, 1e-8)
    assert_allclose(al.jvp(solved, (0.0,), (1.0,))[1], scale * np.sin(40) / 40, 1e-8)


def test_third_derivatives():
    def decay(k):
        return final(lambda t, y: -k * y, [1.0], 2.0, method="DOP853")[0]

    assert_allclose(al.grad(al.grad(al.grad(decay)))(0.5), -8 / np.e, 1e-8)
    assert_allclose(al.hessian(decay)(0.5), 4 / np.e, 1e-8)


@pytest.mark.parametrize("method", ["Radau", "BDF", "LSODA"])
def test_a_stiff_reaction(method):
    def product(logs, **options):
        def robertson(t, y):
            a, b, c = np.exp(logs) * np.stack([y[0], y[1] ** 2, y[1] * y[2]])
            return [c - a, a - b - c, b]

        return final(robertson, [1.0, 0, 0], 100.0, **options)[2]

    logs = np.log([0.04, 3e7, 1e4])
    above, below = (
        np.array([product(logs + d, method="LSODA") for d in h * np.eye(3)]) for h in (1e-3, -1e-3)
    )
    found = al.grad(product)(logs, method=method, rtol=1e-6, atol=1e-10)
    assert_allclose(found, (above - below) / 2e-3, 3e-5)


def test_a_conserved_quantity_has_no_gradient():
    def total(k):
        def rate(t, y):
            flow = k * y[0] * y[1]
            return [-flow, flow / 3 + flow * (2 / 3)]

        return 0.7 * final(rate, [1e6, 1e5]).sum()

    assert abs(al.grad(total)(1e-6)) < 1e-2  # each of the two terms is about 1e11


def test_jit_records_once_however_many_steps_there_are():
    slope = al.jit(al.grad(lambda k: final(lambda t, y: [y[1], -k * k * y[0]], [1.0, 0], method="DOP853")[0]))
    for k in (0.1, 3.0, 20.0):
        assert_allclose(slope(k), -np.sin(k), 1e-7)
    assert "eager" not in str(slope.kernels()) and sum(map(len, slope._variants.values())) == 1


def test_a_compiled_step_sees_new_weights():
    k = al.Tensor(1.0, requires_grad=True)

    @al.jit
    def step():
        k.grad = None
        odeint(lambda y, t: -np.exp(k) * y, 1.0, [0, 1])[1, 0].backward()
        return k.grad

    for value in (0.0, -1.0):
        k.data = value
        assert_allclose(step(), -np.exp(value - np.exp(value)), 1e-6)
    assert "eager" not in str(step.kernels())


def test_without_t_eval_the_steps_are_scipys():
    def solution(k):
        result = solve_ivp(lambda t, y: -k * y, (0, 1), [1.0], rtol=1e-7, atol=1e-9)
        return result.t, result.y

    compiled, slope = al.jit(solution), al.jit(al.grad(lambda k: solution(k)[1][0, -1]))
    for k in (1.0, 1.01, 5.0, 0.2):
        for ours, fast, theirs in zip(solution(al.Tensor(k)), compiled(k), solution(k)):
            assert_allclose(al.Tensor(ours).numpy(), theirs, 1e-12)
            assert_allclose(fast, theirs, 1e-12)
        assert_allclose(slope(k), -np.exp(-k), 1e-5)


def test_dense_output_takes_times_in_any_order():
    def curve(k, t):
        return solve_ivp(lambda t, y: -k * y, (0, 1), [1.0], dense_output=True, **TIGHT).sol(t)

    t = np.array([0.9, 0.2, 0.5])
    assert_allclose(al.jacobian(curve)(2.0, t)[0], -t * np.exp(-2 * t), 1e-8)
    assert_allclose(al.jacobian(curve, (0, 1))(2.0, 0.5), [[-0.5 / np.e], [-2 / np.e]], 1e-8)


def test_a_tensor_that_only_a_later_branch_uses():
    def solved(dose):
        def rate(t, y):
            if y[0] > 100:
                raise OverflowError
            return -y if t < 0.5 else dose**2 - y

        return final(rate, [1.0])[0]

    for slope in (al.grad(solved), al.jit(al.grad(solved))):
        assert_allclose(slope(3.0), 6 * (1 - np.exp(-0.5)), 1e-7)
    assert_allclose(al.grad(al.grad(solved))(3.0), 2 * (1 - np.exp(-0.5)), 1e-7)


@pytest.mark.parametrize("method", ["RK45", "LSODA"])
def test_a_short_pulse_is_not_stepped_over(method):
    def solved(dose):
        def rate(t, y):
            return [y[1], np.where((t > 6) & (t < 6.3), dose, 0) - y[0]]

        return final(rate, [1.0, 0], 10.0, method=method)[0]

    exact = np.cos(3.7) - np.cos(4)
    assert_allclose([al.grad(solved)(1.0), al.jvp(solved, (1.0,), (1.0,))[1]], exact, 1e-7)


def test_a_kink_is_followed():
    def solved(y0):
        return final(lambda t, y: np.where(y > 0, -1 - y, -1), y0)[0]

    assert_allclose(al.grad(solved)(np.array([0.5])), [1 / 1.5], 1e-7)


def test_a_right_hand_side_that_writes_and_takes_a_gradient():
    def solved(k):
        def rate(t, y):
            slope = np.zeros_like(y)
            slope[0] = y[1]
            rest = slope[1:]
            rest -= al.grad(lambda q: (k * q) ** 2 / 2)(y[0])
            return slope

        return final(rate, [1.0, 0], method="DOP853")[0]

    for slope in (al.grad(solved), al.jit(al.grad(solved))):
        assert_allclose(slope(2.0), -np.sin(2), 1e-8)


def test_a_closure_that_changes_before_the_backward_pass():
    rates, y = al.Tensor([1.0, 2.0], requires_grad=True), [1.0]
    for k in rates:
        y = final(lambda t, y: -k * y, y)  # noqa: B023
    y[0].backward()
    assert_allclose(rates.grad, -np.exp([-3, -3]), 1e-8)


def test_a_network_and_a_table_as_the_right_hand_side():
    network, knots = nn.Sequential(nn.Linear(2, 3, rng=0), nn.Tanh(), nn.Linear(3, 2, rng=1)), np.arange(3.0)

    def solution(y0, heights):
        def rate(t, y):
            return network(y) + np.interp(t, knots, heights)

        return final(rate, y0, method="DOP853").sum()

    weight, y0, heights = next(iter(network.parameters())), normal(2), normal(3)
    solution(y0, heights).backward()
    slopes = al.grad(solution, 1)(y0, heights).numpy()
    with al.no_grad():
        above, below = (solution(y0, heights + [h, 0, 0]).item() for h in (1e-4, -1e-4))
        assert_allclose(slopes[0], (above - below) / 2e-4, 1e-5)
        weight.data[0, 0] += 1e-4
        above = solution(y0, heights).item()
        weight.data[0, 0] -= 2e-4
        assert_allclose(weight.grad[0, 0], (above - solution(y0, heights).item()) / 2e-4, 1e-5)


def test_plain_calls_are_scipys():
    def landing(t, y):
        return y[0]

    calls = (solve_ivp, scipy.integrate.solve_ivp)
    ours, theirs = (f(lambda t, y: [-math.exp(t)], (0, 1), [1], events=landing) for f in calls)
    assert ours.nfev == theirs.nfev and ours.t_events[0] == theirs.t_events[0]


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda k: final(lambda t, y: k * y, [1], events=lambda t, y: y[0]), NotImplementedError, "events"),
        (lambda k: final(lambda t, y: k * math.sin(t), [1]), TypeError, "np.sin for math.sin"),
        (lambda k: final(lambda t, y: k * y[y > 0], [1]), TypeError, "np.where"),
        (
            lambda k: final(lambda t, y: np.where(t < k / 4, y, -y), [k]),
            NotImplementedError,
            "jumps at t=0.5",
        ),
        (lambda k: final(lambda t, y: k if y[0] < 1 else -y + 9, [0]), NotImplementedError, "jumps at t=0.5"),
        (lambda k: final(lambda t, y: k * y * y, [1], rtol=1e-3), RuntimeError, "stopped"),
        (lambda k: final(lambda t, y: np.sqrt(y), [0 * k]), FloatingPointError, "no finite derivative"),
        (lambda k: final(lambda t, y: [k, k], [1, 2, 3]), ValueError, "2 numbers"),
        (lambda k: solve_ivp(lambda t, y: y, (0, 1), [k], t_eval=[2]).y, ValueError, "within `t_span`"),
        (lambda k: odeint(lambda y, t: y, k, [0, 2, 1]), ValueError, "all rise"),
        (lambda k: odeint(lambda y, t: y, k, [0, 1], full_output=True), NotImplementedError, "full_output"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        al.grad(lambda k: call(k).sum())(2.0)
