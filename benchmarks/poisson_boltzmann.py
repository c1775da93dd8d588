"""Time the Poisson-Boltzmann solver beside APBS, with the error of each outside the body.

Usage: poisson_boltzmann.py PQR [STRUCTURE ...] [--ribosome]

The two programs solve Kirkwood's sphere and the PQR file. Each further structure, and a synthetic body with a
ribosome's size and charge, is solved by this package alone. Times are CPU seconds. The time ratio uses a
power law fitted to this package's times and errors.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from openmmgridbody._builders import surface
from openmmgridbody._builders.molecules import readMoleculeFile
from openmmgridbody._builders.options import BuildSettings
from openmmgridbody._builders.poisson_boltzmann import solvePotential
from openmmgridbody._data.lattice import Lattice
from openmmgridbody._data.resampling import interpolateLinear
from openmmgridbody._io.maps import readMap
from openmmgridbody._util.units import Array

sys.path.append(str(Path(__file__).parents[1] / "tests" / "python"))
from kirkwood import computeKirkwoodPotential  # type: ignore[import-not-found]

Sampler = Callable[[Array], Array]
SETTINGS = BuildSettings("benchmark", ionicStrength=0.15)
# In nm. The errors are measured at distances from the atoms within SHELL.
MARGIN, SHELL = 1.0, (0.15, 0.8)
APBS_CALCULATION = """\
elec mg-manual dime {counts} glen {lengths} gcent {center} mol 1 lpbe bcfl {boundary}
  ion charge 1 conc {settings.ionicStrength} radius 2 ion charge -1 conc {settings.ionicStrength} radius 2
  pdie 4 sdie {settings.dielectric} temp {settings.temperature} srfm smol chgm spl2 sdens 10 srad 1.4 swin 0.3
  calcenergy no calcforce no {output}
end
"""


class Body(NamedTuple):
    positions: Array
    charges: Array
    radii: Array


def readBody(path: str) -> Body:
    molecule = readMoleculeFile(path, 7.0, None, ["HOH"], None)
    return Body(molecule.atoms.positions, molecule.atoms.charges, molecule.radii)


def createSphere() -> Body:
    """Create a sphere of lysozyme's size and net charge, with 30 charges 0.2 nm below its surface."""
    directions = np.random.default_rng(1).normal(size=(30, 3))
    positions = 1.4 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return Body(
        np.r_[[[0, 0, 0]], positions], np.repeat([0.0, 1.0, -1.0], [1, 19, 11]), np.r_[1.6, np.zeros(30)]
    )


def createRibosome() -> Body:
    """Create a porous sphere of 22 nm diameter from 7,000 beads, with a net charge of -4,500."""
    generator = np.random.default_rng(1)
    directions = generator.normal(size=(7000, 3))
    distances = 11 * np.cbrt(generator.random((7000, 1)))
    positions = distances * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return Body(positions, np.r_[-np.ones(4500), np.zeros(2500)], np.full(7000, 0.45))


def computeSurface(body: Body, spacing: float) -> tuple[Lattice, Array]:
    corners = np.r_[body.positions - body.radii[:, None], body.positions + body.radii[:, None]]
    lattice = Lattice.createAround(corners, MARGIN, spacing)
    return lattice, surface.computeDistanceToMolecule(lattice, body.positions, body.radii, MARGIN)


def runSolver(body: Body, spacing: float) -> tuple[float, Sampler]:
    """Return the time, which includes the surface, and the potential."""
    start = time.process_time()
    field = solvePotential(*computeSurface(body, spacing), *body[:2], SETTINGS, isNonlinear=False, extent=0)
    return time.process_time() - start, field.sample


