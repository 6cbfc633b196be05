"""Several models on one set of folds: their held-out scores, and which is best at each size."""
