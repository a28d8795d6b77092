"""Learning rates at which a trained module can be trained further."""

from typing import Any

from torch import Tensor, nn

from rnn_torch.modules.joined import JoinedClassifier

# For the word table, the output layer, and whatever lies between them.
_RATES = {"sgd": (0.3, 0.01, 0.003), "adam": (3e-4, 1e-4, 3e-5)}
_OUTPUT = "W_hy", "b_y", "U"
LONG_MEMORY = 0.99  # on W_hh's diagonal
PLAIN_READOUT = 10.0  # a squared norm; with more, a step in the table moves the logits as much more


def parameter_groups(net: nn.Module, optimizer: str = "sgd") -> list[dict[str, Any]]:
    """For torch.optim's "sgd" or "adam". No one rate suits all of a trained model's weights.

    Units that add up the evidence of a whole text also add up any change to W_hh or b_h, so where
    there are such units, those weights get a rate of 0.
    """
    if optimizer not in _RATES:
        raise ValueError(f"optimizer must be one of {', '.join(_RATES)}, not {optimizer!r}")
    if isinstance(net, JoinedClassifier):
        return [group for member in net.members for group in parameter_groups(member, optimizer)]

    named: dict[str, Tensor] = dict(net.named_parameters())
    table_rate, output_rate, inner_rate = _RATES[optimizer]
    if "W_hy" in named:
        readout = named["W_hy"].detach().square().sum(dim=0).mean().item() / PLAIN_READOUT
        table_rate /= max(readout if optimizer == "sgd" else readout**0.5, 1)
        W_hh = named["W_hh"]
        if W_hh.shape[0] == W_hh.shape[1] and W_hh.diagonal().max() > LONG_MEMORY:
            inner_rate = 0

    table = "embedding" if "embedding" in named else next(iter(named))
    rates = {name: output_rate if name in _OUTPUT else inner_rate for name in named}
    rates[table] = table_rate
    return [{"params": [named[name]], "lr": rate} for name, rate in rates.items()]
