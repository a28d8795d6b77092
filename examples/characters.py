"""A language model of characters, trained by truncated backpropagation through time.

python examples/characters.py BOOK.txt [--steps 3000]

Numbers like (48) cite docs/gradients.md.
"""

import argparse
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import rnn_torch

STREAMS = 32  # places in the text that are read side by side
WINDOW = 64  # characters that a gradient goes back through
SAMPLES = 5  # printed in the course of training


class Model(nn.Module):
    def __init__(self, characters: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(characters, 32)
        self.lstm = rnn_torch.LSTM(32, 128)
        self.output = nn.Linear(128, characters)

    def forward(self, ids: Tensor, state: Any) -> tuple[Tensor, Any]:
        """The logits (T, B, characters) of each next character, and the state to go on from."""
        states, state = self.lstm(self.embedding(ids), state)
        return self.output(states), state


@torch.no_grad()
def sample(model: Model, first: Tensor, alphabet: list[str], length: int = 300) -> str:
    """Each character that is drawn is the next input."""
    ids, state, drawn = first.view(1, 1), None, []
    for _ in range(length):
        logits, state = model(ids, state)
        ids = torch.multinomial((logits[0] / 0.7).softmax(dim=1), 1)  # a little bolder than p
        drawn.append(alphabet[int(ids)])
    return "".join(c if c.isprintable() or c == "\n" else " " for c in drawn)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a UTF-8 file")
    parser.add_argument("--steps", type=int, default=3000)
    arguments = parser.parse_args()
    text = arguments.text.read_text("utf-8-sig")
    if len(text) <= STREAMS * (WINDOW + 1):
        parser.error(f"the text needs more than {STREAMS * (WINDOW + 1):,} characters")

    alphabet = sorted(set(text))
    number = {character: i for i, character in enumerate(alphabet)}
    ids = torch.tensor([number[character] for character in text])
    streams = ids[: len(ids) // STREAMS * STREAMS].view(STREAMS, -1).T  # (length, STREAMS)
    starts = range(0, len(streams) - WINDOW, WINDOW)

    torch.manual_seed(0)
    model, state = Model(len(alphabet)), None
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    for step in range(arguments.steps):
        start = starts[step % len(starts)]
        window = streams[start : start + WINDOW + 1]
        logits, state = model(window[:-1], state if start else None)
        loss = F.cross_entropy(logits.flatten(0, 1), window[1:].flatten())  # (48)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)  # (46)
        optimizer.step()
        state = tuple(part.detach() for part in state)  # (49): it goes on, its gradient does not

        if (step + 1) % max(arguments.steps // SAMPLES, 1) == 0:
            print(f"\n--- step {step + 1}, loss {loss.item():.2f}")
            print(sample(model, ids[0], alphabet))


if __name__ == "__main__":
    main()
