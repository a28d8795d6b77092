"""The starter file of `rnn-torch check --template`, filled in. Numbers cite docs/bptt.md."""

import numpy as np

Weights = dict[str, np.ndarray]


def loss_and_grads(weights: Weights, tokens: np.ndarray, label: int) -> tuple[float, Weights]:
    """The loss of one text (a 1-D array of word ids) and its gradients, keyed as `weights`."""
    W_xh, W_hh, b_h = weights["W_xh"], weights["W_hh"], weights["b_h"]  # (V, H), (H, H), (H,)
    W_hy, b_y = weights["W_hy"], weights["b_y"]  # (H, C), (C,)
    T = len(tokens)

    h = [np.zeros(len(W_hh))]  # h[t] is the state before word t, and h[t + 1] the one after it
    for t in range(T):
        h.append(np.tanh(W_xh[tokens[t]] + h[t] @ W_hh + b_h))  # (2)
    y = h[T] @ W_hy + b_y  # (3)
    p = np.exp(y - y.max()) / np.exp(y - y.max()).sum()  # (4)
    loss = -np.log(p[label])  # (5)

    grads = {name: np.zeros_like(value) for name, value in weights.items()}
    dy = p - np.eye(len(p))[label]  # (6)
    grads["W_hy"] = np.outer(h[T], dy)  # (7)
    grads["b_y"] = dy  # (7)
    dh = dy @ W_hy.T  # (8)
    for t in reversed(range(T)):
        dz = dh * (1 - h[t + 1] ** 2)  # (9)
        grads["W_hh"] += np.outer(h[t], dz)  # (10)
        grads["b_h"] += dz  # (10)
        grads["W_xh"][tokens[t]] += dz  # (12)
        dh = dz @ W_hh.T  # (11)
    return loss, grads
