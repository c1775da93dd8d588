"""Mean charges from the Henderson-Hasselbalch equation, with pKa values from the structure."""

import numpy as np
from scipy.special import expit

from ..._util.units import Array
from .charged_groups import groupFormalCharges
from .molecule import Structure
from .pka import PkaModel
from .protonation import REFERENCE_PH, ProtonSites


def titrateStructure(structure: Structure, allSites: list[ProtonSites], pH: float) -> None:
    """Set meanCharges and formalCharges to their means at `pH`, and the atoms to the most probable state."""
    atoms, formalCharges = structure.atoms, structure.formalCharges
    assert formalCharges is not None
    meanCharges = atoms.charges.copy()
    for sites, pKas in zip(allSites, computePkas(structure, allSites), strict=True):
        massChanges, chargeChanges, formalChanges = sites.changes
        stateChanges = (pH < pKas[:, None]).astype(float) - sites.isProtonated
        meanChanges = _computeOccupancies(pKas, pH)[:, None] - sites.isProtonated
        atoms.masses[sites.atoms] += stateChanges * massChanges
        atoms.charges[sites.atoms] += stateChanges * chargeChanges
        meanCharges[sites.atoms] += meanChanges * chargeChanges
        formalCharges[sites.atoms] += meanChanges * formalChanges
    structure.meanCharges = meanCharges


def computePkas(structure: Structure, allSites: list[ProtonSites]) -> list[Array]:
    """Return the pKa of each site. A site that PROPKA cannot describe keeps its model value."""
    assert structure.formalCharges is not None
    model = PkaModel(structure, allSites)
    # The other charges act on the predicted sites in their state at a fixed pH, so that no pKa depends on pH.
    fixedCharges = structure.formalCharges.copy()
    for sites, groups in zip(allSites, model.siteGroups, strict=True):
        neutralStates = np.array([np.nan if group is None else group.charge < 0 for group in groups], float)
        occupancies = np.where(
            np.isnan(neutralStates), _computeOccupancies(sites.pKa, REFERENCE_PH), neutralStates
        )
        fixedCharges[sites.atoms] += (occupancies[:, None] - sites.isProtonated) * sites.changes[2]
    model.computePkas(*groupFormalCharges(structure, fixedCharges))
    return [
        np.array([sites.pKa if group is None else group.pka_value for group in groups])
        for sites, groups in zip(allSites, model.siteGroups, strict=True)
    ]


def _computeOccupancies(pKas: Array | float, pH: float) -> Array:
    return expit(np.log(10) * (pKas - pH))
