"""Scaling laws: fit them to training runs, and plan with them.

`fit.fit_scaling_law` checks the table (`inputs`, `sweeps`, `checkpoints`), fits one of the `laws`
to its `runs` (`regression`, which calls `solver`) and resamples (`bootstrap`). It returns a
`result.ScalingLaw`. Its intervals come from `inference` and `misfit`, its checks from
`diagnostics` and `backtest`, and its plans from `allocation`, `planning` and `comparison`.
`wording` puts them in words, and `report` gathers them for the command line.
"""