def runApbs(body: Body, spacing: float) -> tuple[float, Sampler, Sampler]:
    """Return the time of a run that writes no map, the potential, and a function from points to nodes."""
    lattice, _ = computeSurface(body, 0.1)
    lengths = lattice.spacing * (np.array(lattice.shape) - 1)
    counts = 32 * np.maximum(np.round(lengths / spacing / 32), 1).astype(int) + 1

    def formatCalculation(counts: Array, scale: float, boundary: str, output: str) -> str:
        vectors = {
            "counts": counts,
            "lengths": 10 * scale * lengths,
            "center": 10 * lattice.origin + 5 * lengths,
        }
        texts = {name: " ".join(map(str, vector)) for name, vector in vectors.items()}
        return APBS_CALCULATION.format(**texts, boundary=boundary, output=output, settings=SETTINGS)

    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        table = np.c_[np.arange(len(body.radii)) + 1, 10 * body.positions, body.charges, 10 * body.radii]
        np.savetxt(directory / "body.pqr", table, "ATOM %d C UNK 1 %.4f %.4f %.4f %.6f %.4f")
        for output in ("write pot dx potential", ""):
            # A coarse solution in a larger box gives the boundary values.
            calculations = formatCalculation(np.maximum(counts // 64, 1) * 32 + 1, 1.6, "sdh", "")
            calculations += formatCalculation(counts, 1, "focus", output)
            (directory / "apbs.in").write_text(f"read mol pqr body.pqr end\n{calculations}quit\n")
            start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run(["apbs", "apbs.in"], cwd=directory, capture_output=True, check=True)
            seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start
        values = readMap(next(directory.glob("potential*.dx"))).values
    steps = lengths / (counts - 1)
    return (
        seconds,
        lambda points: SETTINGS.kT * interpolateLinear(values, (points - lattice.origin) / steps),
        lambda points: lattice.origin + steps * np.round((points - lattice.origin) / steps),
    )


def computeError(sample: Sampler, sampleExpected: Sampler, points: Array) -> float:
    expected = sampleExpected(points)
    return float(np.linalg.norm(sample(points) - expected) / np.linalg.norm(expected))


def compareWithApbs(name: str, body: Body, sampleExact: Sampler | None = None) -> None:
    """Without `sampleExact`, each program is compared with its own solution at a finer spacing."""
    lattice, distance = computeSurface(body, 0.13)
    points = lattice.computePositions()[(distance > SHELL[0]) & (distance < SHELL[1])][::5]
    reference = sampleExact or runSolver(body, 0.03)[1]
    apbsReference = sampleExact or runApbs(body, 0.03)[1]
    if sampleExact is None:
        print(f"| {name} | Difference | 0.03 | | {computeError(reference, apbsReference, points):.1%} | |")
    results = []
    for spacing in (0.25, 0.2, 0.15, 0.125, 0.1, 0.08, 0.065, 0.05):
        seconds, sample = runSolver(body, spacing)
        results.append((computeError(sample, reference, points), seconds))
        print(f"| {name} | GridBody | {spacing} | {seconds:.2f} | {results[-1][0]:.1%} | |", flush=True)
    logErrors, logSeconds = np.log(np.transpose(results))
    powerLaw = np.polyfit(logErrors, logSeconds, 1)
    for spacing in (0.1, 0.065, 0.05):
        seconds, sample, roundToNodes = runApbs(body, spacing)
        # At its own nodes, APBS has no interpolation error.
        error = computeError(sample, apbsReference, roundToNodes(points))
        ratio = seconds / np.exp(np.polyval(powerLaw, np.log(error)))
        print(f"| {name} | APBS | {spacing} | {seconds:.2f} | {error:.1%} | {ratio:.1f} |", flush=True)


def timeEquations(name: str, body: Body, extent: float) -> None:
    lattice, distance = computeSurface(body, 0.1)
    for ionicStrength in (0.001, 0.15):
        settings, columns = BuildSettings(name, ionicStrength=ionicStrength), []
        for isNonlinear in (False, True):
            start = time.process_time()
            solvePotential(lattice, distance, *body[:2], settings, isNonlinear=isNonlinear, extent=extent)
            columns.append(f"{time.process_time() - start:.2f}")
        print(f"| {name} | {distance.size:,} | {ionicStrength} | {' | '.join(columns)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pqr")
    parser.add_argument("structures", nargs="*")
    parser.add_argument("--ribosome", action="store_true")
    arguments = parser.parse_args()
    print("| Body | Program | Spacing, nm | Seconds | RMS error | Time ratio at equal error |")
    print("|---|---|---|---|---|---|")
    sphere = createSphere()
    compareWithApbs(
        "Sphere",
        sphere,
        lambda points: computeKirkwoodPotential(points, *sphere[:2], sphere.radii[0], SETTINGS),
    )
    compareWithApbs(Path(arguments.pqr).name, readBody(arguments.pqr))
    print("\n| Body | Nodes | Salt, M | Linear, s | Nonlinear, s |\n|---|---|---|---|---|")
    for path in (arguments.pqr, *arguments.structures):
        timeEquations(Path(path).name, readBody(path), extent=3)
    if arguments.ribosome:
        timeEquations("Synthetic ribosome", createRibosome(), extent=15)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
