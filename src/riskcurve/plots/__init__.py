"""Draw results on matplotlib axes."""
