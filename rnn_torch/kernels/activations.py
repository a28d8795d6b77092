"""The non-linearities as kernel statements: `f(a, z)`, and `through_f(dz, da, a)` to go back."""

from rnn_torch.kernels.simd import Vector, elementwise


def _flushed(dz: Vector) -> Vector:
    """A vanishing gradient becomes 0 before it turns denormal, which is slow."""
    return dz.apply("fabs").where("<", 1e-30 if dz.lanes.bits == 32 else 1e-290, 0, dz)


tanh = elementwise(Vector.tanh)
through_tanh = elementwise(lambda da, a: _flushed(da - da * a * a))

relu = elementwise(lambda z: z.where("<", 0, 0, z))
through_relu = elementwise(lambda da, a: a.where("<=", 0, 0, _flushed(da)))

sigmoid = elementwise(lambda z: (z * 0.5).tanh() * 0.5 + 0.5)
through_sigmoid = elementwise(lambda da, a: da * (a - a * a))
