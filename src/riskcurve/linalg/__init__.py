"""Factorisations and nested paths: arrays in, arrays out."""
