"""`rnn-torch train`, for a checkout and for torchrun."""

import sys

from rnn_torch.cli.app import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
