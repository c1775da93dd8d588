"""Identifies the element of each atom, and the template of each residue."""

import functools
import re
from dataclasses import replace

import gemmi
import numpy as np

from ..._data.atoms import StringArray
from ..._util.units import Array, Mask
from .molecule import WATERS, Structure
from .templates import Template, getTemplateNames, isNucleotide, loadTemplates, matchAtomNames

ION_CHARGES = {
    **dict.fromkeys(["Li", "Na", "K", "Rb", "Cs", "Tl"], 1),
    **dict.fromkeys(["Be", "Mg", "Ca", "Sr", "Ba", "Mn", "Fe", "Co", "Ni", "Cu", "Zn", "Cd", "Hg", "Pb"], 2),
    **dict.fromkeys(["Al", "Ga", "Cr", "Y", "La", "Ce", "Pr", "Sm", "Eu", "Gd", "Tb", "Ho", "Yb", "Lu"], 3),
    **dict.fromkeys(["F", "Cl", "Br", "I"], -1),
}
# Names of monatomic ions that are not a symbol with an optional charge, or whose charge is not the default.
_ION_NAMES = {
    **{"SOD": ("Na", 1), "POT": ("K", 1), "LIT": ("Li", 1), "RUB": ("Rb", 1), "CES": ("Cs", 1)},
    **{"CAL": ("Ca", 2), "C0": ("Ca", 2), "BAR": ("Ba", 2), "CLA": ("Cl", -1), "IOD": ("I", -1)},
    **{"CU1": ("Cu", 1), "3CO": ("Co", 3), "3NI": ("Ni", 3), "MN3": ("Mn", 3), "FE3": ("Fe", 3)},
}
# In a ligand, these prefixes are elements. Others, such as CA, NA, CD and HG, are C, N and H atoms.
_TWO_LETTER_PREFIXES = (
    "FE",
    "ZN",
    "MG",
    "MN",
    "SE",
    "CL",
    "BR",
    "CU",
    "NI",
    "MO",
    "AU",
    "AG",
    "PT",
    "RU",
    "AL",
)
_BEAD_NAME = re.compile(r"BB\d?|BAS|SC\d|SI\d|SID")
_VIRTUAL_SITE_NAME = re.compile(r"(LP|EP)\w*|MW\d?|OM|DUM|M[CN][A-Z]\d|M[CN][12]")
VIRTUAL_SITE = "*"
# Bonds between the heavy atoms of a template have lengths in this range, in nm.
_MIN_BOND_LENGTH, _MAX_BOND_LENGTH = 0.11, 0.19


def getIon(name: str) -> tuple[str, int] | None:
    """Return the element and charge that a name such as ZN, ZN2, Mg2+ or SOD denotes."""
    if name.upper() in _ION_NAMES:
        return _ION_NAMES[name.upper()]
    match = re.fullmatch(r"([A-Za-z]{1,2})(?:\d?[-+]?|[-+]\d)", name)
    element = match[1].capitalize() if match else ""
    return (element, ION_CHARGES[element]) if element in ION_CHARGES else None


@functools.cache
def _parseSymbol(text: str) -> str:
    element = gemmi.Element(text) if text.isalpha() and len(text) <= 2 else None
    return element.name if element and element.atomic_number and element.name.upper() == text.upper() else ""


def getElementProperty(elements: StringArray, name: str) -> Array:
    """Look up an attribute of gemmi.Element, such as "weight", for each atom."""
    # Two UTF-32 characters sort much faster as one integer.
    _, first, inverse = np.unique(
        elements.astype("U2").view(np.int64), return_index=True, return_inverse=True
    )
    return np.array([getattr(gemmi.Element(symbol), name) for symbol in elements[first].tolist()], float)[
        inverse
    ]


def findMetals(elements: StringArray) -> Mask:
    return getElementProperty(elements, "is_metal") > 0


def _guessElement(name: str, residueName: str, allNames: list[str], isPolymer: bool) -> str:
    """Infer an element from an atom name. Column alignment is not used, because programs disagree on it."""
    letters = re.sub(r"^\d+|[^A-Z].*", "", name)
    if len(set(allNames)) == 1 and not isPolymer:
        if ion := getIon(name) or (name == residueName[: len(name)] and getIon(residueName)):
            return ion[0]
        if letters == residueName or letters in _TWO_LETTER_PREFIXES:
            return _parseSymbol(letters) or _parseSymbol(letters[:1])
    isDrudeParticle = name[:1] == "D" and name[1:] in allNames
    isSolute = not isPolymer and residueName not in WATERS
    if isDrudeParticle or (_VIRTUAL_SITE_NAME.fullmatch(name) and not (isSolute and letters in ("MN", "OM"))):
        return VIRTUAL_SITE
    if letters[:2] in _TWO_LETTER_PREFIXES and (len(letters) == 2 or letters[:2] in ("CL", "BR", "FE")):
        return _parseSymbol(letters[:2])
    if letters == "CO" and "N21" in allNames:
        return "Co"  # Cobalamins
    # Old entries prefix the atoms of the two halves of NAD and FAD with A and N.
    if re.fullmatch(r"A[CNOP].*|N[COP]\d.*|NP", name) and "AP" in allNames:
        return name[1]
    return _parseSymbol(letters[:1]) if letters[:1] in tuple("HDBCNOFPSI") else _parseSymbol(letters)


