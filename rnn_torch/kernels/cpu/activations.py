"""The non-linearities, each beside its derivative."""

from typing import NamedTuple

from rnn_torch.kernels.cpu.simd import Vector, elementwise_method

NEGLIGIBLE = {32: 1e-30, 64: 1e-290}  # by bits: far above the denormal numbers, which are slow


def flushed(gradient: Vector) -> Vector:
    """A vanishing gradient becomes 0 before it turns denormal."""
    return gradient.apply("fabs").where("<", NEGLIGIBLE[gradient.lanes.bits], 0, gradient)


class Tanh(NamedTuple):
    @staticmethod
    def forward(z: Vector) -> Vector:
        return z.tanh()

    @staticmethod
    def backward(da: Vector, a: Vector) -> Vector:
        return flushed(da - da * a * a)


class ReLU(NamedTuple):
    @staticmethod
    def forward(z: Vector) -> Vector:
        return z.where("<", 0, 0, z)

    @staticmethod
    def backward(da: Vector, a: Vector) -> Vector:
        return a.where("<=", 0, 0, flushed(da))


class Sigmoid(NamedTuple):
    @staticmethod
    def forward(z: Vector) -> Vector:
        return z.sigmoid()

    @staticmethod
    def backward(da: Vector, a: Vector) -> Vector:
        return da * (a - a * a)


Activation = Tanh | ReLU | Sigmoid
BY_NAME: dict[str, Activation] = {"sigmoid": Sigmoid(), "tanh": Tanh(), "relu": ReLU()}

activate = elementwise_method("forward")  # activate(f, a, z): a = f(z)
back_through = elementwise_method("backward")  # back_through(f, dz, da, a): dz = da f'(z)
