"""One step of each cell in Triton, and its gradient. Numbers like (31) cite the docs' equations.

Every value is a tile (texts, units). A cell's gates are a tuple of such tiles, in torch's order.
"""

import triton
import triton.language as tl

# How many tiles a step notes for the backward pass. The first is always the h that it began with.
NOTES = {"RNN_TANH": 2, "RNN_RELU": 2, "GRU": 5, "LSTM": 6}


@triton.jit
def _tanh(z: tl.tensor) -> tl.tensor:
    """By exp, except near zero, where 1 - e⁻²ᶻ would cancel and the series does not."""
    e = tl.exp(-2 * tl.abs(z))
    far = tl.where(z < 0, e - 1, 1 - e) / (1 + e)
    s = z * z
    near = z - z * s * (1 / 3 - s * (2 / 15 - s * (17 / 315 - s * (62 / 2835))))
    return tl.where(s < 0.0625, near, far)


@triton.jit
def step(
    MODE: tl.constexpr, from_x: tl.tuple, from_h: tl.tuple, h: tl.tensor, c: tl.tensor
) -> tl.tuple:
    """The next h and c, and the notes."""
    if MODE == "GRU":
        r = tl.sigmoid(from_x[0] + from_h[0])  # (31)
        u = tl.sigmoid(from_x[1] + from_h[1])  # (31)
        n = _tanh(from_x[2] + r * from_h[2])  # (32)
        return (1 - u) * n + u * h, c, (h, r, u, n, from_h[2])  # (33)
    elif MODE == "LSTM":
        i = tl.sigmoid(from_x[0] + from_h[0])  # (37)
        f = tl.sigmoid(from_x[1] + from_h[1])
        g = _tanh(from_x[2] + from_h[2])
        o = tl.sigmoid(from_x[3] + from_h[3])
        next_c = f * c + i * g  # (38)
        return o * _tanh(next_c), next_c, (h, i, f, g, o, c)  # (39)
    else:
        z = from_x[0] + from_h[0]
        next_h = tl.where(z < 0, 0, z) if MODE == "RNN_RELU" else _tanh(z)  # (2)
        return next_h, c, (h, next_h)


@triton.jit
def step_back(MODE: tl.constexpr, notes: tl.tuple, dh: tl.tensor, dc: tl.tensor) -> tl.tuple:
    """The gradients of from_x and of from_h, the part of dh that skips W_hh, and the earlier dc."""
    if MODE == "GRU":
        h, r, u, n, h_n = notes
        dz_n = dh * (1 - u) * (1 - n * n)
        dz_u = dh * (h - n) * u * (1 - u)
        dz_r = dz_n * h_n * r * (1 - r)
        return (dz_r, dz_u, dz_n), (dz_r, dz_u, dz_n * r), dh * u, dc
    elif MODE == "LSTM":
        _, i, f, g, o, c = notes
        tanh_c = _tanh(f * c + i * g)
        dc += dh * o * (1 - tanh_c * tanh_c)
        dz_i = dc * g * i * (1 - i)
        dz_f = dc * c * f * (1 - f)
        dz_g = dc * i * (1 - g * g)
        dz_o = dh * tanh_c * o * (1 - o)
        return (dz_i, dz_f, dz_g, dz_o), (dz_i, dz_f, dz_g, dz_o), tl.zeros_like(dh), dc * f
    else:
        h = notes[1]
        dz = tl.where(h <= 0, 0, dh) if MODE == "RNN_RELU" else dh * (1 - h * h)  # (9)
        return (dz,), (dz,), tl.zeros_like(dh), dc
