"""The starter files of `rnn-torch check --template`, each with its forward pass written."""

_OPENING = '''"""Write the backward pass, then run: rnn-torch check {flag}THIS_FILE.py"""

import numpy as np
{helpers}

def loss_and_grads(weights, tokens, label):
    """The loss of one text (a 1-D array of word ids) and its gradients, keyed as `weights`."""
    W_xh, W_hh, b_h = weights["W_xh"], weights["W_hh"], weights["b_h"]  # {shapes}
    W_hy, b_y = weights["W_hy"], weights["b_y"]  # (H, C), (C,)
    T = len(tokens)

    h = [np.zeros(len(W_hh))]  # h[t] is the state before word t, and h[t + 1] the one after it
'''
_CLOSING = """    y = h[T] @ W_hy + b_y  # (3)
    p = np.exp(y - y.max()) / np.exp(y - y.max()).sum()  # (4)
    loss = -np.log(p[label])  # (5)

    grads = {{name: np.zeros_like(value) for name, value in weights.items()}}
    # Your turn. The numbers are the equations of {pages}.
    # Start from dy (6), which gives grads["W_hy"], grads["b_y"] (7) and the last state's dh (8).
    # Then, for t from T - 1 down to 0: {steps}.
    # Word t is one-hot, so it adds only to the row grads["W_xh"][tokens[t]] (12).
    return loss, grads
"""
_SIGMOID = """

def sigmoid(z):
    return 1 / (1 + np.exp(-z))
"""
_BOTH_PAGES = "docs/bptt.md and docs/gates.md"

ELMAN = (
    _OPENING.format(flag="", helpers="", shapes="(V, H), (H, H), (H,)")
    + """    for t in range(T):
        h.append(np.tanh(W_xh[tokens[t]] + h[t] @ W_hh + b_h))  # (2)
"""
    + _CLOSING.format(pages="docs/bptt.md", steps="dz (9), the sums (10), and dh (11)")
)
GRU = (
    _OPENING.format(flag="--model gru ", helpers=_SIGMOID, shapes="(V, 3H), (H, 3H), (3H,)")
    + """    gates = []
    for t in range(T):
        x_r, x_u, x_n = np.split(W_xh[tokens[t]] + b_h, 3)  # (30)
        h_r, h_u, h_n = np.split(h[t] @ W_hh + weights["b_hh"], 3)  # (30)
        r, u = sigmoid(x_r + h_r), sigmoid(x_u + h_u)  # (31)
        n = np.tanh(x_n + r * h_n)  # (32)
        h.append((1 - u) * n + u * h[t])  # (33)
        gates.append((r, u, n, h_n))
"""
    + _CLOSING.format(pages=_BOTH_PAGES, steps="take gates[t], then (34), (35), (10) and (36)")
)
LSTM = (
    _OPENING.format(flag="--model lstm ", helpers=_SIGMOID, shapes="(V, 4H), (H, 4H), (4H,)")
    + """    c = [np.zeros(len(W_hh))]
    gates = []
    for t in range(T):
        z_i, z_f, z_g, z_o = np.split(W_xh[tokens[t]] + h[t] @ W_hh + b_h, 4)
        i, f, g, o = sigmoid(z_i), sigmoid(z_f), np.tanh(z_g), sigmoid(z_o)  # (37)
        c.append(f * c[t] + i * g)  # (38)
        h.append(o * np.tanh(c[t + 1]))  # (39)
        gates.append((i, f, g, o))
"""
    + _CLOSING.format(pages=_BOTH_PAGES, steps="take gates[t], then (40), (41), (10) and (42)")
)
