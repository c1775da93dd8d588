"""The Poisson-Boltzmann potential, from the APBS program."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import scipy

from .._data.lattice import Lattice, computeNodePositions
from .._data.resampling import interpolateLinear
from .._io.maps import readMap
from .._util.units import Array, Indices
from .options import BuildSettings

_MAX_NODES = 161**3
_INPUT = """\
read
  mol pqr body.pqr
end
{calculations}quit
"""
_CALCULATION = """\
elec
  mg-manual
  dime {counts}
  grid {spacings}
  gcent {center}
  mol 1
  lpbe
  bcfl {boundary}
  ion charge 1 conc {settings.ionicStrength} radius 2.0
  ion charge -1 conc {settings.ionicStrength} radius 2.0
  pdie 4.0
  sdie {settings.dielectric}
  temp {settings.temperature}
  srfm smol
  chgm spl2
  sdens 10.0
  srad 1.4
  swin 0.3
  calcenergy no
  calcforce no
  write pot dx potential{level}_
end
"""


def solvePoissonBoltzmann(
    lattices: list[Lattice], positions: Array, charges: Array, radii: Array, settings: BuildSettings
) -> list[Array]:
    """Return the potential on each of several nested lattices, which are ordered from coarse to fine.

    Each solution gives the boundary values of the next one. Inside the atoms, the potential is that of the
    nearest node outside.
    """
    program = shutil.which("apbs")
    if program is None:
        raise FileNotFoundError(
            f"{settings.name}: electrostatics='apbs' needs the program apbs on the PATH. Install it from "
            "conda-forge or Debian."
        )
    meshes = [_chooseMesh(lattice, isNested=level > 0) for level, lattice in enumerate(lattices)]
    calculations = "".join(
        _CALCULATION.format(
            counts=_formatVector(counts),
            spacings=_formatVector(10 * spacings),
            center=_formatVector(10 * (lattices[level].origin + (counts - 1) * spacings / 2)),
            boundary="focus" if level > 0 else "mdh",
            level=level,
            settings=settings,
        )
        for level, (counts, spacings) in enumerate(meshes)
    )
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        table = np.c_[np.arange(len(charges)) + 1, 10 * positions, charges, 10 * radii]
        np.savetxt(directory / "body.pqr", table, "ATOM %d C UNK 1 %.4f %.4f %.4f %.6f %.4f")
        (directory / "apbs.in").write_text(_INPUT.format(calculations=calculations))
        result = subprocess.run([program, "apbs.in"], cwd=directory, capture_output=True, check=False)
        # Builds for MPI add a rank to the name.
        outputs = sorted(directory.glob("potential*.dx"))
        if result.returncode != 0 or len(outputs) != len(lattices):
            outputTail = (result.stdout + result.stderr).decode(errors="replace").strip()[-500:]
            raise OSError(f"{settings.name}: APBS failed with exit status {result.returncode}: {outputTail}")
        solutions = [readMap(output).values for output in outputs]
    potentials = []
    for lattice, (_, spacings), solution in zip(lattices, meshes, solutions, strict=True):
        coordinates = computeNodePositions(lattice.shape, np.zeros(3), np.diag(lattice.spacing / spacings))
        values = settings.kT * interpolateLinear(solution, coordinates)
        potentials.append(_fillInterior(values, lattice, positions, radii))
    return potentials


def _chooseMesh(lattice: Lattice, isNested: bool) -> tuple[Indices, Array]:
    """Return the node counts and spacings of an APBS mesh that starts at the lattice's origin."""
    extent = (np.array(lattice.shape) - 1) * lattice.spacing
    spacing = max(lattice.spacing / 2, np.cbrt(extent.prod() / _MAX_NODES))
    # APBS's multigrid solver accepts only counts of this form.
    counts = 32 * np.ceil(extent / spacing / 32).astype(int) + 1
    # A nested mesh must not extend beyond the mesh that gives its boundary values.
    return counts, extent / (counts - 1) if isNested else np.full(3, spacing)


def _formatVector(vector: Array | Indices) -> str:
    return " ".join(map(str, vector))


def _fillInterior(values: Array, lattice: Lattice, positions: Array, radii: Array) -> Array:
    """Replace each interior value by that of the nearest exterior node.

    The low dielectric constant makes the interior potential so large that overlapping bodies would bind.
    """
    isInside = lattice.computeDistanceToSpheres(positions, radii, 0.2) < 0.1
    nearest = scipy.ndimage.distance_transform_edt(
        scipy.ndimage.binary_fill_holes(isInside), return_distances=False, return_indices=True
    )
    return values[tuple(nearest)]
