"""How strongly each part of a molecule's surface attracts a partner."""

import numpy as np

from ... import _native
from ..._data.atoms import Atoms
from ..._data.lattice import Lattice
from ..._util.units import Array
from ..structure.molecule import MAX_ATOM_RADIUS

# The hydropathy scale of the CALVADOS 2 parameter set (Tesei and Lindorff-Larsen).
_RESIDUE_HYDROPATHIES = {
    **{"ALA": 0.274, "ARG": 0.731, "ASN": 0.426, "ASP": 0.042, "CYS": 0.562, "GLN": 0.393, "GLU": 0.001},
    **{"GLY": 0.706, "HIS": 0.466, "ILE": 0.542, "LEU": 0.644, "LYS": 0.179, "MET": 0.531, "PHE": 0.867},
    **{"PRO": 0.359, "SER": 0.463, "THR": 0.371, "TRP": 0.989, "TYR": 0.977, "VAL": 0.208},
}
# The atoms of other residues take about the values of leucine or of aspartate, by their element.
_NONPOLAR_ELEMENTS = ("C", "S", "Se", "F", "Cl", "Br", "I")
_NONPOLAR_HYDROPATHY, _POLAR_HYDROPATHY = 0.65, 0.05
# This is the mean over protein surfaces. It applies to a bead that is no amino acid.
_MEAN_HYDROPATHY = 0.4
# A surface with this hydropathy neither attracts nor repels. It is fitted to second virial coefficients.
_NEUTRAL_HYDROPATHY = 0.34
# In nm. An atom's share of a point falls by a factor of e over this distance.
_DECAY_LENGTH = 0.1


def computeStickiness(atoms: Atoms, radii: Array) -> Array:
    """Compute each atom's share of the maximum attraction, which is negative for the most polar atoms."""
    names, indices = np.unique(atoms.residueNames, return_inverse=True)
    byResidue = np.array([_findHydropathy(name) for name in names])[indices]
    byElement = np.where(np.isin(atoms.elements, _NONPOLAR_ELEMENTS), _NONPOLAR_HYDROPATHY, _POLAR_HYDROPATHY)
    fallback = np.where(radii > MAX_ATOM_RADIUS, _MEAN_HYDROPATHY, byElement)
    hydropathies = np.where(np.isnan(byResidue), fallback, byResidue)
    return (hydropathies - _NEUTRAL_HYDROPATHY) / (1 - _NEUTRAL_HYDROPATHY)


def _findHydropathy(residueName: str) -> float:
    """Return the hydropathy of an amino acid under any of its names, or NaN for another residue."""
    from ..structure.templates import STANDARD_FORMS, getTemplateNames

    name = [*getTemplateNames(residueName), ""][0]
    return _RESIDUE_HYDROPATHIES.get(STANDARD_FORMS.get(name, name), np.nan)


def spreadStickiness(
    lattice: Lattice, positions: Array, radii: Array, stickiness: Array, margin: float
) -> Array:
    """Average the stickiness of the atoms nearest to each node that is within `margin` nm of the surface."""
    sums = np.zeros((2, np.prod(lattice.shape)))
    for radius in np.unique(radii.round(2)):
        isSelected = radii.round(2) == radius
        cutoff = radius + margin
        gaps = np.sqrt(np.linspace(0, cutoff**2, 1 << 12)) - radius
        table = np.exp(-np.maximum(gaps, 0) / _DECAY_LENGTH)
        coordinates = lattice.toNodeCoordinates(positions[isSelected])
        for total, amounts in zip(sums, (stickiness[isSelected], np.ones(len(coordinates))), strict=True):
            total += _native.sumRadialFunction(
                coordinates, amounts, lattice.shape, table, cutoff / lattice.spacing
            )
    means = np.divide(sums[0], sums[1], out=np.zeros_like(sums[0]), where=sums[1] > 0)
    return means.reshape(lattice.shape)
