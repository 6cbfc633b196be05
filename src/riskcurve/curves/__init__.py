"""RiskCurve and its three sources: formulas, simulation and real data."""
