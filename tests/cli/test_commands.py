import io
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import riskcurve as rc
from riskcurve.cli import COMMANDS, main, terminal
from riskcurve.problems.laws import Gaussian, Spiked
from riskcurve.runner.jobs import progress_reporter

MEASURE = "measure table.csv --target y"
THEORY = "theory --n 10 --d 1:30"


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def document(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    def column(self, name):
        return [float(point[name]) for point in self.document["points"]]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    """A file of 60 rows, in the folder where the commands run."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 24)) * np.arange(1, 25)).round(4).add_prefix("x")
    frame["y"] = (frame.x0 + rng.normal(size=60)).round(4)
    frame.to_csv("table.csv", index=False)
    return frame


@pytest.fixture
def run(capsys):
    def run(line, *more):
        return Outcome(main([*line.split(), *map(str, more)]), *capsys.readouterr())

    return run


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], text=True, check=False, **options)


def test_help_loads_no_numerical_library_and_commands_only_what_they_need():
    helps = ["--help", "--version", *(f"{command} --help" for command in COMMANDS)]
    unwanted = dict.fromkeys(helps, "numpy scipy pandas sklearn matplotlib")
    unwanted[THEORY] = "sklearn matplotlib"
    unwanted[f"{MEASURE} --repeats 2 -o a.png"] = "sklearn matplotlib.pyplot"
    script = f"""
import sys
from riskcurve.cli import main
for line, names in {unwanted!r}.items():
    assert main(line.split()) == 0
    assert not (loaded := sys.modules.keys() & names.split()), (line, loaded)
"""
    done = python("-c", script, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_measure_prints_the_peak_and_says_that_it_standardises(run):
    done = run(f"{MEASURE} --n 12 --d all")
    assert "Peak: d = 11," in done.out
    assert "standardised" in done.err
    assert "standardised" not in done.out + run(f"{MEASURE} --raw").err


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("--d 5:20:5", {"d": [5, 10, 15, 20]}),
        ("--raw --no-intercept", {"standardize": False, "intercept": False}),
        ("--in-order --test 0.5", {"shuffle": False, "test": 0.5}),
        ("--test 7", {"test": 7}),
        ("--alpha 0.1,10", {"learner": rc.Ridge([0.1, 10])}),
        ("--learner ridge", {"learner": rc.Ridge("auto")}),
        ("--alpha best", {"learner": rc.Ridge("best")}),
        ("--steps 5 --step-size 0.1", {"learner": rc.GradientDescent(5, step_size=0.1)}),
        ("--steps 5 --batch-size 2", {"learner": rc.SGD(5, batch_size=2)}),
        ("--learner sgd", {"learner": rc.SGD()}),
        ("--time 2", {"learner": rc.GradientFlow(2)}),
        ("--components 1:3", {"learner": rc.PCR([1, 2, 3])}),
        ("--features subset --d 5", {"features": rc.RandomSubset(), "d": 5}),
        ("--features fourier --bandwidth 3", {"features": rc.RandomFeatures("fourier", 3.0)}),
    ],
)
def test_measure_equals_the_library(run, table, options, arguments):
    done = run(f"{MEASURE} --n 12 --repeats 3 --seed 4 --json {options}")
    common = {"n": 12, "repeats": 3, "rng": 4, "standardize": True}
    curve = rc.measure(table.drop(columns="y"), table.y, **common | arguments)
    assert_allclose(done.column("test"), curve.test.values.ravel())


def test_drop_groups_and_a_test_file(run, table):
    table.assign(site=np.repeat(list("abcdef"), 10)).to_csv("sites.csv", index=False)
    found = run("measure sites.csv --target y --drop x1 x2 x3 --groups site --json").document
    assert (found["columns"], found["groups"], found["target"]) == (21, 6, "y")
    table[:40].to_csv("train.csv", index=False)
    table[40:].to_csv("test.csv", index=False)
    given = run("measure train.csv --target y --test-file test.csv --json").column("test")
    assert_allclose(given, run(f"{MEASURE} --in-order --test 20 --json").column("test"))


@pytest.mark.parametrize("chunks", ["", "--chunk-rows 7"])
def test_a_short_test_file_keeps_the_training_columns(run, table, chunks):
    frame = table[["x0", "x1", "y"]].assign(soil=list("abcde") * 12, site=list("pq") * 30)
    train, test = frame[:55], frame[55:].assign(x1=np.nan, site=None)
    train.to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)
    command = f"measure train.csv --target y --test-file test.csv --json {chunks}"
    held = test.drop(columns="y"), test.y
    expected = rc.measure(train.drop(columns="y"), train.y, test=held, standardize=True)
    assert_allclose(run(command).column("test"), expected.test)
    test.drop(columns="x1").to_csv("test.csv", index=False)
    assert "test.csv: the training table has 'x1', and no column" in run(command).err


def test_theory_gives_the_known_values_as_strict_json(run):
    done = run("theory --signal 2 --noise 1 --n 100 --d 50,99:101,200 --json")
    assert_allclose(done.column("test"), [2.020408, np.inf, np.inf, np.inf, 4.010101], rtol=1e-6)


def test_theory_tunes_by_the_oracle_and_says_so(run):
    assert "oracle" in run(f"{THEORY} --learner ridge").out


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ("--signal 2 --rows uniform", rc.Isotropic(2.0, 1.0, rows="uniform")),
        ("--theta 3,2,1,0 --noise 0.5", rc.Latent([3, 2, 1, 0], noise=0.5)),
        (
            "--theta power:1:2 --eigenvalues spiked:9,4:0.5 --latent 8 --features sketch",
            rc.Latent(
                rc.PowerLaw(1, scale=2, size=8),
                noise=1,
                eigenvalues=Spiked([9, 4], bulk=0.5),
                features=rc.GaussianSketch(),
            ),
        ),
        (
            "--theta gaussian:2 --latent 5 --test-covariance power:1",
            rc.Latent(Gaussian(2, size=5), noise=1, test_covariance=rc.PowerLaw(1)),
        ),
    ],
)
def test_simulate_equals_the_library(run, options, problem):
    done = run(f"simulate --n 10 --d 1:4 --repeats 5 --json {options}")
    assert_allclose(
        done.column("test"), rc.simulate(problem, n=10, d=[1, 2, 3, 4], repeats=5, rng=0).test
    )


def test_each_extension_gives_its_kind_of_file(run):
    starts = {"a.PNG": b"\x89PNG", "a.pdf": b"%PDF", "a.svg": b"<?xml", "a.csv": b"n,d,test"}
    names = [*starts, "a.json", "a.npz"]
    done = run(f"{THEORY} --json", *(f"--output={name}" for name in names))
    assert all(Path(name).read_bytes().startswith(start) for name, start in starts.items())
    assert json.loads(Path("a.json").read_text()) == done.document
    assert rc.RiskCurve.load("a.npz") == rc.theory(rc.Isotropic(), n=10, d=range(1, 31))
    assert sorted(os.listdir()) == sorted([*names, "table.csv"])


def test_a_picture_that_fails_halfway_leaves_the_old_file(run, monkeypatch):
    def fail(self, file, **options):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(Figure, "savefig", fail)
    Path("a.png").write_text("old")
    assert run(f"{THEORY} -o a.png").code == 2
    assert Path("a.png").read_text() == "old"
    assert sorted(os.listdir()) == ["a.png", "table.csv"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o a.gif", "must end in"),
        ("-o nowhere/a.png", "no file can be made"),
        ("-o table.csv/a.png", "no file can be made"),
        ("-o folder.png", "not a plain file"),
        ("-o ./table.csv", "it is the input"),
        ("-o link.csv", "it is the input"),
        ("--n 5:9 --d all --alpha 1,2 -o a.png", "at most 2"),
        ("--d all --kind heatmap -o a.png", "takes 2"),
        ("--field train", "-o curve.png"),
        ("--d all --field bias -o a.png", "need the truth"),
    ],
)
def test_outputs_are_checked_before_the_table_is_read(run, monkeypatch, options, message):
    Path("folder.png").mkdir()
    Path("link.csv").symlink_to("table.csv")
    monkeypatch.setattr(rc, "read_table", lambda *_, **__: pytest.fail("the work began"))
    done = run(f"{MEASURE} {options}")
    assert done.code == 2
    assert message in done.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("mesure", "measure"),
        ("measure table.csv", "--target"),
        ("measure absent.csv --target y", "absent.csv"),
        ("measure . --target y", "."),
        ("measure table.csv --target x111", "closest"),
        (f"{MEASURE} --colour red", "--colour"),
        (f"{MEASURE} x1", "repeat the option"),
        (f"{MEASURE} --n 9:1", "ends before"),
        (f"{MEASURE} --n 0", "1 or more"),
        (f"{MEASURE} --n 500", "too large"),
        (f"{MEASURE} --repeats many", "--repeats"),
        (f"{MEASURE} --seed -1", "--seed"),
        ("report table.csv --target y --seed -1", "--seed"),
        ("forecast table.csv --target y --in-order --shuffle", "only one of"),
        (f"{MEASURE} --test nan", "share"),
        (f"{MEASURE} --test 0.2 --test-file table.csv", "not both"),
        (f"{MEASURE} --header top", "--header"),
        (f"{MEASURE} --alpha -1", "0 or more"),
        (f"{MEASURE} --alpha 1 --steps 2", "No learner"),
        (f"{MEASURE} --learner pcr --alpha 1", "takes --components"),
        (f"{MEASURE} --steps 9 --step-size 50", "largest stable"),
        (f"{MEASURE} --bandwidth 2", "fourier"),
        ("theory --d 5", "--n"),
        ("theory --n 5", "--d"),
        (f"{THEORY} --alpha auto", "simulate"),
        (f"{THEORY} --features sketch", "--theta"),
        (f"{THEORY} --theta power", "power:EXPONENT"),
        (f"{THEORY} --theta power:1 --signal 2", "not both"),
        (f"{THEORY} --theta 1,2 --latent 3", "lists 2"),
        ("simulate --n 1000000 --d 1000000", "memory"),
    ],
)
def test_bad_input_gets_one_message_and_code_2(run, line, message):
    done = run(line)
    assert (done.code, done.out) == (2, "")
    (error,) = (row for row in done.err.splitlines() if not row.startswith("note: "))
    assert error.startswith("error: ")
    assert message in error


@pytest.mark.parametrize("command", ["report", "forecast --learner ridge", "measure"])
def test_a_table_too_wide_for_memory_has_its_text_column_named(run, monkeypatch, command):
    rows = np.arange(600)
    shops = pd.DataFrame({"shop": [f"s{k % 150}x" for k in rows], "kind": ["p", "q"] * 300})
    shops.assign(y=np.random.default_rng(0).normal(size=600)).to_csv("shops.csv", index=False)
    monkeypatch.setattr("riskcurve._memory.ALWAYS_FITS", 0)
    monkeypatch.setattr("riskcurve._memory.available_bytes", lambda: 10**5)
    done = run(f"{command} shops.csv --target y")
    assert done.code == 2
    assert done.err.endswith("'shop'. Merge rare levels, or leave a column out with --drop.\n")
    assert done.err.count("150 for 'shop'") == 1


def test_a_file_too_large_to_forecast_from_names_commands_that_take_it(run, monkeypatch):
    monkeypatch.setattr("riskcurve.tables.sheet.MAX_CELLS", 100)
    assert "riskcurve report takes a sample" in run("forecast table.csv --target y").err


def test_advice_on_a_file_names_options_that_work(run, table):
    table.astype(object).assign(x3=[*table.x3[:-1], "oops"]).to_csv("stray.csv", index=False)
    assert "--missing" in run("measure stray.csv --target y").err
    assert run("measure stray.csv --target y --missing oops -999").code == 0
    assert run("measure stray.csv --target y --skip 61 --json").document["rows"] == 59


def test_names_stay_text(run, table):
    names = {"y": "$y^$ [red]", "x0": "[1]", "x1": "[/b]\x1b[2J"}
    table.assign(x1=np.nan).rename(columns=names).to_csv("odd.csv", index=False)
    done = run("measure odd.csv --d 1:3 --drop [1] -o [bold]\x07.svg --target", names["y"])
    assert done.code == 0
    assert "[/b]\\x1b[2J" in done.err
    assert "Wrote [bold]\\x07.svg" in done.out
    assert "$y^$ [red]" in Path("[bold]\x07.svg").read_text()


@pytest.mark.parametrize("watched", [True, False])
def test_long_work_shows_a_bar_on_a_terminal_only(capsys, monkeypatch, watched):
    monkeypatch.setattr(terminal, "SECONDS_BEFORE_BAR", 0)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: watched)
    with terminal.progress("Working"):
        for done in range(1, 4):
            time.sleep(0.1)
            progress_reporter()(done, 3)
    out, err = capsys.readouterr()
    assert out == ""
    assert "3/3" in err if watched else err == ""


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = python("-m", "riskcurve", *THEORY.split(), stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


def test_an_interrupt_is_quiet_and_writes_nothing(run, monkeypatch):
    monkeypatch.setattr(rc, "simulate", lambda *_, **__: signal.default_int_handler(2, None))
    assert run("simulate --n 5 --d 5 -o a.csv") == Outcome(130, "", "")
    assert os.listdir() == ["table.csv"]


@pytest.mark.parametrize(
    ("name", "columns", "sizes", "peak"),
    [
        ("wheat/*", "yield_env1 --drop yield_env2 yield_env4 yield_env5", "--n 400 --d all", 399),
        ("ames/*.csv", "SalePrice", "--n 60 --d all", 145),
        ("who*/*.csv", "'Life expectancy' --groups Country", "--n 2:100", 21),
        ("communities_crime/*.data", "128 --drop 1 2 3 4 5", "--n 60 --d all", 59),
        ("riboflavin/*.gz", "y", "--n 50 --d all", 49),
    ],
)
def test_public_tables_peak_where_the_rank_nears_the_rows(
    run, shared_data, name, columns, sizes, peak
):
    (path,) = shared_data.glob(name)
    found = run(
        f"measure --json --repeats 15 {sizes}", path, "--target", *shlex.split(columns)
    ).document
    assert found["peak"][found["axes"][0]] == pytest.approx(peak, rel=0.1)
    assert found["peak"]["rank"] == pytest.approx(found["peak"]["n"] - 1, rel=0.1)


@pytest.mark.parametrize(
    ("change", "advice", "option"),
    [
        ({"x1": [-999] + [1.5, 2.5, 3] * 19 + [1, 2]}, "--missing 'x1=-999'", "--missing x1=-999"),
        ({"x1": [-999] + [1.5, 2.5, 3] * 19 + [1, 2]}, "--not-missing -999", "--not-missing -999"),
        ({"x1": ["01/02/2024", "03/04/2024"] * 30}, '--date-order "dmy"', "--date-order dmy"),
        ({"x1": ["a"] * 30 + ["Subtotal"] * 2 + ["b"] * 28}, "--skip 32 33 or", "--keep-totals"),
    ],
)
def test_a_refusal_names_an_option_of_the_command(run, table, change, advice, option):
    table.assign(**change).to_csv("table.csv", index=False)
    assert advice in run(MEASURE).err
    assert run(f"{MEASURE} {option}").code == 0


def test_a_dash_is_standard_input(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("table.csv").read_bytes())))
    piped = run("measure - --target y --seed 0 --json")
    assert piped.column("test") == run(f"{MEASURE} --seed 0 --json").column("test")


def test_a_second_file_has_the_types_of_the_first(run):
    frame = pd.DataFrame({"code": ["01", "02", "2A"] * 20, "y": [1.0, 5.0, 3.0] * 20})
    frame.assign(w=1.5).to_csv("table.csv", index=False)
    frame[frame.code != "2A"].to_csv("test.csv", index=False)
    measured = run(f"{MEASURE} --weights w --test-file test.csv --json")
    assert measured.column("test")[0] < 1e-12
    Path("more.csv").write_text("w,code\n1,01\n1,03\n1,03\nlost,01\n")
    line = "forecast table.csv --target y --unlabeled more.csv"
    assert "--unlabeled-skip its line" in run(line).err
    assert "more.csv: 'code' has 2 cells of levels" in run(f"{line} --unlabeled-skip 5").err
