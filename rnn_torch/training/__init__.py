"""Training: recipes, first weights, batches, the two backends, and one loop for all."""
