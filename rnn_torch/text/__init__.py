"""From text to numbers: tokens, features and their ids."""
