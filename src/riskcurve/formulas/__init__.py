"""Exact risks and deterministic equivalents."""
