"""The tables of the forecast's back-test: each is a function that returns X and y."""

from functools import cache, partial

import numpy as np
import pandas as pd
from mlxtend import data as mlxtend
from sklearn import datasets
from timing import SHARED, public_arrays, public_table


def standardized(X):
    X = np.asarray(X, float)
    return (X - X.mean(0)) / (X.std(0) + (X.std(0) == 0))


@cache
def images(name):
    X, labels = mlxtend.mnist_data() if name == "MNIST" else datasets.load_digits(return_X_y=True)
    return X / X.max(), labels


def pictures(name, target, activation=None, width=0):
    X, labels = images(name)
    if activation:
        rng = np.random.default_rng(width)
        centred = (X - X.mean(0)) / np.sqrt(X.var(0).sum())
        X = activation(centred @ rng.standard_normal((X.shape[1], width)) + rng.normal(size=width))
    return X, target(labels).astype(float)


def numeric(name, transform=np.asarray):
    table = public_table(name)
    X = table.X.select_dtypes("number")
    return standardized(X.fillna(X.mean())), transform(table.y.to_numpy(float))


def plain_levels(name, transform=np.asarray):
    """Standardised numbers beside 0/1 columns that are left unscaled."""
    scaled, y = numeric(name, transform)
    text = public_table(name).X.select_dtypes(exclude="number")
    return np.hstack([scaled, pd.get_dummies(text, dtype=float)]), y


def column_from_others(name, column):
    X, _ = public_arrays(name)
    return np.delete(X, column, axis=1), X[:, column]


def as_read(name):
    """Text and missing cells as they are, to be encoded and standardised as the command does."""
    table = public_table(name)
    return table.X, table.y.to_numpy(float)


def car_mileage():
    X, y = mlxtend.autompg_data()
    return standardized(X[:, :7]), y


def rescaled(task):
    X, y = task()
    return standardized(X), y


def wheat(environment):
    frame = pd.read_csv(SHARED / "wheat" / "wheat.csv")
    X = frame.drop(columns=frame.filter(like="yield").columns)
    return X.to_numpy(float), frame[f"yield_env{environment}"].to_numpy()


def bundled(load):
    X, y = load()
    return standardized(X), np.asarray(y, float)


def synthetic(columns, decay, signal_decay, noise, tails=None):
    """Variances j^-decay, of which the target takes j^-signal_decay, and 1 in all."""
    rng, j = np.random.default_rng(columns), np.arange(1.0, columns + 1)
    latent = rng.standard_normal((5000, columns))
    theta = rng.standard_normal(columns) * j ** (-signal_decay / 2)
    errors = rng.standard_t(tails, 5000) if tails else rng.standard_normal(5000)
    return latent * j ** (-decay / 2), latent @ theta / np.linalg.norm(theta) + noise * errors


def countries():
    table = public_table("WHO")
    return *numeric("WHO"), table.X["Country"].cat.codes.to_numpy()


def clustered(spread):
    """Groups of six rows that share part of their features, and part of their noise."""
    groups = np.repeat(np.arange(600), 6)
    X, y = synthetic(100, 1, 1, 0.5)
    own = slice(-len(groups), None)
    return X[groups] + spread * X[own], y[groups] + spread * y[own], groups


def friedman():
    X, y = datasets.make_friedman1(5000, random_state=0)
    return np.tanh(standardized(X) @ np.random.default_rng(0).normal(0, 0.3, (10, 300)) + 0.5), y


def one_hot(labels):
    return labels[:, None] == np.arange(10)


def odd(labels):
    return labels % 2


def large(labels):
    return labels >= 5


def relu(values):
    return np.maximum(values, 0)


# The forecast's constants were chosen on these.
DEVELOPMENT = {
    "MNIST pixels, ten classes": partial(pictures, "MNIST", one_hot),
    "MNIST pixels, odd": partial(pictures, "MNIST", odd),
    "MNIST ReLU features, odd": partial(pictures, "MNIST", odd, relu, 1000),
    "digits pixels, value": partial(pictures, "digits", np.asarray),
    "digits ReLU features, large": partial(pictures, "digits", large, relu, 500),
    "digits Fourier features, ten classes": partial(pictures, "digits", one_hot, np.cos, 300),
    "communities": partial(public_arrays, "communities"),
    "Ames": partial(public_arrays, "Ames"),
    "wheat": partial(public_arrays, "wheat"),
    "WHO": partial(public_arrays, "WHO"),
    "WHO numeric": partial(numeric, "WHO"),
    "Ames numeric": partial(numeric, "Ames"),
    "MNIST tanh features, ten classes": partial(pictures, "MNIST", one_hot, np.tanh, 200),
    "quiet power law": partial(synthetic, 600, 1.5, 1.5, 0.05),
    "few columns": partial(synthetic, 40, 1, 0, 0.5),
    "isotropic": partial(synthetic, 300, 0, 0, 0.5),
    "power law": partial(synthetic, 1000, 1.2, 1.5, 0.3),
    "noisy power law": partial(synthetic, 400, 1, 1, 1),
    "MNIST standardised, large": partial(rescaled, partial(pictures, "MNIST", large)),
    "MNIST ReLU features, ten classes": partial(pictures, "MNIST", one_hot, relu, 600),
    "MNIST Fourier features, value": partial(pictures, "MNIST", np.asarray, np.cos, 400),
    "digits standardised, odd": partial(rescaled, partial(pictures, "digits", odd)),
    "digits ReLU features, value": partial(pictures, "digits", np.asarray, relu, 200),
    "digits Fourier features, odd": partial(pictures, "digits", odd, np.cos, 1000),
    "communities, another column": partial(column_from_others, "communities", 50),
    "Ames, plain levels": partial(plain_levels, "Ames"),
    "WHO, plain levels": partial(plain_levels, "WHO"),
    "wheat, fourth site": partial(wheat, 4),
    "aligned power law": partial(synthetic, 200, 1, 2, 0.5),
    "long power law": partial(synthetic, 1500, 1, 1.2, 0.5),
    "noisy isotropic": partial(synthetic, 100, 0, 0, 1),
}
# These played no part in that choice.
HELD_OUT = {
    "MNIST pixels, value": partial(pictures, "MNIST", np.asarray),
    "MNIST Fourier features, large": partial(pictures, "MNIST", large, np.cos, 800),
    "digits pixels, ten classes": partial(pictures, "digits", one_hot),
    "digits tanh features, odd": partial(pictures, "digits", odd, np.tanh, 400),
    "Ames, log price": partial(plain_levels, "Ames", np.log),
    "Ames as read": partial(as_read, "Ames"),
    "WHO as read": partial(as_read, "WHO"),
    "wheat, second site": partial(wheat, 2),
    "diabetes": partial(bundled, partial(datasets.load_diabetes, return_X_y=True)),
    "breast cancer": partial(bundled, partial(datasets.load_breast_cancer, return_X_y=True)),
    "car mileage": car_mileage,
    "Friedman, tanh features": friedman,
    "steep power law, heavy noise": partial(synthetic, 500, 2, 2, 0.2, 5),
    "nearly isotropic": partial(synthetic, 150, 0.3, 0, 0.7),
}
GROUPED = {
    "WHO by country": countries,
    "tight clusters": partial(clustered, 0.3),
    "loose clusters": partial(clustered, 2),
}
