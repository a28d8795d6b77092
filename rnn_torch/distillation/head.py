"""A linear classifier on an encoder's vectors."""

import numpy as np
import torch
import torch.nn.functional as F

from manual.words import Array
from rnn_torch.modules.losses import several_labels
from rnn_torch.tasks.task import Task, Truth

L2 = 0.1  # on the sum of the rows' losses, for vectors of length 1
STEPS = 100
NEIGHBOURS = 15
SIMILARITIES_AT_ONCE = 1 << 24


def with_neighbours(vectors: Array) -> Array:
    """Each vector with the mean of its nearest ones added.

    Similar texts mostly share a label, so this lets the unlabelled rows steady the labelled ones.
    """
    centred = F.normalize(torch.from_numpy(vectors - vectors.mean(axis=0)))
    means = []
    for some in centred.split(max(SIMILARITIES_AT_ONCE // len(centred), 1)):
        nearest = (some @ centred.T).topk(min(NEIGHBOURS + 1, len(centred))).indices
        means.append(F.embedding_bag(nearest, centred))
    return F.normalize(centred + 2 * torch.cat(means)).numpy()


@torch.enable_grad()
def logits(task: Task, vectors: Array, truth: Truth, others: Array) -> Array:
    """Of the `others`, by a logistic regression on the labelled `vectors`."""
    x, wanted = torch.from_numpy(vectors), torch.from_numpy(task.wanted(truth).astype(np.float32))
    W = torch.zeros(x.shape[1], task.outputs, requires_grad=True)
    b = torch.tensor(task.prior(truth, extra=1), dtype=torch.float32, requires_grad=True)
    optimizer = torch.optim.LBFGS([W, b], max_iter=STEPS, line_search_fn="strong_wolfe")
    loss_of = several_labels if task.several else F.cross_entropy

    def loss_and_grads() -> torch.Tensor:
        optimizer.zero_grad()
        loss = loss_of(x @ W + b, wanted) + L2 / len(x) * W.square().sum() / 2
        loss.backward()
        return loss

    optimizer.step(loss_and_grads)
    return (torch.from_numpy(others) @ W + b).numpy(force=True)
