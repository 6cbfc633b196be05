"""Model selection: splits, metrics, validation and the one tuner."""
