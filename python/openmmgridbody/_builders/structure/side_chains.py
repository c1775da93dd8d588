"""Builds the heavy atoms of amino acid side chains from ideal geometry."""

import functools
import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ..._util.units import Array
from .molecule import Structure
from .neighbors import buildTree
from .templates import STANDARD_FORMS

# The candidate values of each kind of rotatable torsion, in degrees, with the preferred ones first.
_TORSIONS = {
    "chi1": (-65, 180, 62, -80, -165, -50, 165, 77, 47),
    "beta": (175, -63, 63, -170, 160, -78, -48),
    "sp3": (180, -65, 65),
    "wide": (180, -85, 85),
    "acid": (-20, 30, 90),
    "amide": (-40, 40, 0, -90, 90, 180),
    "ring": (95, -85, 65, -115, 125, -55),
}
# A row has an atom, its three reference atoms, a length in angstroms, an angle and a torsion in degrees.
_BETA = "CB CA C N 1.53 110.1 122.7"
_GAMMA = "CG CB CA N 1.52 114 chi1"
_DELTA = f"{_GAMMA}; CD CG CB CA 1.52 112 sp3"
_BRANCH = "CG2 CB CA N 1.53 110.5 beta"
_PHENYL = (
    f"{_GAMMA}; CD1 CG CB CA 1.39 120 ring; CD2 CG CB CD1 1.39 120 180; CE1 CD1 CG CD2 1.39 120 0; "
    "CE2 CD2 CG CD1 1.39 120 0; CZ CE1 CD1 CG 1.39 120 0"
)
_SIDE_CHAINS = {
    "ALA": "",
    "ARG": f"{_DELTA}; NE CD CG CB 1.46 112 sp3; CZ NE CD CG 1.33 124.5 wide; NH1 CZ NE CD 1.33 120 0; "
    "NH2 CZ NE NH1 1.33 120 180",
    "ASN": f"{_GAMMA}; OD1 CG CB CA 1.23 121 amide; ND2 CG CB OD1 1.33 116.5 180",
    "ASP": f"{_GAMMA}; OD1 CG CB CA 1.25 118.5 acid; OD2 CG CB OD1 1.25 118.5 180",
    "CYS": "SG CB CA N 1.81 114 chi1",
    "GLN": f"{_DELTA}; OE1 CD CG CB 1.23 121 amide; NE2 CD CG OE1 1.33 116.5 180",
    "GLU": f"{_DELTA}; OE1 CD CG CB 1.25 118.5 acid; OE2 CD CG OE1 1.25 118.5 180",
    "GLY": "",
    "HIS": f"{_GAMMA}; ND1 CG CB CA 1.38 122.7 ring; CD2 CG CB ND1 1.36 131.2 180; "
    "CE1 ND1 CG CD2 1.32 109.2 0; NE2 CD2 CG ND1 1.37 107.2 0",
    "ILE": f"{_BRANCH}; CG1 CB CA CG2 1.53 110.5 123; CD1 CG1 CB CA 1.52 114 sp3",
    "LEU": f"{_GAMMA}; CD1 CG CB CA 1.52 110.5 sp3; CD2 CG CB CD1 1.52 110.5 123",
    "LYS": f"{_DELTA}; CE CD CG CB 1.52 112 sp3; NZ CE CD CG 1.49 112 sp3",
    "MET": f"{_GAMMA}; SD CG CB CA 1.81 113 sp3; CE SD CG CB 1.79 101 sp3",
    "PHE": _PHENYL,
    "PRO": "CG CB CA N 1.5 102 20; CD CG CB CA 1.51 103 -33",
    "SER": "OG CB CA N 1.42 111 chi1",
    "THR": f"{_BRANCH}; OG1 CB CA CG2 1.43 109.5 120",
    "TRP": f"{_GAMMA}; CD1 CG CB CA 1.365 127 ring; CD2 CG CB CD1 1.43 126.7 180; "
    "NE1 CD1 CG CD2 1.375 110.2 0; CE2 CD2 CG CD1 1.41 107.2 0; CE3 CD2 CG CE2 1.4 133.9 180; "
    "CZ2 CE2 CD2 CE3 1.395 122.4 0; CZ3 CE3 CD2 CE2 1.385 118.7 0; CH2 CZ2 CE2 CD2 1.37 117.5 0",
    "TYR": f"{_PHENYL}; OH CZ CE1 CD1 1.375 120 180",
    "VAL": f"{_BRANCH}; CG1 CB CA CG2 1.53 110.5 -123",
}
BACKBONE_ATOMS = ("N", "CA", "C", "O", "OXT")
# A side chain without this atom has no position for its charge.
_CHARGED_ATOMS = {"ARG": "CZ", "ASP": "CG", "GLU": "CD", "HIS": "CG", "LYS": "NZ"}
# Heavy atoms clash below this distance, and no side chain atom is farther than the second from CA, in nm.
_CLASH_DISTANCE, _MAX_SIDE_CHAIN_LENGTH = 0.33, 0.8
# The score, in nm^2, of each step down a list of torsions. It decides between rotamers without clashes.
_RANK_PENALTY = 2e-5


