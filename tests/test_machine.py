"""Containers, signals, inherited settings, file modes and full disks."""

import errno
import os
import signal
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from joblib import parallel_config

import riskcurve as rc
from riskcurve import _memory
from riskcurve._files import replacing
from riskcurve.cli import main
from riskcurve.runner.workers import spread

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, modes or limits")

MB = 10**6
THEORY = ["theory", "--n", "10", "--d", "1:30"]
# The line in /proc/self/cgroup, the mount, the two files, no cap, and the prefix of the totals.
CGROUPS = {
    "v1": (
        "2:memory:",
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        2**63,
        "total_",
    ),
    "v2": ("0::", "", "memory.max", "memory.current", "max", ""),
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
@pytest.mark.parametrize("version", CGROUPS)
@pytest.mark.parametrize("capped", ["", "pod", "pod/job"])
@pytest.mark.parametrize(("used", "cache", "free"), [(3900, 0, 100), (3900, 60, 160), (4001, 0, 0)])
def test_what_others_hold_in_a_container_is_not_free(
    version, capped, used, cache, free, tmp_path, monkeypatch
):
    line, mount, cap_file, usage_file, no_cap, prefix = CGROUPS[version]
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(f"3:cpu:/other\n{line}/pod/job\n")
    for level in ["", "pod", "pod/job"]:
        folder = tmp_path / "sys/fs/cgroup" / mount / level
        folder.mkdir(parents=True)
        (folder / cap_file).write_text(f"{4000 * MB if level == capped else no_cap}\n")
        (folder / usage_file).write_text(f"{used * MB}\n")
        # Shared memory is counted in "file" and "cache", but the kernel cannot drop it.
        counts = {"file": 900, "cache": 900, "active_file": cache / 3, "inactive_file": cache / 1.5}
        lines = [f"{prefix}{name} {round(count * MB)}\n" for name, count in counts.items()]
        (folder / "memory.stat").write_text("".join(lines))
    monkeypatch.setattr(_memory, "Path", lambda path: tmp_path if path == "/" else Path(path))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**12))
    assert _memory.available_bytes() == free * MB


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


SCRIPT = """
import pathlib, time, numpy as np, riskcurve as rc
X = np.random.default_rng(0).normal(size=(100, 50))
rc.measure(X, X[:, 0], rc.SGD(200), n=40, d=range(1, 51), repeats={}, n_jobs=2, cache="c")
pathlib.Path("idle").touch()
time.sleep(600)
"""
COMMAND = "simulate --n 50 --d 1:99 --repeats 9000 --learner sgd --jobs 2 --cache c -o a.csv"


