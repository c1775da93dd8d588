"""Measures the wall time of complete steps."""

import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from openmm import app


def _measureSteps(simulation: app.Simulation, stepCount: int) -> float:
    start = time.perf_counter()
    simulation.integrator.step(stepCount)
    simulation.context.getState()
    return time.perf_counter() - start


def measureStepTime(simulation: app.Simulation, seconds: float) -> float:
    """Return the wall time per step in seconds, as the median of three intervals that total about `seconds`.

    The rigid integrators wait for the device before step() returns, so an interval includes all of its work.
    """
    _measureSteps(simulation, 1)
    stepCount = 1
    while (elapsed := _measureSteps(simulation, stepCount)) < seconds / 30:
        stepCount *= 2
    stepCount = max(1, round(stepCount * seconds / 3 / elapsed))
    return statistics.median(_measureSteps(simulation, stepCount) for _ in range(3)) / stepCount


def measureArbdStepTime(program: Path, config: Path, seconds: float) -> float:
    """Return the seconds per step that ARBD reports. It runs in the project's directory without writing."""

    def measureInterval(period: int, intervalCount: int) -> float:
        with tempfile.TemporaryDirectory() as directory:
            # In ARBD the last occurrence of a keyword applies, and it takes one step less than `steps`.
            configCopy = Path(directory) / "project.bd"
            overrides = (
                f"\nsteps {period * intervalCount + 1}\noutputPeriod {period}\noutputEnergyPeriod {period}\n"
            )
            configCopy.write_bytes(config.read_bytes() + overrides.encode())
            command = [program.resolve(), configCopy, Path(directory) / "out"]
            result = subprocess.run(
                command, cwd=config.parent, capture_output=True, text=True, errors="replace", check=False
            )
        reports = [float(word) / 1000 for word in re.findall(r"([\d.]+) ms/step", result.stdout)]
        if len(reports) < intervalCount:
            outputTail = (result.stdout + result.stderr).strip()[-300:]
            raise ValueError(
                f"{program} did not finish {config} (exit status {result.returncode}): {outputTail}"
            )
        # The first interval includes ARBD's startup.
        return period * statistics.median(reports[1:])

    # ARBD reports only when it writes output. The difference between two periods cancels that cost.
    baselineSeconds = measureInterval(2, 2)
    initialPeriod = max(4, int(2 * seconds / 3 / max(baselineSeconds, 1e-6)))
    for period in (initialPeriod, 8 * initialPeriod, 64 * initialPeriod, 512 * initialPeriod):
        extraSeconds = measureInterval(period, 4) - baselineSeconds
        if extraSeconds >= seconds / 6:
            break
    return extraSeconds / (period - 2)
