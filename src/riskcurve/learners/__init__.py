"""Learners: each fits a path of models to a dataset, and predicts with it."""
