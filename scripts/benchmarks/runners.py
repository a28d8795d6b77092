"""A recurrent layer's work, as each library does it. All get the same weights and inputs."""

import functools
import io
import warnings
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

import rnn_torch
from benchmarks.timing import CORES, Work, race
from rnn_torch.teaching.measure import assert_close

CELLS: dict[str, tuple[Any, Any]] = {
    "Elman": (nn.RNN, rnn_torch.ElmanRNN),
    "GRU": (nn.GRU, rnn_torch.GRU),
    "LSTM": (nn.LSTM, rnn_torch.LSTM),
}


class Job(NamedTuple):
    """Dense float32 inputs as wide as the state."""

    theirs: nn.RNNBase
    ours: nn.Module
    x: Tensor
    upstream: Tensor

    @classmethod
    def of(
        cls, cell: str, H: int, B: int, T: int, device: str = "cpu", impl: str = "auto"
    ) -> "Job":
        torch.manual_seed(0)
        theirs = CELLS[cell][0](H, H, device=device)
        ours = CELLS[cell][1](H, H, device=device, impl=impl)
        ours.load_state_dict(theirs.state_dict())
        x = torch.randn(T, B, H, device=device, requires_grad=True)
        return cls(theirs, ours, x, torch.randn_like(x))


def both_passes(rnn: nn.Module, x: Tensor, upstream: Tensor, **keywords: Any) -> Work:
    inputs = [x, *rnn.parameters()]
    return lambda: torch.autograd.grad(rnn(x, **keywords)[0], inputs, upstream)


def both_passes_packed(rnn: nn.Module, x: Tensor, upstream: Tensor, lengths: Tensor) -> Work:
    """Packing is not timed. It returns the weights' gradients alone."""
    packed = pack_padded_sequence(x.detach(), lengths, enforce_sorted=False)
    packed_upstream = pack_padded_sequence(upstream, lengths, enforce_sorted=False).data
    inputs = [packed.data.requires_grad_(), *rnn.parameters()]
    return lambda: torch.autograd.grad(rnn(packed)[0].data, inputs, packed_upstream)[1:]


def forward_pass(rnn: nn.Module, x: Tensor) -> Work:
    def work() -> list[Tensor]:
        with torch.no_grad():
            return [rnn(x)[0]]

    return work


def by_jax(job: Job) -> list[Work]:
    """Both passes, at two lengths of unrolling."""
    import jax

    sigmoid, tanh, split = jax.nn.sigmoid, jax.numpy.tanh, jax.numpy.split

    def elman(from_x: Any, from_h: Any, h: Any) -> tuple[Any, ...]:
        return (tanh(from_x + from_h),)

    def gru(from_x: Any, from_h: Any, h: Any) -> tuple[Any, ...]:
        (x_r, x_u, x_n), (h_r, h_u, h_n) = split(from_x, 3, 1), split(from_h, 3, 1)
        n = tanh(x_n + sigmoid(x_r + h_r) * h_n)
        return (n + sigmoid(x_u + h_u) * (h - n),)

    def lstm(from_x: Any, from_h: Any, h: Any, c: Any) -> tuple[Any, ...]:
        i, f, g, o = split(from_x + from_h, 4, 1)
        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        return sigmoid(o) * tanh(c), c

    cell: Any = {"RNN_TANH": elman, "GRU": gru, "LSTM": lstm}[job.theirs.mode]

    def layer(unroll: int, x: Any, W_xh: Any, W_hh: Any, b_xh: Any, b_hh: Any) -> Any:
        def step(state: Any, from_x: Any) -> tuple[Any, Any]:
            from_h = state[0] @ W_hh.T
            state = cell(from_x, from_h + b_hh if cell is gru else from_h, *state)
            return state, state[0]

        from_x = x @ W_xh.T + (b_xh if cell is gru else b_xh + b_hh)
        start = (jax.numpy.zeros(x.shape[1:]),) * (2 if cell is lstm else 1)
        return jax.lax.scan(step, start, from_x, unroll=unroll)[1]

    @functools.partial(jax.jit, static_argnums=0)
    def gradients(unroll: int, upstream: Any, *inputs: Any) -> Any:
        return jax.vjp(functools.partial(layer, unroll), *inputs)[1](upstream)

    def work(unroll: int) -> Any:
        return jax.block_until_ready(gradients(unroll, *arrays))

    tensors = job.upstream, job.x, *job.theirs.parameters()
    arrays = [jax.numpy.asarray(tensor.detach().numpy()) for tensor in tensors]
    return [functools.partial(work, unroll) for unroll in (1, 4)]


def by_onnx(job: Job) -> list[Work]:
    """The forward pass, on one thread and on all."""
    import onnxruntime

    file: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(job.theirs, (job.x,), file, input_names=["x"], dynamo=False)
    settings: list[Work] = []
    for threads in {1, CORES}:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(file.getvalue(), options)
        wanted = [session.get_outputs()[0].name]
        settings.append(functools.partial(session.run, wanted, {"x": job.x.detach().numpy()}))
    return settings


def agreed_race(runners: dict[str, list[Work]], **how: Any) -> dict[str, float]:
    """The results are compared from the last, so a runner may leave out the gradient of x."""
    expected = {str(i): value for i, value in enumerate(reversed(runners["torch"][0]()))}
    for settings in runners.values():
        for work in settings:
            found = {str(i): value for i, value in enumerate(reversed(work()))}
            assert_close(found, {i: expected[i] for i in found}, 1e-4)
    return race(runners, **how)