@posix
@pytest.mark.parametrize(
    ("arguments", "ready", "code"),
    [
        (["-m", "riskcurve", *COMMAND.split()], "[0-9]*-*.npz", 143),
        (["-c", SCRIPT.format(9000)], "[0-9]*-*.npz", -signal.SIGTERM),
        (["-c", SCRIPT.format(2)], "idle", -signal.SIGTERM),
    ],
    ids=["command", "script", "script with idle workers"],
)
def test_sigterm_leaves_no_process_and_no_data(arguments, ready, code, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    environment, children = os.environ | {"TMPDIR": str(temporary)}, []
    with tempfile.TemporaryFile() as errors:
        process = psutil.Popen([sys.executable, *arguments], env=environment, stderr=errors)
        try:
            wait_until(lambda: process.poll() is not None or any(tmp_path.rglob(ready)))
            children = process.children(recursive=True)
            assert len(children) >= 2
            process.terminate()
            # The parent is reaped only afterwards, as by a caller that first drains its pipes.
            wait_until(lambda: not any(map(is_alive, children)))
            assert process.wait(60) == code
        finally:
            for survivor in [process, *children]:
                with suppress(psutil.NoSuchProcess):
                    survivor.kill()
        errors.seek(0)
        assert code < 0 or errors.read() == b""
    assert not list(temporary.iterdir())
    assert not [*tmp_path.rglob(".*"), *tmp_path.glob("*.csv")]


@posix
def test_sigterm_waits_for_the_file_that_is_being_written(tmp_path):
    script = """
import signal
from riskcurve._files import replacing
with replacing("a.csv") as scratch, scratch.open("w", buffering=1) as file:
    print("first", file=file)
    signal.raise_signal(signal.SIGTERM)
    print("last", file=file)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGTERM
    assert {f.name: f.read_text() for f in tmp_path.iterdir()} == {"a.csv": "first\nlast\n"}


def test_signal_handlers_are_left_as_they_were():
    before = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    rc.simulate(rc.Isotropic(1, 1), n=10, d=5, repeats=2, n_jobs=2, cache="c").to_csv("a.csv")
    assert main(THEORY) == 0
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == before


def test_workers_still_run_the_users_initializer(tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    with parallel_config(backend="loky", initializer=os.chdir, initargs=(folder,)):
        assert set(spread(os.path.realpath, [".", "."], n_jobs=2)) == {str(folder.resolve())}


@pytest.mark.parametrize(
    ("backend", "command"),
    [
        ("module://matplotlib_inline.backend_inline", "demo -o a.html"),
        ("not_installed", "theory --n 10 --d 1:30 -o a.png"),
        ("module://not_installed", "figure modes -o a.svg"),
    ],
)
def test_commands_need_no_backend(backend, command):
    arguments = [sys.executable, "-m", "riskcurve", *command.split()]
    subprocess.run(arguments, env=os.environ | {"MPLBACKEND": backend}, check=True)
    assert Path(arguments[-1]).stat().st_size


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666], ids=oct)
def test_a_replaced_file_keeps_its_mode_and_is_never_more_readable(mode):
    (path := Path("a.csv")).touch()
    path.chmod(mode)
    with replacing(path) as scratch:
        scratch.write_text("private")
        assert not mode_of(scratch) & ~mode
    assert (mode_of(path), path.read_text()) == (mode, "private")


@posix
@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.npz", "a.png", "a.pdf"])
def test_each_kind_of_output_keeps_its_mode(name):
    Path("plain").touch()
    assert main([*THEORY, "-o", name]) == 0
    assert mode_of(name) == mode_of("plain")
    os.chmod(name, 0o600)
    assert main([*THEORY, "-o", name]) == 0
    assert mode_of(name) == 0o600


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root gives files away")
def test_a_mode_applies_to_the_same_people_or_to_fewer(monkeypatch):
    def rewritten():
        with replacing(path) as scratch:
            scratch.write_text("private")
        return path.stat().st_uid, path.stat().st_gid, mode_of(path)

    def refuse(*_):
        raise PermissionError

    (path := Path("a.csv")).touch()
    path.chmod(0o640)
    os.chown(path, 1234, 5678)
    assert rewritten() == (1234, 5678, 0o640)
    monkeypatch.setattr(os, "chown", refuse)
    assert rewritten() == (0, os.getegid(), 0o600)


@posix
def test_a_failed_write_names_the_users_path(tmp_path):
    # A cap on the size of files makes a write fail midway, as a full disk does.
    names = ["a.csv", "a.json", "a.npz", "a.png", "a.pdf", "a.svg"]
    script = f"""
import resource, matplotlib.font_manager
from riskcurve.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))
for name in {names}:
    assert main([*{THEORY}, "-o", name]) == 2
assert main("simulate --n 10 --d 1:30 --repeats 2 --cache kept".split()) == 2
"""
    Path("a.csv").write_text("old")
    done = subprocess.run([sys.executable, "-Bc", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *outputs, cache = [line for line in done.stderr.splitlines() if line.startswith("error")]
    assert outputs == [f"error: Cannot write {n}: {os.strerror(errno.EFBIG)}." for n in names]
    assert cache.startswith("error: Cannot write kept/")
    assert Path("a.csv").read_text() == "old"
    assert not list(tmp_path.rglob(".*"))


def test_a_failed_write_keeps_its_error_number():
    with pytest.raises(OSError, match=r"a\.csv: No space") as caught, replacing("a.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert caught.value.errno == errno.ENOSPC


def test_an_unwritable_folder_on_windows_is_refused_at_once(monkeypatch, capsys):
    """There `os.access` calls any folder writable, so `tempfile` tries name after name."""
    attempts = []

    def denied(path, *_, **__):
        attempts.append(path)
        assert len(attempts) < 5
        raise PermissionError(errno.EACCES, "Permission denied", path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", denied)
        patch.setattr(tempfile, "_os", SimpleNamespace(**vars(os) | {"name": "nt"}))
        assert main([*THEORY, "-o", "a.csv"]) == 2
    assert "Cannot write a.csv: no file can be made" in capsys.readouterr().err
