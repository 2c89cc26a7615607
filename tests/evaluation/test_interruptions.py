"""Real processes, stopped by real signals."""

import os
import runpy
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from pandas.testing import assert_frame_equal

from repairkit import Results

SCRIPT = str(Path(__file__).with_name("interrupted_study.py"))
pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs process groups")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def started(n_jobs, output):
    command = [sys.executable, SCRIPT, str(n_jobs), output]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def stored_cells():
    return {file: file.stat().st_ino for file in Path("cache").rglob("*.cell")}


def wait_for_the_last_cell(process):
    for _ in range(6000):
        if Path("hanging").exists() and len(stored_cells()) == 5:
            return
        assert process.poll() is None
        time.sleep(0.02)
    pytest.fail("The study never reached its last cell.")


def uninterrupted(seed):
    return runpy.run_path(SCRIPT)["study"](random_state=seed).run().frame


def is_running(child):
    with suppress(psutil.NoSuchProcess):
        return child.status() != psutil.STATUS_ZOMBIE


def test_a_killed_run_takes_its_workers_along_and_is_resumed_by_another_process():
    Path("hold").touch()
    with started(2, "killed.json") as process:
        wait_for_the_last_cell(process)
        children = psutil.Process(process.pid).children()
        process.kill()
        deadline = time.monotonic() + 60
        while any(map(is_running, children)) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert len(children) >= 2
        assert not any(map(is_running, children))
    kept = stored_cells()
    Path("hold").unlink()
    with started(1, "resumed.json") as process:
        assert process.wait(120) == 0
    assert len(stored_cells()) == 6
    assert kept.items() < stored_cells().items()
    results = Results.load("resumed.json")
    assert_frame_equal(results.frame, uninterrupted(results.seed), check_exact=True)


def test_ctrl_c_stops_busy_workers_and_keeps_what_was_finished():
    Path("hold").touch()
    with started(2, "partial.json") as process:
        wait_for_the_last_cell(process)
        # A notebook signals only its kernel. The last cell never ends, so an exit is not a wait.
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == -signal.SIGINT
    Path("hold").unlink()
    results = Results.load("partial.json")
    assert list(results.frame.status) == ["ok"] * 5 + ["not_run"]
    assert_frame_equal(results.frame[:5], uninterrupted(results.seed)[:5], check_exact=True)
