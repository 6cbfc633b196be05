"""Wording that several layers share."""


def counted(count: int, noun: str) -> str:
    """A count and its noun, as in "1 run" and "1,200 runs"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
