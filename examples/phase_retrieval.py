"""Recover a complex image from the brightness of its diffraction patterns, which have lost their phase."""

import numpy as np

import autograd_lite as al

rng = np.random.default_rng(0)
x, y = np.meshgrid(*[np.linspace(-1, 1, 32)] * 2)
image = np.exp(-(x**2) - y**2 + 3j * x * y)
masks = np.exp(2j * np.pi * rng.random((6, *image.shape)))  # each pattern is taken through another one


def amplitudes(z: np.ndarray) -> np.ndarray:
    return abs(np.fft.fft2(masks * z, norm="ortho"))


measured = amplitudes(image)
misfit = al.jit(al.value_and_grad(lambda z: np.sum((amplitudes(z) - measured) ** 2) / len(masks)))

z = np.ones_like(image)
for step in range(201):
    loss, gradient = misfit(z)
    z -= 0.5 * gradient
    if step % 50 == 0:
        print(f"step {step:>3}  misfit {loss:.2e}")

z *= np.sign(np.vdot(z, image))  # no measurement shows the overall phase
print(f"relative error {np.linalg.norm(z - image) / np.linalg.norm(image):.1e}")
