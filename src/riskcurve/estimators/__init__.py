"""scikit-learn estimators over the same code as the curves."""
