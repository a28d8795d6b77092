"""Training steps by the nn.Modules and autograd."""

from typing import Any

import torch
from torch import Tensor, nn

from manual.words import Weights
from rnn_torch.errors import InputError
from rnn_torch.modules.elman import ElmanClassifier
from rnn_torch.modules.softmax import SoftmaxClassifier
from rnn_torch.modules.window import WindowTagger
from rnn_torch.modules.words import Words
from rnn_torch.options import Options
from rnn_torch.text.encoded import Array
from rnn_torch.training.batches import Batch
from rnn_torch.training.initial import Start
from rnn_torch.training.optimizers import SGD, Adaptive
from rnn_torch.training.processes import Processes


def pick_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not {"cpu": torch.cpu, "cuda": torch.cuda, "mps": torch.mps}[name].is_available():
        raise InputError(f"--device {name}: torch finds no such device here; use --device cpu")
    return torch.device(name)


def module(model: str, weights: Weights, activation: str, **how: Any) -> nn.Module:
    """The model's nn.Module, with parameters on the arrays' own memory."""
    shape = {name: value.shape for name, value in weights.items()}
    net: nn.Module
    with torch.device("meta"):  # so no memory is spent, and no random number drawn
        if model == "softmax":
            net = SoftmaxClassifier(*shape["W"], **how)
        elif model == "window":
            (V, D), (H, C) = shape["embedding"], shape["U"]
            net = WindowTagger(V, D, H, C, shape["W"][0] // D // 2, activation, **how)
        else:
            V, D = shape.get("embedding", (shape["W_xh"][0], None))
            H, C = shape["W_hy"]
            net = ElmanClassifier(V, H, C, D, **how)
    net.load_state_dict({name: torch.from_numpy(w) for name, w in weights.items()}, assign=True)
    return net


class TorchBackend:
    def __init__(
        self, model: str, start: Start, clip: dict[str, float], options: Options, group: Processes
    ) -> None:
        self.device, self.group = pick_device(options.device), group
        impl = "autograd" if options.textbook else options.impl
        sparse = self.device.type != "mps"
        net = module(model, start.weights, options.activation, impl=impl, sparse=sparse)
        self.net: Any = net.to(self.device)
        named = dict(self.net.named_parameters())
        self.arrays = {name: value.detach() for name, value in named.items()}
        self.learned: dict[str, Tensor] = {name: named[name] for name in start.rates}
        for name, value in named.items():
            value.requires_grad_(name in self.learned)
        self.optimizer: SGD | Adaptive
        if options.optimizer == "sgd":
            self.optimizer = SGD(self.arrays, start.rates, clip)
        else:
            self.optimizer = Adaptive(options.optimizer, self.learned, start, sparse)

    def place(self, array: Array) -> Any:
        return array if self.device.type == "cpu" else torch.from_numpy(array).to(self.device)

    def step(self, batch: Batch, lr: float) -> Tensor:
        """The loss stays on the device: reading it would make the host wait at every step."""
        tokens, lengths, labels, scale = map(torch.as_tensor, batch[:4])
        targets = len(lengths) if labels.ndim == 1 else lengths.sum()
        with torch.enable_grad():
            mean = self.net.loss(Words(tokens, lengths, scale), lengths, labels)
            loss = mean.nan_to_num() * 0 if not len(lengths) else mean * targets / batch.targets
        grads = torch.autograd.grad(loss, list(self.learned.values()))
        loss, *totals = self.group.summed([loss.detach(), *grads])
        self.optimizer.step(dict(zip(self.learned, totals, strict=True)), lr)
        return loss

    def divide(self, name: str, divisor: Array) -> None:
        self.arrays[name] /= torch.from_numpy(divisor).to(self.device)

    def numbers(self, losses: list[Any]) -> list[float]:
        return torch.stack(losses).tolist()

    def weights(self) -> Weights:
        return {name: value.numpy(force=True) for name, value in self.arrays.items()}

    def optimizer_state(self) -> Weights:
        return self.optimizer.state()

    def restore_optimizer(self, state: Weights) -> None:
        self.optimizer.restore(state)
