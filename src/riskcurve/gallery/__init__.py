"""The field's standard figures. Each module is a script: ``draw(*compute())`` makes its picture."""

NAMES = (
    "classical", "isotropic", "modes", "subset", "sketch", "regularized", "samples", "scaling",
    "fourier", "logistic", "network",
)  # fmt: skip
