"""Explanations of an error: its modes and their causes."""
