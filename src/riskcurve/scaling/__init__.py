"""Scaling laws: fit them to training runs, and plan with them."""
