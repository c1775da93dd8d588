"""Long runs on a GPU, to show that nothing drifts or leaks. Usage: soak.py WORKLOADS CHECK..."""

import argparse
import ctypes
import resource
from collections.abc import Callable
from pathlib import Path

import numpy as np
import openmm
from scipy.spatial.distance import pdist

import openmmgridbody as gb

SAMPLES_PER_SEGMENT, BLOCK_COUNT = 400, 10


def formatMemoryUsage(context: openmm.Context) -> str:
    """Return the memory in use. The device total includes all processes and the query's own context."""
    driver, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    driver.cuDevicePrimaryCtxRetain(
        ctypes.byref(handle), int(context.getPlatform().getPropertyValue(context, "DeviceIndex"))
    )
    driver.cuCtxPushCurrent_v2(handle)
    driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    driver.cuCtxPopCurrent_v2(ctypes.byref(handle))
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    return f"host {resident / 2**20:.1f} MiB, device {(total.value - free.value) >> 20} MiB"


def runSoakTest(path: Path, steps: int) -> None:
    project = gb.ArbdProject(path)
    simulation = project.createSimulation("CUDA")
    context, first = simulation.context, len(project.particles)

    def computeFrameDistances() -> np.ndarray:
        positions = context.getState(getPositions=True).getPositions(asNumpy=True)._value[first:]
        return np.array([pdist(frame) for frame in positions.reshape(-1, 4, 3)])

    # The workloads start on a lattice, which takes longer to melt than a tenth of the run.
    simulation.integrator.setStepSize(10 * project.stepSize)
    simulation.step(200_000)
    simulation.integrator.setStepSize(project.stepSize)
    start, before = computeFrameDistances(), gb.getBodyState(context)
    energies = []
    for segment in range(1, 11):
        rows = []
        for _ in range(SAMPLES_PER_SEGMENT):
            simulation.step(steps // 10 // SAMPLES_PER_SEGMENT)
            state = gb.getBodyState(context, getForces=False)
            squaredDisplacement = ((state.positions._value - before.positions._value) ** 2).sum(axis=1).mean()
            rotation = 1 - (state.rotations * before.rotations).sum(axis=(1, 2)).mean() / 3
            rows.append(
                [context.getState(getEnergy=True).getPotentialEnergy()._value, squaredDisplacement, rotation]
            )
            before = state
        energies.append(np.mean(rows, axis=0)[0])
        if segment in (2, 10):
            blocks = np.reshape(rows, (BLOCK_COUNT, -1, 3)).mean(axis=1)
            means, errors = blocks.mean(axis=0), blocks.std(axis=0, ddof=1) / np.sqrt(BLOCK_COUNT)
            statistics = zip(("energy", "squared displacement", "rotation"), means, errors, strict=True)
            print(
                f"{path.stem}, segment {segment}:",
                *(f"{name} {mean:.4g} +- {error:.2g};" for name, mean, error in statistics),
            )
            deformation = np.abs(computeFrameDistances() - start).max()
            print(
                f"  distances changed by {deformation:.1g} nm; {formatMemoryUsage(context)}",
                flush=True,
            )
    print("  mean energy of each segment:", np.round(energies, 1))


def recreateContexts(path: Path) -> None:
    project = gb.ArbdProject(path)
    for count in range(1, 1001):
        simulation = project.createSimulation("CUDA")
        simulation.step(1)
        if count in (100, 500, 1000):
            print(f"Context {count}: {formatMemoryUsage(simulation.context)}", flush=True)
        del simulation


CHECKS: dict[str, Callable[[Path], None]] = {
    "pair": lambda directory: runSoakTest(directory / "pair.bd", 10_000_000),
    "crowd": lambda directory: runSoakTest(directory / "crowd-125.bd", 1_000_000),
    "contexts": lambda directory: recreateContexts(directory / "pair.bd"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path)
    parser.add_argument("checks", nargs="+", choices=CHECKS)
    options = parser.parse_args()
    for name in options.checks:
        CHECKS[name](options.workloads)
