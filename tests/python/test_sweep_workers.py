"""The default executor, and sweeps that share a directory."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import openmm
import pytest

import openmmgridbody as gb
from openmmgridbody._workflows import sweeps
from openmmgridbody._workflows.tasks.pool import WorkerSettings


def crashRepeatedly(task):
    """Kill the worker in the first `crashCount` attempts, and return the default number of CPU threads."""
    log, crashCount = task.parameters
    with log.open("a") as stream:
        stream.write("x")
    if log.stat().st_size <= crashCount:
        os.kill(os.getpid(), signal.SIGKILL)
    return openmm.Platform.getPlatform("CPU").getPropertyDefaultValue("Threads")


def test_dead_workers(tmp_path, monkeypatch):
    settings = WorkerSettings("CPU", {"CPU": {"Threads": "7"}})
    monkeypatch.setattr(sweeps, "planWorkers", lambda taskCount: [settings] * 2)
    parameters = [(tmp_path / f"{index}.log", count) for index, count in enumerate([99, 1, 0, 0])]
    with pytest.raises(BrokenProcessPool, match=r"(?s)each of 3 attempts.*1 of 4 tasks failed"):
        gb.runSweep(crashRepeatedly, parameters, folder=tmp_path / "sweep")
    assert [len(log.read_text()) for log, _ in parameters] == [3, 2, 1, 1]
    parameters[0] = parameters[0][0], 0
    with ThreadPoolExecutor(1) as executor:
        results = gb.runSweep(crashRepeatedly, parameters, executor=executor, folder=tmp_path / "sweep")
    assert results[1:] == [["7"]] * 3
    assert [len(log.read_text()) for log, _ in parameters] == [4, 2, 1, 1]
    assert sorted(os.listdir(tmp_path / "sweep")) == ["0.0", "1.0", "2.0", "3.0"]  # noqa: PTH208


def test_script_edited_before_a_worker_starts(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import pathlib, openmmgridbody as gb\n"
        "def job(task): return 100\n"
        "if __name__ == '__main__':\n"
        "    script = pathlib.Path(__file__)\n"
        "    script.write_text(script.read_text().replace('100', '200'))\n"
        "    gb.runSweep(job, folder='sweep')\n"
    )
    process = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert "the code of job differs between the caller and a worker" in process.stderr
    assert not (tmp_path / "sweep" / "0.0").exists()


def test_concurrent_sweeps_run_each_task_once(tmp_path):
    log, barrier = tmp_path / "calls.log", threading.Barrier(3)

    def job(task):
        with log.open("a") as stream:
            stream.write(task.parameters)
        threading.Event().wait(0.05)
        return task.parameters

    def runAfterBarrier(_):
        barrier.wait()
        with ThreadPoolExecutor(2) as executor:
            return gb.runSweep(job, "abc", executor=executor, folder=tmp_path / "sweep")

    with ThreadPoolExecutor(3) as callers:
        assert list(callers.map(runAfterBarrier, range(3))) == [[["a"], ["b"], ["c"]]] * 3
    assert sorted(log.read_text()) == ["a", "b", "c"]
