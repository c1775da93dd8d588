"""Point mutations of amino acids, written as in "A:R59A"."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import gemmi
import numpy as np

from ..._util.units import Indices, Mask
from .bonds import Bonds
from .molecule import Structure, indexRuns
from .selection import formatChains, matchChain, toStringList
from .side_chains import buildSideChains, findCommonAtoms
from .templates import STANDARD_FORMS

_AMINO_ACIDS = {code: gemmi.expand_one_letter(code, gemmi.ResidueKind.AA) for code in "ACDEFGHIKLMNPQRSTVWY"}
_CODE = f"[{''.join(_AMINO_ACIDS)}]"
_MUTATION = re.compile(rf"(?:(\S*):)?({_CODE})(-?\d+[A-Z]?)({_CODE})", re.IGNORECASE | re.ASCII)


class Mutation(NamedTuple):
    text: str
    chainId: str | None
    residueId: str
    oldName: str
    newName: str


def parseMutations(source: str, mutations: str | Iterable[str] | None) -> list[Mutation]:
    parsed = []
    for text in filter(None, toStringList(() if mutations is None else mutations, f"{source}: mutations")):
        if not (match := _MUTATION.fullmatch(text)):
            raise ValueError(
                f"{source}: mutation {text!r} is invalid; expected a chain ID, a colon, the one-letter code "
                "of the wild-type amino acid, a residue number and the new code, as in 'A:R59A'."
            )
        oldName, newName = _AMINO_ACIDS[match[2].upper()], _AMINO_ACIDS[match[4].upper()]
        parsed.append(Mutation(text, match[1], match[3].upper(), oldName, newName))
    return parsed


def applyMutations(structure: Structure, bonds: Bonds, mutations: Iterable[Mutation]) -> None:
    """Replace side chains. The residues lose their hydrogens, so that the pH determines their state."""
    atoms, residues = structure.atoms, structure.residueIndices
    # A CHARMM cap has the label of its amino acid, but another residue index.
    labels = indexRuns(atoms.residueIds, atoms.residueNames, structure.segmentIndices)
    targets: dict[int, Mutation] = {}
    for mutation in mutations:
        for alpha in _findTargets(structure, mutation).tolist():
            if alpha in targets:
                raise ValueError(
                    f"{structure.source}: mutations {targets[alpha].text!r} and {mutation.text!r} both "
                    f"change {structure.formatResidue(alpha)}; a residue can have only one mutation."
                )
            targets[alpha] = mutation
    isRemoved = np.zeros(len(atoms), bool)
    for alpha, mutation in targets.items():
        rows = slice(*np.searchsorted(residues, [residues[alpha], residues[alpha] + 1]))
        common = findCommonAtoms(mutation.oldName, mutation.newName)
        isRemoved[rows] = ~np.isin(structure.standardNames[rows], common) | (atoms.elements[rows] == "Se")
        structure.templateNames[rows] = mutation.newName
        atoms.residueNames[slice(*np.searchsorted(labels, [labels[alpha], labels[alpha] + 1]))] = (
            mutation.newName
        )
    _reduceDisulfides(structure, bonds, isRemoved)
    newNames = {int(residues[alpha]): mutation.newName for alpha, mutation in targets.items()}
    structure.selectAtoms(~isRemoved)
    buildSideChains(structure, newNames)


def _reduceDisulfides(structure: Structure, bonds: Bonds, isRemoved: Mask) -> None:
    """Make the partner of a removed sulfur a free cysteine, without hydrogens that would imply a thiolate."""
    disulfides = bonds.pairs[(structure.standardNames[bonds.pairs] == "SG").all(axis=1)]
    isSulfurRemoved = isRemoved[disulfides]
    partners = disulfides[isSulfurRemoved[:, ::-1] & ~isSulfurRemoved]
    isPartner = np.isin(structure.residueIndices, structure.residueIndices[partners])
    structure.templateNames[isPartner & (structure.templateNames == "CYX")] = "CYS"
    isRemoved |= isPartner & structure.isHydrogen


def _findTargets(structure: Structure, mutation: Mutation) -> Indices:
    """Return the residue's C-alpha atom in each copy of its chain."""
    atoms, prefix = structure.atoms, f"{structure.source}: mutation {mutation.text!r}"
    isMatch = atoms.residueIds == mutation.residueId
    if mutation.chainId is not None:
        isInChain = matchChain(structure, mutation.chainId)
        if not isInChain.any() and not (isInChain := matchChain(structure, mutation.chainId.upper())).any():
            raise ValueError(
                f"{prefix} has the unknown chain {mutation.chainId!r}; the chains of the body are "
                f"{formatChains(structure)}."
            )
        isMatch &= isInChain
    if not isMatch.any():
        raise ValueError(f"{prefix} matches no residue; residue {mutation.residueId} is not in the body.")
    forms = [mutation.oldName, *(form for form, name in STANDARD_FORMS.items() if name == mutation.oldName)]
    alphas = np.flatnonzero(isMatch & (structure.standardNames == "CA"))
    targets = alphas[np.isin(structure.templateNames[alphas], forms)]

    def formatResidues(indices: Indices) -> str:
        return ", ".join(map(structure.formatResidue, indices[:5])) + ", ..." * (len(indices) > 5)

    if targets.size == 0:
        found = formatResidues(alphas if alphas.size > 0 else np.flatnonzero(isMatch)[:1])
        raise ValueError(f"{prefix} expects the wild type {mutation.oldName}, but the structure has {found}.")
    if len(set(structure.fileChainIds[targets])) > 1 or len(set(atoms.chainIds[targets])) < len(targets):
        raise ValueError(
            f"{prefix} is ambiguous: it matches {formatResidues(targets)}. The chain ID and the residue "
            "number must identify one residue."
        )
    return targets
