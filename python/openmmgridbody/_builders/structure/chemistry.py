"""Assigns masses and charges to a structure, from templates, from ligand perception and from the user."""

from collections.abc import Mapping

import numpy as np
from openmm import unit

from ..._util.units import Array, Mask, Quantity, toScalar
from .bonds import Bonds
from .chains import Chains
from .cofactors import applyCofactorFormulas
from .elements import findMetals, getElementProperty
from .ligands import LigandStates, perceiveLigands
from .molecule import WATERS, Structure
from .protonation import ProtonSites
from .residues import assignTemplates
from .templates import HYDROGEN_MASS, OXYGEN_MASS

# No bond between heavy atoms is shorter than this many nm. psfgen guesses unknown bond lengths as 0.1 nm.
_MIN_HEAVY_BOND_LENGTH = 0.102


def assignChargesAndMasses(
    structure: Structure, bonds: Bonds, chains: Chains, pH: float
) -> list[ProtonSites]:
    """Set the masses and charges from model pKa values, and return the titratable sites.

    Heavy atoms get the mass and charge of their hydrogens. On entry, the charges are the formal charges from
    the file.
    """
    atoms, isHydrogen = structure.atoms, structure.isHydrogen
    isLigand = (structure.standardNames == "") & ~isHydrogen
    sites = _assignLigands(structure, bonds, chains, isLigand, pH) if isLigand.any() else []
    structure.formalCharges = np.where(isLigand, atoms.charges, 0.0)
    sites += assignTemplates(structure, bonds, chains, pH)
    isCounted = (bonds.hydrogenHosts >= 0) | (structure.templateNames != "")
    atoms.masses[isHydrogen] = np.where(isCounted[isHydrogen], 0, HYDROGEN_MASS)
    atoms.charges[isHydrogen] = 0
    _roundChainCharges(structure, chains)
    return sites


def _assignLigands(
    structure: Structure, bonds: Bonds, chains: Chains, isLigand: Mask, pH: float
) -> list[ProtonSites]:
    atoms, residues = structure.atoms, structure.residueIndices
    _requirePhysicalSubstituents(structure, bonds)
    states = perceiveLigands(structure, bonds, isLigand, pH)
    isLinked = np.zeros(len(atoms), bool)
    isLinked[bonds.pairs[residues[bonds.pairs[:, 0]] != residues[bonds.pairs[:, 1]]]] = True
    isCofactor = applyCofactorFormulas(structure, states, isLinked)
    masses = getElementProperty(atoms.elements, "weight")
    masses[_completeBackbone(structure, bonds, chains, states)] += OXYGEN_MASS
    atoms.masses[isLigand] = (masses + HYDROGEN_MASS * states.hydrogenCounts)[isLigand]
    atoms.charges[isLigand] = states.charges[isLigand]

    isIon = (np.bincount(residues)[residues] == 1) & (states.charges != 0)
    isInferred = isLigand & ~isCofactor & ~isIon & (structure.templateNames == "")
    isInferred &= ~np.isin(atoms.residueNames, WATERS)
    if isInferred.any():
        netCharges = np.bincount(residues, atoms.charges).round(3)[residues] + 0.0
        groups = [
            f"{structure.formatResidueCounts(isInferred & (netCharges == charge))} ({charge:+g} e)"
            for charge in np.unique(netCharges[isInferred])
        ]
        structure.notes.append(
            f"Inferred hydrogens and charges from the bonds of {'; '.join(groups)}. "
            "residueCharges overrides the charges."
        )
    # The nitrogen after a gap appears to be an amine, but is an amide.
    amides = set(chains.heads[~chains.isFirst].tolist())
    return [sites for sites in states.sites if sites.atoms[0, 0] not in amides]


def _requirePhysicalSubstituents(structure: Structure, bonds: Bonds) -> None:
    """Reject guessed coordinates of the substituents of residues, whose chemistry follows from geometry."""
    atoms = structure.atoms
    isSubstituent = (structure.templateNames != "") & (structure.standardNames == "")
    pairs = bonds.pairs[isSubstituent[bonds.pairs].any(axis=1)]
    lengths = np.linalg.norm(atoms.positions[pairs[:, 0]] - atoms.positions[pairs[:, 1]], axis=1)
    for index in np.flatnonzero(lengths < _MIN_HEAVY_BOND_LENGTH)[:1]:
        first, second = pairs[index]
        raise ValueError(
            f"{structure.source}: atoms {atoms.names[first]} and {atoms.names[second]} of "
            f"{structure.formatResidue(first)} are {lengths[index]:.3f} nm apart, which is too short for a "
            "bond. Minimize the energy of the structure first, or use a PQR file or a Topology."
        )


