"""Read and encode tables."""
