"""Molecules from an OpenMM Topology and System."""

from collections.abc import Collection
from typing import Any

import numpy as np
import openmm
from openmm import app, unit

from ..._data.atoms import Atoms
from ..._util.units import NM, Array, Indices, Quantity, toIndices, toShape
from .fragments import createSplitError, removeDistantFragments
from .molecule import Structure, indexRuns
from .periodic import unwrapStructure
from .structures import requireFinitePositions
from .templates import getTemplateNames

# The first limit, in nm, applies to all bonds and allows for coarse-grained models. The second applies to
# bonds between atoms that crossed the periodic boundary, and detects the box vectors of another frame.
_MAX_BOND_LENGTH, _MAX_JOINED_BOND_LENGTH = 1.5, 0.25


def readTopology(
    topology: app.Topology,
    system: openmm.System,
    positions: Quantity,
    indices: Any,
    excludedResidues: Collection[str],
) -> Structure:
    """Return the atoms at `indices`, with the System's masses and charges. None selects all."""
    name = "BodyType.fromTopology"
    atomCount = topology.getNumAtoms()
    if system.getNumParticles() != atomCount:
        raise ValueError(
            f"{name}: topology has {atomCount} atoms and system has {system.getNumParticles()} particles; "
            "the counts must be equal."
        )
    selected = np.arange(atomCount) if indices is None else toIndices(indices, f"{name}: atoms")
    if (
        selected.size == 0
        or selected.min() < 0
        or selected.max() >= atomCount
        or np.unique(selected).size < selected.size
    ):
        raise ValueError(
            f"{name}: atoms is {selected}; expected at least one index, each unique and from 0 to "
            f"{atomCount - 1}."
        )
    points = toShape(positions, NM, f"{name}: positions", (atomCount, 3))[selected]
    forces = [force for force in system.getForces() if isinstance(force, openmm.NonbondedForce)]
    if len(forces) != 1:
        raise ValueError(
            f"{name}: system has {len(forces)} NonbondedForces; expected 1, which supplies the charges."
        )
    allAtoms = list(topology.atoms())
    rows = [
        (
            system.getParticleMass(atom.index).value_in_unit(unit.dalton),
            forces[0].getParticleParameters(atom.index)[0].value_in_unit(unit.elementary_charge),
            atom.name,
            atom.element.symbol if atom.element else "",
            atom.residue.name,
            f"{atom.residue.id}{atom.residue.insertionCode or ''}".strip(),
            str(atom.residue.chain.id),
        )
        for atom in (allAtoms[index] for index in selected)
    ]
    atoms = Atoms(points, *map(np.array, zip(*rows, strict=True)))
    chainIndices, residueIndices = np.array(
        [(allAtoms[index].residue.chain.index, allAtoms[index].residue.index) for index in selected]
    ).T
    structure = Structure(atoms, source=name, segmentIndices=indexRuns(chainIndices))
    structure.residueIndices = indexRuns(residueIndices)
    for residueName, group in structure.groupResidues():
        structure.templateNames[group] = next(iter(getTemplateNames(residueName)), "")
    structure.isSimulationCell = system.usesPeriodicBoundaryConditions()
    vectors = topology.getPeriodicBoxVectors()
    if vectors is None and structure.isSimulationCell:
        vectors = system.getDefaultPeriodicBoxVectors()
    if vectors is not None:
        cell = np.array([vector.value_in_unit(NM) for vector in vectors])
        # A PDB file without a cell can have the placeholder 1 x 1 x 1 angstroms.
        structure.cell = cell if np.linalg.det(cell) > 1 else None
    requireFinitePositions(structure)
    if indices is None:
        selected = selected[structure.removeResidues(excludedResidues)]
    if len(selected) > 0:
        newIndices = np.full(atomCount, -1)
        newIndices[selected] = np.arange(len(selected))
        bonds = newIndices[
            np.array([(a.index, b.index) for a, b in topology.bonds()], np.intp).reshape(-1, 2)
        ]
        _completeMolecule(structure, bonds[(bonds >= 0).all(axis=1)], keepAll=indices is not None)
    return structure


def _completeMolecule(structure: Structure, bonds: Indices, keepAll: bool) -> None:
    def computeLengths() -> Array:
        return np.linalg.norm(np.subtract(*structure.atoms.positions[bonds.T]), axis=1)

    initialLengths = computeLengths()
    clusters = unwrapStructure(structure, bonds)
    lengths = computeLengths()
    isAtomic = (structure.atoms.elements[bonds] != "").all(axis=1) & structure.isHydrogen.any()
    limits = np.where(
        isAtomic & ~np.isclose(lengths, initialLengths), _MAX_JOINED_BOND_LENGTH, _MAX_BOND_LENGTH
    )
    for bond in np.flatnonzero(lengths > limits)[:1]:
        names = " and ".join(
            f"{structure.atoms.names[x]} of {structure.formatResidue(x)}" for x in bonds[bond]
        )
        raise createSplitError(structure, f"bonded atoms {names} are {lengths[bond]:.3g} nm apart")
    removeDistantFragments(structure, clusters, keepAll)