def _completeBackbone(structure: Structure, bonds: Bonds, chains: Chains, states: LigandStates) -> list[int]:
    """Correct the open backbone ends of residues without templates. Return the carbons that lack OXT."""
    elements = structure.atoms.elements
    degrees = np.bincount(bonds.pairs.ravel(), minlength=len(elements))
    incomplete = []
    hasNoTemplate = structure.templateNames[structure.residueStarts] == ""
    for residue in np.flatnonzero(hasNoTemplate & (chains.chainIndices >= 0)).tolist():
        head, tail = chains.heads[residue], chains.tails[residue]
        if (
            head >= 0
            and elements[head] == "N"
            and not (chains.isHeadBonded[residue] or chains.isFirst[residue])
        ):
            states.hydrogenCounts[head], states.charges[head] = max(2 - degrees[head], 0), 0
        if tail < 0 or chains.isTailBonded[residue]:
            continue
        isOpenCarbonyl = bonds.isAcylCarbon[tail] and degrees[tail] == 2
        if isOpenCarbonyl or not chains.isLast[residue]:
            states.hydrogenCounts[tail] = 0
        if isOpenCarbonyl and chains.isLast[residue]:
            states.charges[tail] = -1
            incomplete.append(tail)
    return incomplete


def _roundChainCharges(structure: Structure, chains: Chains) -> None:
    """Round the net charge of each chain to an integer.

    Amber's 5' and 3' templates have charges of -0.31 and -0.69, whose sum alone is an integer.
    """
    chainIndices = chains.chainIndices[structure.residueIndices]
    polymer = np.flatnonzero((chainIndices >= 0) & ~structure.isHydrogen)
    totals = np.bincount(chainIndices[polymer], structure.atoms.charges[polymer])
    indices, first = np.unique(chainIndices[polymer], return_index=True)
    structure.atoms.charges[polymer[first]] += (np.rint(totals) - totals)[indices]


def overrideCharges(structure: Structure, residueCharges: Mapping[str, Quantity]) -> None:
    """Set net charges by residue name or by "chain:number". The second form takes precedence."""
    if not isinstance(residueCharges, Mapping) or not all(isinstance(key, str) for key in residueCharges):
        raise TypeError(
            f"{structure.source}: residueCharges is {residueCharges!r}; expected a mapping of residue names "
            "or 'chain:number' to charges."
        )
    atoms = structure.atoms
    targets = np.full(len(atoms), np.nan)
    for key in sorted(residueCharges, key=lambda key: ":" in key):
        label = f"{structure.source}: residueCharges[{key!r}]"
        charge = toScalar(residueCharges[key], unit.elementary_charge, label)
        chainId, separator, residueId = key.rpartition(":")
        if separator:
            isSelected = (atoms.chainIds == chainId) & (atoms.residueIds == residueId)
        else:
            isSelected = np.char.upper(atoms.residueNames) == key.upper()
        if not np.isfinite(charge):
            raise ValueError(f"{label} is {charge}; the charge must be finite.")
        if not isSelected.any():
            raise ValueError(
                f"{label} matches no residue of the body; a key is a residue name or 'chain:number'."
            )
        targets[isSelected] = charge
    isSelected = np.isfinite(targets)
    if not isSelected.any():
        return
    for charges in (atoms.charges, structure.meanCharges, structure.formalCharges):
        if charges is not None:
            charges[isSelected] += _distributeDifferences(structure, charges, targets)[isSelected]
    structure.notes.append(
        f"Took the charges of {structure.formatResidueCounts(isSelected)} from residueCharges."
    )


def _distributeDifferences(structure: Structure, charges: Array, targets: Array) -> Array:
    """Divide the change to a residue's target among its metals, or else its charged or heavy atoms."""
    residues, weights = structure.residueIndices, np.ones(len(charges))
    for preferred in (~structure.isHydrogen, np.abs(charges), findMetals(structure.atoms.elements)):
        weights = np.where(np.bincount(residues, preferred)[residues] > 0, preferred, weights)
    differences = targets - np.bincount(residues, charges)[residues]
    return differences * weights / np.bincount(residues, weights)[residues]
