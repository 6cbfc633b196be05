"""Learners, their errors on a given design, and their tuning."""
