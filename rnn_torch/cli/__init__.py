"""The `rnn-torch` command."""
