"""Pages with sliders: the lesson on double descent, and any `RiskCurve`."""
