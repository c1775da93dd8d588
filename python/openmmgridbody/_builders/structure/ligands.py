"""Hydrogen counts and formal charges of the heavy atoms that no residue template describes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._util.units import Array, Indices, Mask
from .bonds import Bonds
from .elements import ION_CHARGES, findMetals, getIon
from .molecule import Structure
from .protonation import REFERENCE_PH, ProtonSites
from .residues import PHOSPHATE_PKAS, hasHydroxylHydrogens
from .templates import HYDROGEN_MASS

_VALENCES = {"C": 4, "Si": 4, "N": 3, "B": 3, "O": 2, "S": 2, "Se": 2}
_OXOANION_METAL_CHARGES = {"V": 5, "Mo": 6, "W": 6}


class TitratableSite(NamedTuple):
    """A group that can gain or lose protons. Its charge is shared equally among its atoms."""

    atoms: list[int]
    pKas: tuple[float, ...]
    baseCharge: int
    """The charge without any of the titratable protons."""
    baseHydrogenCount: int = 0
    """The number of hydrogens on `atoms` in that state."""

    def countProtons(self, pH: float) -> int:
        return sum(pH < pKa for pKa in self.pKas)


class LigandStates(NamedTuple):
    """The arrays have one row per atom. Counts can be fractional, where equivalent atoms share a proton."""

    hydrogenCounts: Array
    charges: Array
    protonChanges: Array
    """The number of protons gained at the requested pH, relative to REFERENCE_PH."""
    sites: list[ProtonSites]
    """The protons that neither hydrogens nor formal charges in the file determine."""


class _BondGraph:
    """The bond graph of the ligand atoms, with the rules that recognize functional groups."""

    def __init__(self, structure: Structure, bonds: Bonds, pairs: Indices, piCounts: Indices) -> None:
        self.elements, self.piCounts, self.bonds = structure.atoms.elements, piCounts, bonds
        self.isLigand = structure.standardNames == ""
        self.neighbors: dict[int, list[int]] = defaultdict(list)
        for first, second in pairs.tolist():
            self.neighbors[first].append(second)
            self.neighbors[second].append(first)

    def findNeighbors(self, atom: int, *elements: str) -> list[int]:
        return [other for other in self.neighbors[atom] if self.elements[other] in elements]

    def findTerminalNeighbors(self, atom: int, *elements: str) -> list[int]:
        return [
            x for x in self.findNeighbors(atom, *elements) if len(self.neighbors[x]) == 1 and self.isLigand[x]
        ]

    def isSaturatedCarbon(self, atom: int) -> bool:
        return bool(
            self.elements[atom] == "C" and not self.piCounts[atom] and not self.bonds.isAcylCarbon[atom]
        )

    def findOxoacid(self, center: int) -> TitratableSite | None:
        """Find an oxoacid at `center`, or a neutral oxo group such as a sulfone or a nitro group."""
        element, degree = self.elements[center], len(self.neighbors[center])
        oxygens = self.findTerminalNeighbors(center, *(("O", "S") if element == "P" else ("O",)))
        pKas: tuple[float, ...]
        if element == "C" and len(oxygens) >= 2 and self.piCounts[center]:
            pKas = (4.0,) if len(oxygens) == 2 else (3.6, 10.3)
        elif element in ("P", "As") and oxygens:
            # Free phosphate has a higher second pKa than its monoesters.
            pKas = (2.1, 7.2, 12.3) if len(oxygens) == 4 else PHOSPHATE_PKAS[: len(oxygens) - 1]
        elif element in ("S", "Se") and oxygens and degree > 2:
            pKas = (-2.0, 2.0)[: max(len(oxygens) - (degree - 2), 0)]
        elif element == "N" and oxygens and degree + self.piCounts[center] + (len(oxygens) > 1) >= 4:
            pKas = (-1.0,) * (len(oxygens) == 3)
        else:
            return None
        return TitratableSite(oxygens, pKas, -len(pKas))

    def findAmidine(self, center: int) -> TitratableSite | None:
        """Find an amidine or guanidine at `center` whose nitrogens are not conjugated to other groups."""
        nitrogens = self.findNeighbors(center, "N")
        substituents = [other for atom in nitrogens for other in self.neighbors[atom] if other != center]
        if len(nitrogens) < 2 or not self.piCounts[center] or not self.piCounts[nitrogens].any():
            return None
        if not all(map(self.isSaturatedCarbon, substituents)) or not self.isLigand[nitrogens].all():
            return None
        return TitratableSite(nitrogens, (12.0,), 0, 2 * len(nitrogens) - 1 - len(substituents))

    def findTetrazole(self, center: int) -> TitratableSite | None:
        inner = self.findNeighbors(center, "N")
        outer = [other for atom in inner for other in self.findNeighbors(atom, "N")]
        if len(inner) != 2 or len(outer) != 2 or outer[0] not in self.neighbors[outer[1]]:
            return None
        return (
            TitratableSite(inner + outer, (4.9,), -1)
            if all(len(self.neighbors[x]) == 2 for x in inner + outer)
            else None
        )

    def findSites(self, atoms: list[int], hasHydroxyls: bool) -> Iterator[TitratableSite]:
        amines: set[int] = set()
        for atom in atoms:
            element, neighbors = self.elements[atom], self.neighbors[atom]
            if site := self.findOxoacid(atom):
                yield site
            elif element == "C":
                if self.piCounts[atom] and (site := self.findAmidine(atom) or self.findTetrazole(atom)):
                    yield site
            elif element == "N" and self.piCounts[atom] == len(self.findNeighbors(atom, "N")) == 2:
                # The outer nitrogens of an azide balance the central cation.
                yield TitratableSite(neighbors, (), -1)
            elif element == "N" and len(neighbors) < 4 and not self.piCounts[atom]:
                if all(map(self.isSaturatedCarbon, neighbors)) and not self.bonds.isMetalBound[atom]:
                    # An ammonium group within three bonds lowers the pKa, as in piperazine.
                    nearby = {
                        z for x in neighbors for y in self.neighbors[x] for z in (y, *self.neighbors[y])
                    }
                    isSecond = bool(nearby & amines)
                    amines.update(() if isSecond else (atom,))
                    yield TitratableSite([atom], (5.5 if isSecond else 10.0,), 0, 3 - len(neighbors))
            elif element in ("O", "S") and len(neighbors) == 1 and not self.piCounts[atom] and hasHydroxyls:
                host = neighbors[0]
                isAcidic = self.elements[host] == "C" and (element == "S" or self.piCounts[host])
                if isAcidic and not self.findOxoacid(host) and not self.bonds.isMetalBound[atom]:
                    yield TitratableSite([atom], (10.0,), -1)


def perceiveLigands(structure: Structure, bonds: Bonds, isLigand: Mask, pH: float) -> LigandStates:
    """Infer hydrogen counts and charges from a residue's explicit hydrogens, or else from `pH`."""
    from .valences import countPiBonds  # SciPy's optimizers are slow to import, and most proteins need none.

    atoms, residues = structure.atoms, structure.residueIndices
    elements, explicitCounts = atoms.elements, bonds.hydrogenCounts
    pairs = bonds.pairs[isLigand[bonds.pairs].any(axis=1)]
    degrees = np.bincount(pairs.ravel(), minlength=len(atoms))
    isCarbon = elements == "C"
    hasHydrogens = np.bincount(residues, explicitCounts)[residues] > 0
    # United-atom force fields can have aromatic hydrogens, but they have no CH2 or CH3 hydrogens.
    isAllAtom = np.bincount(residues, isCarbon & (explicitCounts > 1))[residues] > 0
    isComplete = isCarbon & (isAllAtom | (explicitCounts > 0))
    piCounts = countPiBonds(atoms.positions, elements, pairs, explicitCounts, isComplete, isLigand)

    freeValences = np.zeros(len(atoms))
    for element, valence in _VALENCES.items():
        isElement = isLigand & (elements == element)
        freeValences[isElement] = (valence - degrees - piCounts)[isElement]
    hydrogenCounts = np.where(isComplete, explicitCounts, np.maximum(freeValences, explicitCounts))
    excessValences = hydrogenCounts - freeValences
    isOnium = isLigand & ((elements == "N") | ((elements == "S") & (degrees == 3))) & (excessValences == 1)
    charges = isOnium - (isLigand & (elements == "B") & (excessValences == 1)).astype(float)
    isAnionic = isLigand & bonds.isMetalBound & (freeValences > explicitCounts)
    hasMetal = np.bincount(residues, findMetals(elements))[residues] > 0
    isAnionic &= np.isin(elements, ["S", "Se"]) | (
        hasMetal & np.where(elements == "N", degrees == 2, degrees == 0)
    )
    if "O" in elements[isAnionic]:
        # Oxygens on an alkaline earth or late transition metal are water, as in hexaaquamagnesium.
        isOxoMetal = np.isin(elements, list(_OXOANION_METAL_CHARGES))
        isAnionic &= (elements != "O") | (np.bincount(residues, isOxoMetal)[residues] > 0)
    charges[isAnionic] = (explicitCounts - freeValences)[isAnionic]
    hydrogenCounts[isAnionic] = explicitCounts[isAnionic]
    # The four nitrogens of a porphyrin share two charges, and those of a corrin one.
    isPyrrole = (
        isLigand & bonds.isMetalBound & hasMetal & (elements == "N") & (degrees == 2) & (explicitCounts == 0)
    )
    isPyrrole &= np.bincount(residues, isPyrrole)[residues] == 4
    isCorrin = np.bincount(residues, elements == "Co")[residues] > 0
    charges[isPyrrole] = np.where(isCorrin[isPyrrole], -0.25, -0.5)

    protonChanges, sites = np.zeros(len(atoms)), []
    graph = _BondGraph(structure, bonds, pairs, piCounts)
    candidates = (
        isLigand & np.isin(elements, ["C", "N", "O", "P", "S", "As", "Se"]) & (~isCarbon | (piCounts > 0))
    )
    for site in graph.findSites(np.flatnonzero(candidates).tolist(), hasHydroxylHydrogens(structure, bonds)):
        protonCount = site.countProtons(pH)
        explicitProtonCount = int(explicitCounts[site.atoms].sum()) - site.baseHydrogenCount
        size = len(site.atoms)
        if hasHydrogens[site.atoms[0]] and explicitProtonCount >= 0:
            protonCount = explicitProtonCount
        elif not atoms.charges[site.atoms].any() or any(
            map(graph.findOxoacid, graph.neighbors[site.atoms[0]])
        ):
            changes = np.outer([HYDROGEN_MASS, 1, 1], np.full(size, 1 / size))
            sites += [ProtonSites(np.array([site.atoms]), changes, pH < pKa, pKa) for pKa in site.pKas]
        hydrogenCounts[site.atoms] = (site.baseHydrogenCount + protonCount) / size
        charges[site.atoms] = (site.baseCharge + protonCount) / size
        protonChanges[site.atoms] = (protonCount - site.countProtons(REFERENCE_PH)) / size
        if elements[site.atoms[0]] == "O":
            # The formal charges within a sulfoxide, nitro or N-oxide group cancel.
            charges[graph.neighbors[site.atoms[0]][0]] = 0

    _assignIonCharges(structure, isLigand & (degrees == 0), charges)
    # A formal charge in the file adds to what the rules find, except within a group that they recognized.
    for atom in np.flatnonzero(isLigand & (atoms.charges != 0) & (degrees > 0) & (charges == 0)).tolist():
        group = [atom, *graph.neighbors[atom]]
        if atoms.charges[group].sum() and not any(graph.findOxoacid(other) for other in group):
            charges[atom] = atoms.charges[atom]
            hydrogenCounts[atom] = max(hydrogenCounts[atom] + charges[atom], explicitCounts[atom])
    return LigandStates(hydrogenCounts, charges, protonChanges, sites)


def _assignIonCharges(structure: Structure, isUnbonded: Mask, charges: Array) -> None:
    """Give metals and halides the file's formal charge, or else their usual one. Pure metal is neutral."""
    atoms, residues = structure.atoms, structure.residueIndices
    isMetal = findMetals(atoms.elements)
    sizes = np.bincount(residues)[residues]
    isPureMetal = (np.bincount(residues, isMetal)[residues] == sizes) & (sizes > 1)
    for element, charge in (ION_CHARGES | _OXOANION_METAL_CHARGES).items():
        charges[isUnbonded & ~isPureMetal & (atoms.elements == element)] = charge
    for atom in np.flatnonzero(isUnbonded & (sizes == 1)).tolist():
        ion = getIon(str(atoms.residueNames[atom]))
        if ion and ion[0] == atoms.elements[atom]:
            charges[atom] = ion[1]
    isGiven = isUnbonded & (atoms.charges != 0)
    charges[isGiven] = atoms.charges[isGiven]
