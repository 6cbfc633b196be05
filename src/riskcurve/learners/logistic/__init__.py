"""Logistic regression with an L2 penalty, binary and multinomial.

In reading order:

- `regressors`: the matrix that the solver works on.
- `likelihood`: the log loss of given logits, and its first two derivatives.
- `hessian`: the objective's curvature, exact or roughly.
- `leave_one_out`: each row's held-out logits, from the exact Hessian.
- `solver`: the fit at each penalty, started from those at its neighbours.
- `path`: the learner `Logistic`, and its choice of a basis and of a way to validate.
"""
