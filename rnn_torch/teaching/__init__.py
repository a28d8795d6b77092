"""For learners: checking a backward pass, and looking inside a model."""
