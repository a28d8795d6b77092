"""The layer alone, with dense float32 inputs as wide as the state."""

import argparse
import functools
import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.timing import CORES, Work, by_threads, header, installed, race, row
from rnn_torch import ElmanRNN
from rnn_torch.teaching.measure import assert_close

SHAPES = [  # hidden, batch, length
    (32, 16, 20), (32, 32, 256), (64, 32, 20), (64, 32, 256), (100, 48, 77),
    (128, 16, 20), (128, 32, 256), (256, 16, 20), (256, 64, 256),
]  # fmt: skip


def pair(H: int, B: int, T: int) -> tuple[nn.RNN, ElmanRNN, Tensor, Tensor]:
    """Both layers with the same weights, an input and an upstream gradient."""
    torch.manual_seed(0)
    theirs, ours = nn.RNN(H, H), ElmanRNN(H, H)
    ours.load_state_dict(theirs.state_dict())
    return theirs, ours, torch.randn(T, B, H, requires_grad=True), torch.randn(T, B, H)


def both_passes(rnn: nn.Module, x: Tensor, upstream: Tensor) -> Work:
    inputs = [x, *rnn.parameters()]
    return lambda: torch.autograd.grad(rnn(x)[0], inputs, upstream)


def forward_pass(rnn: nn.Module, x: Tensor) -> Work:
    def work() -> list[Tensor]:
        with torch.no_grad():
            return [rnn(x)[0]]

    return work


def _jax(rnn: nn.RNN, x: Tensor, upstream: Tensor) -> list[Work]:
    import jax

    def layer(unroll: int, x: Any, W_xh: Any, W_hh: Any, b_xh: Any, b_hh: Any) -> Any:
        def step(h: Any, z: Any) -> tuple[Any, Any]:
            h = jax.numpy.tanh(z + h @ W_hh.T)
            return h, h

        z = x @ W_xh.T + b_xh + b_hh
        return jax.lax.scan(step, jax.numpy.zeros(z.shape[1:]), z, unroll=unroll)[1]

    @functools.partial(jax.jit, static_argnums=0)
    def gradients(unroll: int, upstream: Any, *inputs: Any) -> Any:
        return jax.vjp(functools.partial(layer, unroll), *inputs)[1](upstream)

    def work(unroll: int) -> Any:
        return jax.block_until_ready(gradients(unroll, *arrays))

    arrays = [jax.numpy.asarray(t.detach().numpy()) for t in (upstream, x, *rnn.parameters())]
    return [functools.partial(work, unroll) for unroll in (1, 4)]


def _onnx(rnn: nn.RNN, x: Tensor) -> list[Work]:
    import onnxruntime

    file: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(rnn, (x,), file, input_names=["x"], dynamo=False)
    settings: list[Work] = []
    for threads in {1, CORES}:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(file.getvalue(), options)
        wanted = [session.get_outputs()[0].name]
        settings.append(functools.partial(session.run, wanted, {"x": x.detach().numpy()}))
    return settings


def agreed_race(runners: dict[str, list[Work]], **how: Any) -> dict[str, float]:
    expected = {str(i): value for i, value in enumerate(runners["nn.RNN"][0]())}
    for settings in runners.values():
        for work in settings:
            assert_close({str(i): value for i, value in enumerate(work())}, expected, 1e-4)
    return race(runners, **how)


def _ceiling() -> float:
    """GFLOP/s of a large matrix product, in NumPy or torch."""
    a = torch.randn(2048, 2048)
    products: list[Work] = [
        *by_threads(lambda: a @ a),
        functools.partial(np.matmul, a.numpy(), a.numpy()),
    ]
    return 2 * 2048**3 / race({"": products}, seconds=0.3)[""] / 1e9


def run(arguments: argparse.Namespace) -> None:
    has_jax, has_onnx, ceiling = installed("jax"), installed("onnxruntime"), _ceiling()
    print(f"Matrix-product ceiling: {ceiling:.0f} GFLOP/s. Ratios are the peer's time over ours.")
    header(
        "H, batch, length", "both passes, k tokens/s", "of ceiling", "× nn.RNN", "× JAX",
        "forward, k tokens/s", "× nn.RNN", "× ONNX Runtime",
    )  # fmt: skip
    charted = {}
    for H, B, T in SHAPES:
        theirs, ours, x, upstream = pair(H, B, T)
        layers = {"ElmanRNN": ours, "nn.RNN": theirs}
        runners = {name: by_threads(both_passes(rnn, x, upstream)) for name, rnn in layers.items()}
        both = agreed_race(runners | ({"JAX": _jax(theirs, x, upstream)} if has_jax else {}))
        runners = {name: by_threads(forward_pass(rnn, x.detach())) for name, rnn in layers.items()}
        forward = agreed_race(runners | ({"ONNX Runtime": _onnx(theirs, x)} if has_onnx else {}))
        share = 12 * H * H * B * T / both["ElmanRNN"] / 1e9 / ceiling
        row(
            f"{H}, {B}, {T}", f"{B * T / both['ElmanRNN'] / 1e3:,.0f}", f"{share:.0%}",
            *_ratios(both, "JAX"), f"{B * T / forward['ElmanRNN'] / 1e3:,.0f}",
            *_ratios(forward, "ONNX Runtime"),
        )  # fmt: skip
        if T == 256:
            charted[f"H={H}"] = both, forward
    if arguments.chart and installed("matplotlib"):
        _draw(charted, arguments.chart)


def _ratios(times: dict[str, float], other: str) -> list[str]:
    return [
        f"{times[peer] / times['ElmanRNN']:.1f}" if peer in times else ""
        for peer in ("nn.RNN", other)
    ]


def _draw(results: dict[str, tuple[dict[str, float], dict[str, float]]], path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(1, 2, figsize=(9, 2.9), sharey=True, layout="constrained")
    for side, (ax, title) in enumerate(
        zip(axes, ["forward and backward", "forward only"], strict=True)
    ):
        times = [pair[side] for pair in results.values()]
        for i, (name, colour) in enumerate(
            zip(times[0], ["#1f6fb2", "#999", "#d9730d"], strict=False)
        ):
            speeds = [t["nn.RNN"] / t[name] for t in times]
            bars = ax.bar(
                np.arange(len(times)) + (i - 1) * 0.28, speeds, 0.28, label=name, color=colour
            )
            ax.bar_label(bars, fmt="%.1f", fontsize=8)
        ax.set_xticks(range(len(times)), list(results))
        ax.set_title(f"{title}, length 256", fontsize=10)
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(frameon=False, fontsize=9)
    axes[0].set_ylabel("speed, nn.RNN = 1")
    figure.savefig(path, metadata={"Date": None})
