"""Complex numbers at the borders: what users give and get, in each transform and tool."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as al
from autograd_lite import nn, viz
from autograd_lite.scipy import integrate, special, stats
from autograd_lite.scipy.spatial.distance import cdist
from tests.ops.comparing import normal
from tests.ops.complex_checks import check_complex, complex_normal, inner

Z, W = complex_normal(3), complex_normal(3, seed=1)


def energy(z):
    return np.sum(abs(z) ** 2)


def test_the_gradient_points_uphill():
    z = al.Tensor(Z, requires_grad=True)
    for passes in (1, 2):
        energy(doubled := 2j * z).backward()
        assert_allclose(z.grad, 8 * Z * passes)
        assert_allclose(doubled.grad, 4j * Z)
    assert_allclose(al.grad(energy)(Z), 2 * Z)
    assert_allclose(al.grad(energy)(1 + 2j), 2 + 4j)
    assert_allclose(al.hvp(energy, Z, W), 2 * W)


def test_a_real_input_gets_a_real_gradient():
    x = al.Value(0.5)
    np.exp(1j * x).imag.backward()
    assert x.grad == pytest.approx(np.cos(0.5))
    assert_allclose(al.grad(lambda x: energy(x * Z))(np.ones(3)), 2 * abs(Z) ** 2, strict=True)


def test_a_seed_is_a_gradient_too():
    z = al.Tensor(Z, requires_grad=True)
    (z**2).backward(W)
    assert_allclose(z.grad, W * np.conj(2 * Z))
    assert_allclose(al.vjp(np.square, Z)[1](W)[0], z.grad)
    assert_allclose(al.jvp(np.square, [Z], [W])[1], 2 * Z * W)


def test_a_complex_result_has_no_gradient():
    for attempt in (lambda: al.grad(np.sum)(Z), lambda: (1j * al.Value(1)).backward()):
        with pytest.raises(TypeError, match=r"abs\(z\) \*\* 2, z.real or z.imag"):
            attempt()


def test_abs_has_slope_zero_and_no_curvature_at_zero():
    assert al.grad(abs)(0j) == al.grad(lambda z: np.sign(z).real)(0j) == 0
    assert np.isnan(al.hvp(energy, 0j, 1j))
    assert_allclose(al.hvp(np.var, np.zeros(2, complex), np.array([1j, -1j])), [1j, -1j])


def test_abs_of_a_denormal_number():
    assert_allclose(al.grad(abs)(3e-310 + 4e-310j), 0.6 + 0.8j)


def test_tanh_is_flat_far_out():
    assert_array_equal(al.grad(lambda z: np.tanh(z).real.sum())(np.array([900 + 1j, -900 + 1j])), 0)


def test_jacobians():
    assert_allclose(al.jacobian(np.fft.fft)(normal(3)), np.fft.fft(np.eye(3)), atol=1e-15)
    assert_allclose(al.jacobian(lambda z: np.tile(abs(z), 9))(Z), np.tile(np.diag(np.sign(Z)), (9, 1)))
    assert_allclose(al.hessian(lambda x: energy(np.fft.fft(x)))(normal(4)), 8 * np.eye(4), atol=1e-12)
    for attempt in (al.jacobian(np.square), al.hessian(energy)):
        with pytest.raises(TypeError, match="two derivatives for each complex entry"):
            attempt(Z)


def test_a_python_number_keeps_single_precision():
    x = al.Tensor(np.ones(2, np.float32), requires_grad=True)
    assert (1j * x).dtype == (x + 1j).dtype == np.exp(1j * x[0]).dtype == np.complex64
    assert abs(1j * x).dtype == np.float32


@pytest.mark.parametrize(
    "attempt",
    [
        lambda x, z: x.copy().__setitem__(0, 1j),
        lambda x, z: x.copy().__setitem__(..., z),
        lambda x, z: setattr(x, "data", Z),
        lambda x, z: setattr(x, "grad", Z),
        lambda x, z: x.backward(Z),
        lambda x, z: z.astype(float),
        lambda x, z: al.Tensor(z, dtype=float),
        lambda x, z: al.Value(1j),
        lambda x, z: al.jvp(np.sin, [x], [z]),
        lambda x, z: al.vmap(lambda x, z: (x * np.ones(2)).__setitem__(0, z))(x, z),
        lambda x, z: np.add.at(x.copy(), [0, 0, 1], z),
        lambda x, z: np.interp(x, [0, 1, 2], z),
        lambda x, z: stats.norm.logpdf(z),
        lambda x, z: special.logsumexp(z),
        lambda x, z: special.logsumexp(x, b=z),
        lambda x, z: cdist(z[None], x[None]),
        lambda x, z: integrate.odeint(lambda y, t: -y, z, [0, 1]),
    ],
)
def test_an_imaginary_part_is_never_dropped(attempt):
    with pytest.raises(TypeError, match="real"):
        attempt(al.Tensor(np.ones(3), requires_grad=True), al.Tensor(Z, requires_grad=True))


@pytest.mark.parametrize("size", [3, 40_000])  # a large array is written to in another way
def test_the_parts_are_views(size):
    def function(z):
        y = np.resize(z, size) * 1
        real, imag = y.real, np.imag(y)
        y[1] = z[2] ** 2
        y[0] *= z[1]
        first = imag[1] * real[0]
        imag[2] = real[1]
        y.real *= 2
        y[:2].imag = z.real[1:]
        return y[:3], real[:3] * 1, first

    check_complex(function, Z)


def test_a_branch_not_taken_does_not_count():
    slope = al.grad(lambda z: np.where(z != 0, np.log(z), 0).real.sum())
    for run in (slope, al.jit(slope)):
        with np.errstate(all="ignore"):
            assert_allclose(run(np.array([0, 2j])), [0, 0.5j])


def test_scan_and_checkpoint():
    def turn(state, x):
        return np.fft.ifft(np.fft.fft(state) * np.exp(1j * x.real)) * x / 2 + state.conj(), state[0] * x

    check_complex(lambda z, xs: al.scan(turn, z, xs), Z, (4,))
    check_complex(lambda xs: al.scan(lambda total, x: (total * x + 1j, abs(total)), 0j, xs), (4,))
    check_complex(al.checkpoint(turn), Z, W)
    check_complex(al.checkpoint(np.sin), Z)


def test_complex_numbers_inside_a_real_equation():
    def rate(y, t, k):
        return (k * (1 + 0.6j * y)).imag

    def final(k):
        return integrate.odeint(rate, [1.0], [0, 1], (k,), rtol=1e-10, atol=1e-10)[-1, 0]

    assert_allclose(al.grad(final)(0.5), 0.6 * np.exp(0.3), 1e-6)
    with pytest.raises(TypeError, match="real and imaginary parts"):
        al.grad(final)(0.5j)


def test_a_primitive_has_the_rule_that_it_has_for_real_numbers():
    check_complex(al.primitive(lambda z: z**3, lambda g, out, z: g * 3 * z**2, elementwise=True), Z)


def test_an_array_of_scalars():
    check_complex(lambda z: al.as_array(np.array([z[0] * z[1], 1j, z[2].real])), Z)


def test_flatten_gives_a_real_vector():
    tree = {"z": Z.astype(np.complex64), "x": np.ones(2), "number": 1j}
    vector, unflatten = al.flatten(tree)
    assert (vector.dtype, vector.shape) == (float, (10,))
    for name, leaf in unflatten(vector).items():
        assert_array_equal(leaf, tree[name], strict=True)
    assert_allclose(al.grad(lambda v: sum(map(energy, unflatten(v).values())))(vector), 2 * vector, 1e-6)


def test_gradcheck_checks_both_parts():
    assert al.gradcheck(lambda z, w: np.fft.fft(z) * abs(w), Z, W.astype(np.complex64))
    assert al.gradcheck(energy, Z, gradient=lambda z: 2 * z)
    assert not al.gradcheck(energy, Z, gradient=lambda z: 2 * z.conj())
    assert not al.gradcheck(al.primitive(np.conj, lambda g, out, z: g), 1 + 2j)


def test_detect_anomaly():
    with pytest.raises(al.AnomalyError, match="log made"), np.errstate(all="ignore"), al.detect_anomaly():
        energy(np.log(al.Tensor([0j, 1j], requires_grad=True))).backward()


@pytest.mark.parametrize("make", [lambda p: nn.SGD(p, 0.1, 0.9), lambda p: nn.Adam(p, 0.1), nn.AdamW])
def test_an_optimiser_treats_each_part_as_a_parameter(make):
    z, x, y = map(nn.Parameter, (Z, Z.real, Z.imag))
    for parameters, whole in (([z], lambda: z), ([x, y], lambda: x + 1j * y)):
        optimizer = make(parameters)
        for _ in range(3):
            optimizer.zero_grad()
            energy(whole() ** 2 - W).backward()
            nn.clip_grad_norm(parameters, 0.5)
            optimizer.step()
    assert_allclose(z.data, x.data + 1j * y.data, 1e-12)
    assert inner([z.data - Z], [al.grad(lambda z: energy(z**2 - W))(Z)]) < 0


def test_a_module_with_a_complex_parameter(tmp_path):
    model = nn.Module()
    model.weight = nn.Parameter(Z)
    assert_allclose(nn.l2_penalty(model).item(), energy(Z))
    with pytest.raises(TypeError, match="'weight' is complex"):
        nn.save(model, tmp_path / "model.safetensors")


def test_pickling_and_printing():
    z = pickle.loads(pickle.dumps(al.Tensor(1j, requires_grad=True)))
    assert repr(z) == "Tensor(0.+1.j, requires_grad=True)"
    assert complex(z.detach()) == 1j
    with pytest.raises(TypeError, match="drop"):
        complex(z)


@pytest.mark.parametrize("data", [1 + 2j, Z, np.tile(Z, (9, 1))])
def test_pictures(data):
    z = al.Tensor(data, requires_grad=True, name="z")
    loss = energy(z * z.conj() * 2j + np.exp(1j * z.imag) + np.fft.fft(z * np.ones(3))[1])
    assert "<svg" in viz.draw(loss).html
    assert "conjugate(z)" in str(viz.explain(loss))


def test_a_picture_shows_the_gradient_that_points_uphill():
    text = str(viz.explain(energy(al.Tensor(3 + 4j, requires_grad=True, name="z"))))
    assert "6+8j" in text and "6−8j" not in text
