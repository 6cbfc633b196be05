"""The one runner of repeats, with its workers and its cache."""