class _InternalCoordinate(NamedTuple):
    references: list[str]
    length: float
    angle: float
    torsions: tuple[float, ...]


@functools.cache
def _getGeometry(residueName: str) -> dict[str, _InternalCoordinate]:
    rows = [] if residueName == "GLY" else [_BETA, *filter(None, _SIDE_CHAINS[residueName].split(";"))]
    return {
        name: _InternalCoordinate(
            references, float(length) / 10, float(angle), _TORSIONS.get(torsion) or (float(torsion),)
        )
        for name, *references, length, angle, torsion in map(str.split, rows)
    }


def findCommonAtoms(oldName: str, newName: str) -> list[str]:
    """Return the atoms that have the same name, bonds, hybridization and chirality in two amino acids."""
    common, oldGeometry = list(BACKBONE_ATOMS), _getGeometry(oldName)
    for name, new in _getGeometry(newName).items():
        old = oldGeometry.get(name)
        if old and old.references == new.references and set(common) >= set(new.references):
            isRotatable = len(old.torsions) > 1 and len(new.torsions) > 1
            # The methyl groups of valine are equivalent, so it has no chirality to preserve.
            hasSameTorsion = isRotatable or old.torsions == new.torsions or newName == "VAL"
            if hasSameTorsion and abs(old.angle - new.angle) < 5:
                common.append(name)
    return common


def findTruncatedResidues(structure: Structure) -> dict[int, str]:
    """Return the names, by index, of the unmodified residues that have a backbone but no charged group."""
    residues, names = structure.residueIndices, structure.standardNames
    hasBackbone = np.bincount(residues, np.isin(names, ["N", "CA", "C"])) == 3
    isCandidate = hasBackbone & (np.bincount(residues, (names == "") & ~structure.isHydrogen) == 0)
    templateNames = structure.templateNames[structure.residueStarts]
    truncated: dict[int, str] = {}
    for templateName in np.unique(templateNames).tolist():
        if (standard := STANDARD_FORMS.get(templateName, templateName)) in _CHARGED_ATOMS:
            isMissing = np.bincount(residues, names == _CHARGED_ATOMS[standard]) == 0
            indices = np.flatnonzero(isCandidate & isMissing & (templateNames == templateName))
            truncated |= dict.fromkeys(indices.tolist(), standard)
    return truncated


