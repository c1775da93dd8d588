"""Formulas and net charges of common cofactors, whose oxidation state coordinates do not determine well."""

import re
from collections import Counter

import numpy as np

from ..._util.units import Mask
from .elements import findMetals
from .ligands import LigandStates
from .molecule import Structure

# The keys are wwPDB and force-field residue names, and the values apply at pH 7. Heme is ferrous, and the
# iron-sulfur clusters are oxidized.
_COFACTORS = {
    "AMP": ("C10H12N5O7P", -2),
    "ADP": ("C10H12N5O10P2", -3),
    "ATP": ("C10H12N5O13P3", -4),
    "ANP": ("C10H13N6O12P3", -4),
    "GDP": ("C10H12N5O11P2", -3),
    "GTP": ("C10H12N5O14P3", -4),
    "GNP": ("C10H13N6O13P3", -4),
    "NAD": ("C21H26N7O14P2", -1),
    "NAI NADH": ("C21H27N7O14P2", -2),
    "NAP NADP": ("C21H25N7O17P3", -3),
    "NDP NDPH": ("C21H26N7O17P3", -4),
    "FAD": ("C27H31N9O15P2", -2),
    "FMN": ("C17H19N4O9P", -2),
    "COA": ("C21H32N7O16P3S", -4),
    "SAM": ("C15H23N6O5S", 1),
    "SAH": ("C14H20N6O5S", 0),
    "TPP": ("C12H16N4O7P2S", -2),
    "HEM HEME": ("C34H30FeN4O4", -2),
    "CMO CO": ("CO", 0),
    "OXY O2": ("O2", 0),
    "NO": ("NO", 0),
    "CYN": ("CN", -1),
    "AZI": ("N3", -1),
    "FES": ("Fe2S2", 2),
    "F3S": ("Fe3S4", 1),
    "SF4": ("Fe4S4", 2),
}
_FORMULAS = {
    name: (Counter({x: int(n or 1) for x, n in re.findall(r"([A-Z][a-z]?)(\d*)", formula)}), charge)
    for names, (formula, charge) in _COFACTORS.items()
    for name in names.split()
}


def applyCofactorFormulas(structure: Structure, states: LigandStates, isLinked: Mask) -> Mask:
    """Correct the totals of complete cofactors without hydrogens or covalent links. Return their mask."""
    atoms = structure.atoms
    isCorrected = np.zeros(len(atoms), bool)
    bounds = np.append(structure.residueStarts, len(atoms))
    for residue in np.flatnonzero(np.isin(atoms.residueNames[bounds[:-1]], list(_FORMULAS))).tolist():
        rows = slice(*bounds[residue : residue + 2])
        formula, charge = _FORMULAS[str(atoms.residueNames[rows.start])]
        if (
            Counter(atoms.elements[rows].tolist()) + Counter(H=formula["H"]) != formula
            or isLinked[rows].any()
        ):
            continue
        isCorrected[rows] = True
        protonChange, isMetal = states.protonChanges[rows].sum(), findMetals(atoms.elements[rows])
        states.hydrogenCounts[rows] += (
            formula["H"] + protonChange - states.hydrogenCounts[rows].sum()
        ) / isMetal.size
        if not atoms.charges[rows][isMetal].any():
            weights = isMetal if isMetal.any() else atoms.elements[rows] != "C"
            states.charges[rows] += (
                (charge + protonChange - states.charges[rows].sum()) * weights / weights.sum()
            )
    return isCorrected
