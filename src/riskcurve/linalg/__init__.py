"""Least squares, ridge and their factorisations: arrays in, arrays out.

In reading order:

- `design`: takes the intercept and the weights out of a problem, leaving its *reduced rows*.
- `staircase`: the *rank rule*, and the QR factorisation that applies it column by column.
- `solve`: one minimum-norm fit. `cholesky` is the quick route to it, to one ridge and to the rank.
- `svd`: the decomposition that serves every penalty. `leave_one_out` validates ridge from it.
- `paths`: the fits at every number of features or of samples. It reduces both to the one product
  that `nested` computes, with the help of `orthogonal_updates`, `segments` and `weak_modes`.
- `growing_rows`: ridge and its leave-one-out error at many numbers of rows of a small table.
- `row_factor`: a table of any height as one triangular factor.
- `fixed_effects`: columns that are not penalised. `kernels`: a kernel in place of a design.
- `krylov`: ridge by conjugate gradients. `filter_bank`: ridge's residuals for very many targets.
- `blas`: thin wrappers of BLAS and LAPACK. `devices`: matrices on a GPU. `costs`: operation counts.

Throughout, a prime is a transpose, `pinv` is the Moore-Penrose inverse, eps is the machine
precision, and ridge minimises ``|y - X b|^2 + alpha |b|^2``, as in scikit-learn. A *mode* is a
singular value with its two vectors, and is *weak* if that value is small.
"""