def _matchTemplate(residueName: str, names: list[str], heavyCount: int) -> tuple[str, list[str]]:
    """Return the best template's name and its name for each atom, or empty strings.

    A ligand can have the name of a template, but not its backbone and most of its atoms too.
    """
    best, bestScore = ("", [""] * len(names)), (0, 0)
    for templateName in getTemplateNames(residueName):
        template, matches = loadTemplates()[templateName], matchAtomNames(templateName, names)
        matchCount = sum(map(bool, matches))
        backbone = {"P", "O5'", "C4'", "C1'", "O3'"} if isNucleotide(templateName) else {"CA"}
        hasBackbone = bool(backbone.intersection(matches)) or not backbone.intersection(template)
        hasBackbone |= matchCount == heavyCount and not isNucleotide(templateName)
        # CHARMM has the same names for RNA and DNA, so a tie goes to the smaller template.
        score = matchCount, -len(template)
        if hasBackbone and 2 * matchCount >= heavyCount and score > bestScore:
            best, bestScore = (templateName, matches), score
    return best


def _matchByBonds(template: Template, matches: list[str], elements: list[str], positions: Array) -> None:
    """Give the name of a missing template atom to an unmatched atom with its element and its neighbor."""
    candidates = {name: (atom.element, atom.neighbors) for name, atom in template.items()}
    if "CA" in template:
        candidates["OXT"] = "O", ("C",)
    queue = [index for index, match in enumerate(matches) if match]
    for host in queue:
        for name, (element, neighbors) in candidates.items():
            if name in matches or matches[host] not in neighbors:
                continue
            for index in np.flatnonzero(
                np.linalg.norm(positions - positions[host], axis=1) < _MAX_BOND_LENGTH
            ):
                distances = np.linalg.norm(positions[queue] - positions[index], axis=1)
                if not matches[index] and elements[index] == element and distances.min() > _MIN_BOND_LENGTH:
                    matches[index] = name
                    queue.append(int(index))
                    break


def identifyAtoms(structure: Structure) -> None:
    """Set the elements, templateNames and standardNames. The element is "" if it cannot be determined."""
    atoms = structure.atoms
    elements = np.zeros(len(atoms), "U2")
    for residueName, rows in structure.groupResidues(atoms.names, atoms.elements):
        names = [name.upper() for name in atoms.names[rows[0]].tolist()]
        if residueName == "UNK" and "CA" in names:
            # With a C-alpha atom, UNK is an unknown amino acid. Otherwise it is a default name for ligands.
            residueName = "ALA"
        isPolymer = bool(getTemplateNames(residueName))
        if isPolymer and (beads := [name for name in names if _BEAD_NAME.fullmatch(name)]):
            raise ValueError(
                f"{structure.source}: {structure.formatResidue(rows[0, 0])} has the coarse-grained (Martini) "
                f"beads {', '.join(beads)}; the structure must have atoms, or only C-alpha atoms."
            )
        symbols = []
        for name, given in zip(names, atoms.elements[rows[0]].tolist(), strict=True):
            symbol = _parseSymbol(given)
            # Programs that derive the element column from names make HG mercury and CAY calcium.
            if not symbol or (len(symbol) == 2 and isPolymer and symbol.upper() == name[:2]):
                symbol = _guessElement(name, residueName.upper(), names, isPolymer)
            symbols.append(symbol)
        heavyCount = len(
            {x for x, symbol in zip(names, symbols, strict=True) if symbol not in ("H", "D", VIRTUAL_SITE)}
        )
        templateName, matches = _matchTemplate(residueName, names, heavyCount)
        if templateName == "MET" and "SE" in names:
            templateName = "MSE"
        template = loadTemplates().get(templateName, {})
        if template and sum(map(bool, matches)) < sum(symbol not in ("H", "D") for symbol in symbols):
            _matchByBonds(template, matches, symbols, atoms.positions[rows[0]])
        elements[rows] = [
            template[match].element if match in template else "O" if match else symbol
            for match, symbol in zip(matches, symbols, strict=True)
        ]
        structure.templateNames[rows], structure.standardNames[rows] = templateName, matches
    structure.atoms = replace(atoms, elements=elements)
