"""The energy of a charge near a body that displaces water and ions."""

import numpy as np
import scipy

from ..._data.lattice import Lattice, computeNodePositions
from ..._util.units import Array
from ..electrostatics import evaluateSwitch
from ..options import BuildSettings

# All lengths are in nm.
RANGE = 1.0
"""The distance at which the kernel ends."""
_SOFTENING = 0.15
_SOLUTE_DIELECTRIC = 4


def computeDesolvationPotential(lattice: Lattice, volumes: Array, settings: BuildSettings) -> Array:
    """Compute the energy per squared charge, given the body's volume in nm^3 at each node.

    Each volume element is polarized like a small dielectric sphere in the screened field of the charge.
    """
    radius = int(RANGE / lattice.spacing)
    offsets = computeNodePositions((2 * radius + 1,) * 3, np.full(3, -radius), np.eye(3)) * lattice.spacing
    kernel = _evaluateKernel(np.linalg.norm(offsets, axis=-1), settings.screening)
    # A coarse lattice does not resolve the kernel, so its sum is scaled to the exact integral.
    radii = np.linspace(0, RANGE, 1000)
    integral = np.trapezoid(4 * np.pi * radii**2 * _evaluateKernel(radii, settings.screening), radii)
    kernel *= integral / (kernel.sum() * lattice.spacing**3)
    polarizability = (settings.dielectric - _SOLUTE_DIELECTRIC) / (
        2 * settings.dielectric + _SOLUTE_DIELECTRIC
    )
    # Importing scipy.signal for its fftconvolve() would take as long as building a small protein.
    periods = [scipy.fft.next_fast_len(count + 2 * radius, real=True) for count in lattice.shape]
    values = scipy.fft.irfftn(scipy.fft.rfftn(volumes, periods) * scipy.fft.rfftn(kernel, periods), periods)
    values = values[tuple(slice(radius, radius + count) for count in lattice.shape)]
    # The transform leaves rounding errors where there should be zeros, which the kernels could not skip.
    values[values < 1e-6 * integral] = 0
    return 3 / (4 * np.pi) * settings.coulomb * polarizability * values


def _evaluateKernel(distances: Array, screening: float) -> Array:
    field = (1 + screening * distances) * np.exp(-screening * distances) / (distances**2 + _SOFTENING**2)
    return field**2 * evaluateSwitch(2 * distances / RANGE - 1)
