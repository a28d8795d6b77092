"""From examples to a model, by the module or by its twin. No files, and no environment."""
