"""pKa values from PROPKA 3 (Olsson et al., J. Chem. Theory Comput. 7, 525, 2011).

PROPKA's own driver reads only PDB text, and its loops over all pairs take quadratic time. This module creates
PROPKA's groups from a perceived structure, and evaluates its terms over neighbor lists, in angstroms.
"""

import contextlib
import contextvars
import functools
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from propka import determinants, energy, iterative
from propka.atom import Atom
from propka.bonds import BondMaker
from propka.conformation_container import ConformationContainer
from propka.determinant import Determinant
from propka.group import Group, is_protein_group
from propka.input import read_parameter_file
from propka.parameters import Parameters
from propka.version import VersionA

from ..._util.units import Array, Indices
from .molecule import Structure
from .neighbors import buildTree
from .protonation import ProtonSites
from .templates import STANDARD_FORMS

# The atoms that each kind of site needs. PROPKA attaches the group to the first.
_SITE_ATOMS = {
    "ARG": ("CZ", "CD", "NE", "NH1", "NH2"),
    "ASP": ("CG", "OD1", "OD2"),
    "CYS": ("SG",),
    "GLU": ("CD", "OE1", "OE2"),
    "HIS": ("CG", "CB", "ND1", "CD2", "CE1", "NE2"),
    "LYS": ("NZ",),
    "TYR": ("OH",),
    "N+": ("N",),
    "C-": ("OXT", "C", "O"),
}
_NEUTRAL_GROUP_ATOMS = {"ASN": "CG", "GLN": "CD", "SER": "OG", "THR": "OG1", "TRP": "NE1"}
_MAX_BOND_LENGTH = 2.0
# Atoms that are closer than this give PROPKA no direction for a hydrogen.
_MIN_BOND_LENGTH = 0.5
# A backbone N or C atom that is farther than this from a group's center does not interact with it.
_BACKBONE_CUTOFF = 7.5
_MAX_ITERATIONS = 10
# The number of groups per search for buried volume, which limits the memory for pairs.
_BATCH_SIZE = 500

_isSilenced = contextvars.ContextVar("isSilenced", default=False)
for _module in ("energy", "group", "protonate"):
    logging.getLogger(f"propka.{_module}").addFilter(lambda _: not _isSilenced.get())


@contextlib.contextmanager
def _silenceLogs() -> Iterator[None]:
    """Drop PROPKA's log records in this thread only, so that a program's own use of it is not affected."""
    token = _isSilenced.set(True)
    try:
        yield
    finally:
        _isSilenced.reset(token)


@functools.cache
def _loadVersion() -> VersionA:
    return VersionA(read_parameter_file("propka.cfg", Parameters()))


def _getCenters(groups: Sequence[Group]) -> Array:
    return np.array([(group.x, group.y, group.z) for group in groups], float).reshape(-1, 3)


