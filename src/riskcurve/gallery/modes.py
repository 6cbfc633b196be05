"""One design's singular values and its error by mode: below, at and past the threshold."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

import riskcurve as rc


def compute(n: int = 30) -> list[rc.Decomposition]:
    X = np.random.default_rng(0).normal(size=(n, 2 * n))
    return [
        rc.decompose(X[:, :d], beta=np.full(d, 2 / np.sqrt(d)), noise=1.0)
        for d in (n // 2, n, 2 * n)
    ]


def draw(*fits: rc.Decomposition, **form: Any) -> Figure:
    figure, axes = rc.panels("ace;bdf" if form.get("wide") else "abb;cdd;eff", **form)
    for left, right, parts in zip(axes[::2], axes[1::2], fits, strict=True):
        values = parts.singular_values
        left.semilogy(np.arange(1, len(values) + 1), values, "k.", markersize=4)
        left.set(xlabel="Mode", ylabel="Singular value", xlim=(0, parts.n + 1))
        left.set_title(f"n = {parts.n}, d = {len(parts.directions)}", loc="left", fontsize="small")
        left.sharey(axes[0])
        left.yaxis.set_major_formatter("{x:g}")
        error = np.format_float_positional(parts.test, 3, fractional=False, trim="-")
        rc.plot(parts, title=f"Mean test error {error}", ax=right)
        right.set(xlabel="Mode", ylabel="Part of the error")
        for label in right.get_xticklabels()[:2]:
            label.set(rotation=40, ha="right", rotation_mode="anchor")
    axes[0].autoscale(axis="y")
    return rc.share_legend(figure)


if __name__ == "__main__":
    draw(*compute()).savefig("modes.png", dpi=200)
