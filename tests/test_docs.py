"""The manual's examples run as written, and it covers every public name."""

import pydoc
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import riskcurve as rc

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [block for block in blocks if "--8<--" not in block]  # the gallery tests run those


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in examples(page):
        exec(compile(block, str(page), "exec"), names)
    plt.close("all")
    assert names["rc"] is rc


@pytest.mark.parametrize("name", rc.__all__)
def test_public_names_are_in_the_reference(name):
    public = getattr(rc, name)
    assert public.__doc__
    assert f"::: {public.__module__}.{name}\n" in (ROOT / "docs/api.md").read_text("utf-8")


def test_help_shows_types_by_their_short_names():
    """A module that defines public names needs `from __future__ import annotations` for this."""
    pages = {name: pydoc.render_doc(getattr(rc, name)) for name in rc.__all__}
    assert [name for name, page in pages.items() if "numpy._typing" in page] == []