class PkaModel:
    """PROPKA's groups for the amino acids of one structure."""

    siteGroups: list[list[Group | None]]
    """The group of each site, or None if PROPKA cannot describe it."""

    def __init__(self, structure: Structure, allSites: list[ProtonSites]) -> None:
        self._structure, self._version = structure, _loadVersion()
        self._parameters = self._version.parameters
        self._positions = 10 * structure.atoms.positions
        self._indices: dict[Group, int] = {}
        self.siteGroups = [[None] * len(sites.atoms) for sites in allSites]
        self._titratable: list[Group] = []
        if not any(sites.kind for sites in allSites):
            return
        self._atoms = self._createAtoms()
        with _silenceLogs():
            for sites, groups in zip(allSites, self.siteGroups, strict=True):
                names = structure.standardNames[sites.atoms[0]].tolist()
                if sites.kind and set(required := _SITE_ATOMS[sites.kind]) <= set(names):
                    indices = sites.atoms[:, names.index(required[0])].tolist()
                    groups[:] = [self._createGroup(index, sites.kind) for index in indices]
        self._titratable = list(self._indices)

    def _createContainer(self) -> ConformationContainer:
        noMolecule: Any = None
        return ConformationContainer("", self._parameters, noMolecule)

    def _createAtoms(self) -> dict[int, Atom]:
        """Create the bonded heavy atoms of the amino acids, by their index in the structure."""
        structure, container = self._structure, self._createContainer()
        residues, names = structure.residueIndices, structure.standardNames
        indices = np.flatnonzero((names != "") & (np.bincount(residues, names == "CA")[residues] > 0))
        columns = names, structure.atoms.elements, structure.templateNames, residues, self._positions
        atoms = {}
        for index, name, element, template, residue, position in zip(
            indices.tolist(), *(column[indices].tolist() for column in columns), strict=True
        ):
            atoms[index] = atom = Atom()
            atom.type, atom.name, atom.element, atom.conformation_container = "atom", name, element, container
            # The residue index makes the labels unique, by which PROPKA compares groups.
            atom.res_name, atom.res_num = STANDARD_FORMS.get(template, template), residue
            atom.x, atom.y, atom.z = position
        pairs = indices[
            buildTree(self._positions[indices]).query_pairs(_MAX_BOND_LENGTH, output_type="ndarray")
        ]
        isPeptide = (names[pairs] == ["C", "N"]).all(axis=1) | (names[pairs] == ["N", "C"]).all(axis=1)
        isBond = isPeptide | (residues[pairs[:, 0]] == residues[pairs[:, 1]])
        isBond &= np.linalg.norm(np.subtract(*self._positions[pairs.T]), axis=1) > _MIN_BOND_LENGTH
        pairs = pairs[isBond]
        for first, second in pairs[np.lexsort(pairs.T)].tolist():
            BondMaker.make_bond(atoms[first], atoms[second])
        BondMaker().add_pi_electron_table_info(atoms.values())
        return atoms

    def _createGroup(self, index: int, kind: str = "") -> Group | None:
        """Create the group of an atom. Return None if it has none, or if its geometry is invalid."""
        if (atom := self._atoms.get(index)) is None or atom.group is not None:
            return None
        atom.terminal = kind if kind in ("N+", "C-") else None
        if (group := is_protein_group(self._parameters, atom)) is None:
            return None
        group.parameters = self._parameters
        try:
            group.setup()
        except (ArithmeticError, IndexError, ValueError):
            return None
        if not (group.interaction_atoms_for_acids and group.interaction_atoms_for_bases):
            return None
        self._indices[group] = index
        return group

    def _createNearbyGroups(self, candidates: Indices, cutoff: float) -> list[Group]:
        distances, _ = buildTree(_getCenters(self._titratable)).query(
            self._positions[candidates], distance_upper_bound=cutoff
        )
        return list(filter(None, map(self._createGroup, candidates[np.isfinite(distances)].tolist())))

    def computePkas(self, fixedPositions: Array, fixedCharges: Array) -> None:
        """Set each group's pka_value. The arguments, in nm and e, are the charges that do not titrate."""
        if not self._titratable:
            return
        with _silenceLogs():
            self._addDesolvation(10 * fixedPositions, fixedCharges)
            self._addBackboneTerms()
            interactions = self._addSideChainTerms()
            for group in self._titratable:
                group.calculate_total_pka()
            self._solveCoupledGroups(interactions)

    def _addDesolvation(self, ionPositions: Array, ionCharges: Array) -> None:
        """Add the terms that depend on burial: desolvation, and the Coulomb energy with fixed charges."""
        structure, parameters, version = self._structure, self._parameters, self._version
        heavy = np.flatnonzero(~structure.isHydrogen)
        elements, residues = structure.atoms.elements[heavy], structure.residueIndices[heavy]
        volumes = np.ones(len(heavy))
        for element, volume in parameters.VanDerWaalsVolume.items():
            volumes[elements == element] = volume
        isBackbone = np.isin(structure.standardNames[heavy], ["CA", "C"])
        volumes[(elements == "C") & ~isBackbone] = parameters.VanDerWaalsVolume["C4"]
        tree, ionTree = buildTree(self._positions[heavy]), buildTree(ionPositions)
        ionCounts = tree.query_ball_point(ionPositions, parameters.buried_cutoff, return_length=True).tolist()
        for start in range(0, len(self._titratable), _BATCH_SIZE):
            groups = self._titratable[start : start + _BATCH_SIZE]
            groupTree = buildTree(_getCenters(groups))
            pairs = groupTree.sparse_distance_matrix(tree, parameters.desolv_cutoff, output_type="ndarray")
            isOther = residues[pairs["j"]] != np.array([group.atom.res_num for group in groups])[pairs["i"]]
            weights = (
                isOther
                * volumes[pairs["j"]]
                / np.maximum(np.square(pairs["v"] ** 2), energy.MIN_DISTANCE_4TH)
            )
            sums = np.bincount(pairs["i"], weights, len(groups))
            counts = np.bincount(pairs["i"], isOther & (pairs["v"] < parameters.buried_cutoff), len(groups))
            for group, total, count in zip(groups, sums.tolist(), counts.tolist(), strict=True):
                group.num_volume, group.buried = count, energy.calculate_weight(parameters, count)
                scale = parameters.desolvationPrefactor * energy.calculate_scale_factor(
                    parameters, group.buried
                )
                group.energy_volume = group.charge * scale * total
            pairs = groupTree.sparse_distance_matrix(
                ionTree, parameters.coulomb_cutoff2, output_type="ndarray"
            )
            for index, ion, distance in pairs.tolist():
                group = groups[index]
                weight = version.calculate_pair_weight(group.num_volume, ionCounts[ion])
                shift = -float(ionCharges[ion]) * version.calculate_coulomb_energy(distance, weight)
                group.determinants["coulomb"].append(Determinant(group, shift))

    def _addBackboneTerms(self) -> None:
        candidates = np.flatnonzero(np.isin(self._structure.standardNames, ["N", "C"]))
        backbone = self._createNearbyGroups(candidates, _BACKBONE_CUTOFF)
        neighborLists = buildTree(_getCenters(backbone)).query_ball_point(
            _getCenters(self._titratable), _BACKBONE_CUTOFF
        )
        container = self._createContainer()
        for group, neighbors in zip(self._titratable, neighborLists, strict=True):
            nearby = [backbone[index] for index in neighbors]
            container.groups = [group, *nearby]
            determinants.set_backbone_determinants([group], nearby, self._version)
            self._version.calculate_backbone_reorganization(container)

    def _addSideChainTerms(self) -> list[Any]:
        """Add the pair terms that need no iteration, and return the other interactions."""
        structure, cutoff = self._structure, self._parameters.coulomb_cutoff2
        isCandidate = np.zeros(len(self._positions), bool)
        for template, name in _NEUTRAL_GROUP_ATOMS.items():
            isCandidate |= (structure.templateNames == template) & (structure.standardNames == name)
        groups = self._titratable + self._createNearbyGroups(np.flatnonzero(isCandidate), cutoff)
        groups.sort(key=self._indices.__getitem__)
        centers = _getCenters(groups)
        pairs = buildTree(centers).query_pairs(cutoff, output_type="ndarray")
        distances = np.linalg.norm(np.subtract(*centers[pairs.T]), axis=1)
        interactions: list[Any] = []
        for earlier, later, distance in zip(*pairs.T.tolist(), distances.tolist(), strict=True):
            first, second = groups[later], groups[earlier]
            kind = self._parameters.interaction_matrix.get_value(first.type, second.type)
            if kind == "I":
                iterative.add_to_determinant_list(first, second, distance, interactions, self._version)
            elif kind == "N":
                determinants.add_determinants(first, second, distance, self._version)
        return interactions

    def _solveCoupledGroups(self, interactions: list[Any]) -> None:
        """Iterate the terms that depend on which group of a pair has the higher pKa."""
        states = {group: iterative.Iterative(group) for pair, *_ in interactions for group in pair}
        for _ in range(_MAX_ITERATIONS):
            for state in states.values():
                state.determinants = {"sidechain": [], "coulomb": []}
            for interaction in interactions:
                first, second = (states[group] for group in interaction[0])
                if first.q != second.q:
                    iterative.add_iterative_ion_pair(first, second, interaction, self._version)
                elif first.q < 0:
                    iterative.add_iterative_acid_pair(first, second, interaction)
                else:
                    iterative.add_iterative_base_pair(first, second, interaction)
            isConverged = True
            for group, state in states.items():
                shift = sum(value for terms in state.determinants.values() for _, value in terms)
                isConverged &= state.pka_noniterative + shift == state.pka_old
                group.pka_value = state.pka_old = state.pka_noniterative + shift
            if isConverged:
                break
