"""The tasks: what a target, a score and a prediction are. Nothing here imports torch."""
