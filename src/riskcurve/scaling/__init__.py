"""Scaling laws: fit them to training runs, and plan with them.

`fit.fit_scaling_law` checks the runs (`inputs`), fits one of the `laws` to them (`regression`,
which calls `solver`) and resamples (`bootstrap`). It returns a `result.ScalingLaw`, whose answers
come from `inference`, `diagnostics` and `allocation`. `report` puts them in words.
"""
