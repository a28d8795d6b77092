"""`rnn-torch compare`, for a checkout."""

import sys

from rnn_torch.cli.app import main

if __name__ == "__main__":
    main(["compare", *sys.argv[1:]])
