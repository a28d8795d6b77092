"""Runs a recurrent layer forward, and backward with random upstream gradients."""

import torch
from torch.nn.utils.rnn import PackedSequence

from rnn_torch import ElmanRNN


def twins(*args, impl="auto", **options):
    torch.manual_seed(0)
    theirs, ours = torch.nn.RNN(*args, **options), ElmanRNN(*args, impl=impl, **options)
    ours.load_state_dict(theirs.state_dict())
    return theirs, ours


def outcome(call, inputs):
    """The outputs of `call()`, and the gradients of the named inputs."""
    torch.manual_seed(1)
    output, h_n = call()
    output = output.data if isinstance(output, PackedSequence) else output
    generator = torch.Generator().manual_seed(2)
    upstream = [torch.randn(y.shape, generator=generator).to(y) for y in (output, h_n)]
    inputs = {name: x for name, x in inputs.items() if x is not None}
    grads = torch.autograd.grad((output, h_n), list(inputs.values()), upstream)
    found = dict(zip(inputs, grads, strict=True)) | {"output": output, "h_n": h_n}
    return {name: value.detach().cpu() for name, value in found.items()}