def buildSideChains(structure: Structure, residueNames: dict[int, str]) -> None:
    """Add the missing side chain atoms of the residues whose indices are the keys of `residueNames`.

    Each gets the rotamer that clashes least with the other atoms, including the side chains built before it.
    A residue without N, CA or C does not change.
    """
    positions, residues = structure.atoms.positions, structure.residueIndices
    bounds = [*structure.residueStarts.tolist(), len(positions)]
    indices = sorted(residueNames)
    isAlpha = (structure.standardNames == "CA") & np.isin(residues, indices)
    alphas, heavy = np.flatnonzero(isAlpha), np.flatnonzero(~structure.isHydrogen)
    atomTree, alphaTree = buildTree(positions[heavy]), buildTree(positions[alphas])
    built: list[dict[str, Array]] = [{} for _ in alphas]
    for index, alpha in enumerate(alphas.tolist()):
        residue = int(residues[alpha])
        rows = slice(*bounds[residue : residue + 2])
        present = dict(zip(structure.standardNames[rows].tolist(), positions[rows], strict=True))
        if not present.keys() >= {"N", "C"}:
            continue
        radius = _MAX_SIDE_CHAIN_LENGTH + _CLASH_DISTANCE
        nearby = heavy[atomTree.query_ball_point(positions[alpha], radius)]
        nearby = nearby[
            (residues[nearby] != residue) | np.isin(structure.standardNames[nearby], ["N", "C", "O"])
        ]
        others = alphaTree.query_ball_point(positions[alpha], radius + _MAX_SIDE_CHAIN_LENGTH)
        obstacles = np.vstack([positions[nearby], *(x for other in others for x in built[other].values())])
        built[index] = _selectRotamer(residueNames[residue], present, obstacles)
    _insertAtoms(structure, alphas.tolist(), built)


def _selectRotamer(residueName: str, present: dict[str, Array], obstacles: Array) -> dict[str, Array]:
    """Return the positions of the atoms that are not in `present`."""
    missing = {name: row for name, row in _getGeometry(residueName).items() if name not in present}
    ranks = np.array(list(itertools.product(*(range(len(row.torsions)) for row in missing.values()))), int)
    scores = _RANK_PENALTY * ranks.sum(axis=1)
    positions = {name: np.broadcast_to(position, (len(ranks), 3)) for name, position in present.items()}
    for (name, row), rank in zip(missing.items(), ranks.T, strict=True):
        bonded, second, third = (positions[reference] for reference in row.references)
        axis = _normalizeRows(bonded - second)
        normal = _normalizeRows(np.cross(second - third, axis))
        angle, torsion = np.radians(row.angle), np.radians(row.torsions)[rank, None]
        radial = np.cos(torsion) * np.cross(normal, axis) + np.sin(torsion) * normal
        positions[name] = bonded + row.length * (np.sin(angle) * radial - np.cos(angle) * axis)
        scores += (np.maximum(_CLASH_DISTANCE - cdist(positions[name], obstacles), 0) ** 2).sum(axis=1)
    return {name: positions[name][scores.argmin()] for name in missing}


def _normalizeRows(vectors: Array) -> Array:
    # Coincident or collinear reference atoms give a zero vector.
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def _insertAtoms(structure: Structure, alphas: list[int], sideChains: list[dict[str, Array]]) -> None:
    """Append each side chain's atoms to the residue of the corresponding C-alpha atom."""
    names = [name for sideChain in sideChains for name in sideChain]
    if not names:
        return
    atomCount = len(structure.atoms)
    sources = np.r_[np.arange(atomCount), np.repeat(alphas, list(map(len, sideChains)))]
    order = np.argsort(structure.residueIndices[sources], kind="stable")
    structure.selectAtoms(sources[order])
    added = np.argsort(order)[atomCount:]
    structure.atoms = atoms = replace(
        structure.atoms,
        names=structure.atoms.names.astype(np.promote_types(structure.atoms.names.dtype, "U3")),
    )
    atoms.names[added] = structure.standardNames[added] = names
    atoms.elements[added] = [name[0] for name in names]
    atoms.positions[added] = [position for sideChain in sideChains for position in sideChain.values()]
