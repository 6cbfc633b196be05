import ast
import runpy
import socket
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.error import URLError

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import riskcurve as rc
from riskcurve import gallery
from riskcurve.cli import main
from riskcurve.gallery import _digits, network

PIXELS = np.random.default_rng(0).integers(256, size=(4200, 4), dtype=np.uint8)
LABELS = PIXELS[:, 0] // 100


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    """The loader is never the real one."""

    def fail(*_, **__):
        raise URLError("no route")

    monkeypatch.setattr(network, "fetch_openml", fail)


@pytest.fixture
def small_network(monkeypatch):
    """The pixels and labels that each run of the network figure was given."""
    given, compute = [], network.compute

    def small(*digits):
        given.append(digits)
        return compute(*digits, n=20, widths=[2, 20], epochs=2)

    monkeypatch.setattr(network, "compute", small)
    return given


def test_lists_the_figures(capsys):
    assert main(["figure"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[:-2]] == [
        *gallery.NAMES
    ]


@pytest.mark.parametrize("name", gallery.NAMES)
def test_each_script_is_short_and_uses_only_public_names(name, capsys):
    assert main(["figure", name, "--script"]) == 0
    script = capsys.readouterr().out
    assert len(script.splitlines()) <= 50
    imports = [n for n in ast.walk(ast.parse(script)) if isinstance(n, ast.Import | ast.ImportFrom)]
    ours = [line for line in map(ast.unparse, imports) if "riskcurve" in line or "from ." in line]
    assert ours == ["import riskcurve as rc"]


def test_a_printed_script_runs_as_it_stands(tmp_path, monkeypatch, capsys):
    main(["figure", "modes", "--script"])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(capsys.readouterr().out)
    runpy.run_path("mine.py", run_name="__main__")
    plt.close("all")
    assert (tmp_path / "modes.png").read_bytes().startswith(b"\x89PNG")


def test_the_form_and_sizes_can_be_set(tmp_path):
    path, command = (
        tmp_path / "a.svg",
        ["figure", "subset", "--n", "12", "--repeats", "5", "--wide"],
    )
    assert main([*command, "--size", "8x3", "-o", str(path)]) == 0
    assert 'width="576pt" height="216pt"' in path.read_text()
    assert "threshold at d = 12" in path.read_text()


@pytest.mark.parametrize("wide", [False, True])
def test_panels_stand_in_a_column_or_a_row(wide):
    figure, (first, second) = rc.panels(2, wide=wide)
    assert (first.get_position().y0 == second.get_position().y0) == wide
    assert (figure.get_figwidth() > figure.get_figheight()) == wide
    plt.close(figure)


def test_writes_each_format(tmp_path):
    pdf, svg = tmp_path / "a.pdf", tmp_path / "a.svg"
    assert main(["figure", "modes", "-o", str(pdf), "-o", str(svg)]) == 0
    assert pdf.read_bytes().startswith(b"%PDF")
    assert "<svg" in svg.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nope -o a.png", "no figure 'nope'. Choose from classical"),
        ("--script", "Name a figure"),
        ("modes", "Add -o modes.png"),
        ("modes -o a.csv", ".png, .pdf, .svg"),
        ("modes -o missing/a.png", "Cannot write"),
        ("modes -o a.png --size 7", "as in 7x3.5"),
        ("modes -o a.png --size 900x3", "2 to 40 inches"),
        ("modes -o a.png --repeats 5", "does not apply"),
        ("modes -o a.png --n 1", "10 or more"),
        ("modes --script --wide", "shape a picture"),
        ("modes -o a.png --data d.npz", "only to draw the network"),
        ("network -o a.png --target y", "column of --data"),
        ("network -o a.png --data absent.npz", "absent.npz"),
        ("network -o a.png", "--data FILE"),
    ],
)
def test_refuses_with_one_message(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["figure", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
    assert socket.getdefaulttimeout() is None


def test_says_that_pytorch_is_missing_before_any_download(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert main(["figure", "network", "-o", str(tmp_path / "a.png")]) == 2
    assert "pip install torch" in capsys.readouterr().err


def test_draws_the_network_figure_from_the_loader(tmp_path, monkeypatch, small_network):
    found = SimpleNamespace(data=PIXELS, target=LABELS.astype(str).astype(object))
    monkeypatch.setattr(network, "fetch_openml", lambda *_, **__: found)
    assert main(["figure", "network", "-o", str(tmp_path / "a.png")]) == 0
    assert small_network[0][0] is PIXELS
    assert (tmp_path / "a.png").stat().st_size > 10_000


def test_draws_the_network_figure_from_a_file(tmp_path, small_network, capsys):
    arguments = ["figure", "network", "-o", str(tmp_path / "a.svg"), "--data"]
    np.savez(tmp_path / "all.npz", X=PIXELS, y=LABELS)
    assert main([*arguments, str(tmp_path / "all.npz")]) == 0
    np.testing.assert_array_equal(small_network[0][1], LABELS)
    np.savez(tmp_path / "few.npz", X=PIXELS[:50], y=LABELS[:50])
    assert main([*arguments, str(tmp_path / "few.npz")]) == 2
    assert "has 50 images" in capsys.readouterr().err


@pytest.mark.parametrize("layout", ["square images", "label first", "no header", "named"])
def test_reads_the_usual_layouts(layout, tmp_path):
    path, frame = tmp_path / "digits.csv", pd.DataFrame(PIXELS, columns=list("abcd"))
    if layout == "square images":
        path = tmp_path / "mnist.npz"
        np.savez(path, x_train=PIXELS.reshape(-1, 2, 2), y_train=LABELS, x_test=PIXELS[:3])
    elif layout == "no header":
        frame.assign(last=LABELS).to_csv(path, index=False, header=False)
    else:
        frame.insert(0, "Label" if layout == "label first" else "kind", LABELS)
        frame.to_csv(path, index=False)
    pixels, labels, _ = _digits.read(path, "kind" if layout == "named" else None)
    np.testing.assert_array_equal(pixels, PIXELS)
    np.testing.assert_array_equal(labels, LABELS)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": PIXELS, "y": LABELS[1:]}, "needs one label"),
        ({"X": PIXELS, "y": PIXELS[:, 0]}, "--target"),
        ({"X": PIXELS * np.nan, "y": LABELS}, "none missing"),
        ({"X": PIXELS, "y": LABELS.astype(object)}, "cannot be read"),
    ],
)
def test_refuses_arrays_that_are_no_digits(arrays, message, tmp_path):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        _digits.read(tmp_path / "d.npz", None)


def test_the_manual_includes_every_script():
    root = Path(__file__).parents[2]
    page = (root / "docs/gallery.md").read_text()
    for script in root.glob("src/riskcurve/gallery/[a-z]*.py"):
        assert f'--8<-- "{script.relative_to(root).as_posix()}"' in page
