"""Each cell's gate arithmetic, on vector registers. Numbers like (30) cite docs/gates.md.

`forward` takes each gate's input from x and from h, and the state before. It returns the step's
record: the new state, and then what `backward` wants noted. `backward` takes the new state's
gradient, the state before and the record. It returns the gradients of the gates' inputs from x
and from h, and that part of the old state's which does not come through W_hh.
"""

from typing import NamedTuple

from rnn_torch.kernels.cpu.activations import ReLU, Tanh, flushed
from rnn_torch.kernels.cpu.simd import Groups, Vector, groupwise

Vectors = list[Vector]


class ElmanTanh(NamedTuple):
    gates: int = 1
    carried: int = 1  # parts of the state
    recorded: int = 1  # those, and the notes
    split: bool = False  # a gate's inputs from x and from h have different gradients

    @staticmethod
    def forward(from_x: Vectors, from_h: Vectors, before: Vectors) -> Vectors:
        return [Tanh.forward(from_x[0] + from_h[0])]  # (2)

    @staticmethod
    def backward(d: Vectors, before: Vectors, record: Vectors) -> tuple[Vectors, ...]:
        dz = Tanh.backward(d[0], record[0])  # (9)
        return [dz], [dz], [dz.like(0)]


class ElmanReLU(NamedTuple):
    gates: int = 1
    carried: int = 1
    recorded: int = 1
    split: bool = False

    @staticmethod
    def forward(from_x: Vectors, from_h: Vectors, before: Vectors) -> Vectors:
        return [ReLU.forward(from_x[0] + from_h[0])]

    @staticmethod
    def backward(d: Vectors, before: Vectors, record: Vectors) -> tuple[Vectors, ...]:
        dz = ReLU.backward(d[0], record[0])
        return [dz], [dz], [dz.like(0)]


class GRU(NamedTuple):
    gates: int = 3
    carried: int = 1
    recorded: int = 5
    split: bool = True

    @staticmethod
    def forward(from_x: Vectors, from_h: Vectors, before: Vectors) -> Vectors:
        (x_r, x_u, x_n), (h_r, h_u, h_n), (h,) = from_x, from_h, before
        r = (x_r + h_r).sigmoid()  # (31)
        u = (x_u + h_u).sigmoid()  # (31)
        n = (x_n + r * h_n).tanh()  # (32)
        return [n + u * (h - n), r, u, n, h_n]  # (33)

    @staticmethod
    def backward(d: Vectors, before: Vectors, record: Vectors) -> tuple[Vectors, ...]:
        (dh,), (h,), (_, r, u, n, h_n) = d, before, record
        dz_n = flushed(dh * (1 - u) * (1 - n * n))  # (34)
        dz_u = flushed(dh * (h - n) * u * (1 - u))  # (34)
        dz_r = flushed(dz_n * h_n * r * (1 - r))  # (35)
        return [dz_r, dz_u, dz_n], [dz_r, dz_u, flushed(dz_n * r)], [flushed(dh * u)]  # (36)


class LSTM(NamedTuple):
    gates: int = 4
    carried: int = 2
    recorded: int = 6
    split: bool = False

    @staticmethod
    def forward(from_x: Vectors, from_h: Vectors, before: Vectors) -> Vectors:
        z_i, z_f, z_g, z_o = (x + h for x, h in zip(from_x, from_h, strict=True))
        i, f, g, o = z_i.sigmoid(), z_f.sigmoid(), z_g.tanh(), z_o.sigmoid()  # (37)
        c = f * before[1] + i * g  # (38)
        return [o * c.tanh(), c, i, f, g, o]  # (39)

    @staticmethod
    def backward(d: Vectors, before: Vectors, record: Vectors) -> tuple[Vectors, ...]:
        (dh, dc), (h, c, i, f, g, o) = d, record
        dc = dc + dh * (o - h * c.tanh())  # (40), where o tanh² c is h tanh c
        dz_i = dc * g * i * (1 - i)  # (41)
        dz_f = dc * before[1] * f * (1 - f)
        dz_g = dc * i * (1 - g * g)
        dz_o = dh * h * (1 - o)
        dz = [flushed(gate) for gate in (dz_i, dz_f, dz_g, dz_o)]
        return dz, dz, [dh.like(0), flushed(dc * f)]  # (42)


Cell = ElmanTanh | ElmanReLU | GRU | LSTM


def _sum(a: Groups, b: Groups, count: int) -> Vectors:
    return [x + y for x, y in zip(a.read(count), b.read(count), strict=True)]


@groupwise
def step(
    cell: Cell, record: Groups, before: Groups, xW: Groups, b_xh: Groups, hW: Groups, b_hh: Groups
) -> None:
    from_x, from_h = _sum(xW, b_xh, cell.gates), _sum(hW, b_hh, cell.gates)
    record.write(cell.forward(from_x, from_h, before.read(cell.carried)))


@groupwise
def step_back(
    cell: Cell,
    dstate: Groups,
    doutput: Groups,
    before: Groups,
    record: Groups,
    dfrom_x: Groups,
    dfrom_h: Groups,
) -> None:
    """`dstate` comes from the later steps, and `doutput` straight from the loss."""
    d = dstate.read(cell.carried)
    d[0] += doutput.read(1)[0]
    of_x, of_h, direct = cell.backward(d, before.read(cell.carried), record.read(cell.recorded))
    dfrom_x.write(of_x)
    if cell.split:
        dfrom_h.write(of_h)
    dstate.write(direct)
