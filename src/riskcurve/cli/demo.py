"""``riskcurve demo``."""

from typing import Any

import riskcurve as rc
from riskcurve.cli import terminal
from riskcurve.cli.report import ReportOutput

_ABOUT = (
    "The data are the first 120 patients of scikit-learn's diabetes study. The columns are ten "
    "measurements, their squares and their products; the target is how far the disease had "
    "progressed a year later."
)
_CODE = """\
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import PolynomialFeatures

X, y = (part[:120] for part in load_diabetes(return_X_y=True, as_frame=True))
X = PolynomialFeatures(include_bias=False).set_output(transform="pandas").fit_transform(X)"""


def demo(*, out: ReportOutput = ReportOutput()) -> None:
    """Run the report on a small medical table that comes with scikit-learn.

    Without -o, the page goes to a new file in the current folder.
    """
    out = out.checked("riskcurve-demo")
    terminal.note(_ABOUT)
    from riskcurve.report.recipe import Source

    found = rc.diagnose(*_patients())
    out.deliver(found, Source("Diabetes, 120 patients", (_ABOUT,), _CODE))


def _patients() -> tuple[Any, Any]:
    from sklearn.datasets import load_diabetes
    from sklearn.preprocessing import PolynomialFeatures

    X, y = (part[:120] for part in load_diabetes(return_X_y=True, as_frame=True))
    products = PolynomialFeatures(include_bias=False).set_output(transform="pandas")
    return products.fit_transform(X), y.rename("progression")
