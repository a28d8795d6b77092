"""Trained models: predicting, scoring, saving and loading. Nothing here imports torch."""
