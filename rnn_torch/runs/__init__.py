"""What surrounds a fit: its input files, notes, checkpoints, report and torchrun."""
