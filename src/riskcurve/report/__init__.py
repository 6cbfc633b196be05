"""A diagnosis as one HTML page that opens offline."""
