"""Selects chains by their IDs."""

from collections.abc import Iterable

import numpy as np

from ..._util.units import Mask
from .molecule import Structure
from .neighbors import buildTree
from .templates import getTemplateNames

_MAX_LISTED_CHAINS = 100


def toStringList(value: str | Iterable[str], label: str) -> list[str]:
    """Convert a collection of strings to a list. Commas and whitespace also separate items."""
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(item, str) for item in items):
        raise TypeError(f"{label} is {value!r}; expected a string or a list of strings.")
    return [word for item in items for word in item.replace(",", " ").split() or [""]]


def matchChain(structure: Structure, chainId: str) -> Mask:
    """Find the atoms of a chain of the file, in all copies of an assembly, or else those of one copy."""
    isMatch = structure.fileChainIds == chainId
    return isMatch if isMatch.any() else structure.atoms.chainIds == chainId


def formatChains(structure: Structure) -> str:
    chainIds = np.unique(structure.fileChainIds).tolist()
    return ", ".join(map(repr, chainIds[:_MAX_LISTED_CHAINS])) + ", ..." * (
        len(chainIds) > _MAX_LISTED_CHAINS
    )


def selectChains(structure: Structure, chains: str | Iterable[str] | None) -> None:
    """Keep the atoms of `chains`, or all atoms for None."""
    if chains is None:
        return
    chainIds = toStringList(chains, f"{structure.source}: chains")
    if isinstance(chains, str) and chains and not matchChain(structure, chains).any():
        # One-letter IDs may be concatenated, as in "HL".
        chainIds = list(chains) if np.isin(list(chains), structure.fileChainIds).all() else chainIds
    if not chainIds:
        raise ValueError(
            f"{structure.source}: chains is {chains!r}; expected at least one of {formatChains(structure)}."
        )
    isSelected = np.zeros(len(structure.atoms), bool)
    for chainId in chainIds:
        if not (isMatch := matchChain(structure, chainId)).any():
            raise ValueError(
                f"{structure.source}: chains has the unknown ID {chainId!r}; the chains present are "
                f"{formatChains(structure)}."
            )
        isSelected |= isMatch
    structure.selectAtoms(isSelected | _findUnlabeledLigands(structure, isSelected))


def _findUnlabeledLigands(structure: Structure, isSelected: Mask) -> Mask:
    """Find the ligands without a chain ID whose nearest atom with a chain ID is selected."""
    atoms, residues = structure.atoms, structure.residueIndices
    isUnlabeled = structure.fileChainIds == ""
    names = np.unique(atoms.residueNames[isUnlabeled]).tolist()
    if not names or isUnlabeled.all() or any(map(getTemplateNames, names)):
        return np.zeros(len(atoms), bool)
    distances, nearest = buildTree(atoms.positions[~isUnlabeled]).query(atoms.positions[isUnlabeled])
    order = np.argsort(distances)
    ligands, first = np.unique(residues[isUnlabeled][order], return_index=True)
    closestAtoms = order[first]
    isNearSelection = isSelected[~isUnlabeled][nearest]
    return np.isin(residues, ligands[isNearSelection[closestAtoms]])
