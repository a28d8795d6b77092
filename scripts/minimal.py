"""The whole training loop in plain PyTorch: an Elman RNN learns which movie reviews are positive.

python scripts/minimal.py [--seed N]
"""

import argparse
import random
import re
from collections import Counter

import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

from rnn_torch import ElmanClassifier, demo_reviews

VOCABULARY_SIZE = 30_000
HIDDEN_SIZE = 128
BATCH_SIZE = 32
EPOCHS = 4

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=0)
seed = parser.parse_args().seed
random.seed(seed)
torch.manual_seed(seed)
device = "cuda" if torch.cuda.is_available() else "cpu"


def tokenize(text: str) -> list[str]:
    return re.findall(r"[\w']+|[!?]", text.lower().replace("<br />", " "))


train, valid, test = demo_reviews()  # each is a list of (label, text)
counts = Counter(word for _, text in train for word in tokenize(text))
commonest = counts.most_common(VOCABULARY_SIZE - 1)
vocabulary = {word: i for i, (word, _) in enumerate(commonest, start=1)}  # 0 is any other word
Batch = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


def make_batches(reviews: list[tuple[str, str]]) -> list[Batch]:
    """Reviews of about the same length go together, so that there is little padding."""
    reviews = sorted(reviews, key=lambda review: len(review[1]))
    batches = []
    for start in range(0, len(reviews), BATCH_SIZE):
        names, texts = zip(*reviews[start : start + BATCH_SIZE], strict=True)
        ids = [[vocabulary.get(word, 0) for word in tokenize(text)] for text in texts]
        tokens = pad_sequence([torch.tensor(row) for row in ids], batch_first=True)  # (B, T)
        lengths = torch.tensor([len(row) for row in ids])
        labels = torch.tensor([int(name == "positive") for name in names])
        batches.append((tokens.to(device), lengths, labels.to(device)))
    return batches


@torch.no_grad()
def accuracy(batches: list[Batch]) -> float:
    right = [net(tokens, lengths).argmax(dim=1) == labels for tokens, lengths, labels in batches]
    return torch.cat(right).float().mean().item()


train_batches, valid_batches, test_batches = map(make_batches, (train, valid, test))

# The last state has forgotten most of a review, so the model reads each unit's maximum over time.
net = ElmanClassifier(VOCABULARY_SIZE, HIDDEN_SIZE, pool="max", sparse=True).to(device)

# A word is in few reviews, so its row of W_xh gets small gradients and needs a high learning rate.
word_rows = {"params": [net.W_xh], "lr": 10.0}
the_rest = {"params": [net.W_hh, net.b_h, net.W_hy, net.b_y], "lr": 0.05}
optimizer = torch.optim.SGD([word_rows, the_rest])
steps = EPOCHS * len(train_batches)
schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / steps)

for epoch in range(1, EPOCHS + 1):
    random.shuffle(train_batches)
    for tokens, lengths, labels in train_batches:
        loss = F.cross_entropy(net(tokens, lengths), labels)
        optimizer.zero_grad()
        loss.backward()  # backpropagation through time
        optimizer.step()
        schedule.step()
    print(f"epoch {epoch}: validation accuracy {accuracy(valid_batches):.1%}")

print(f"test accuracy {accuracy(test_batches):.1%}")
