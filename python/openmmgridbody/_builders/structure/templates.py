"""Residue templates, reduced to heavy atoms, and the names that programs use for their residues and atoms.

The templates are those of Amber's ff14SB, OL15 and OL3, and most aliases are from pdbNames.xml. OpenMM
ships both.
"""

import functools
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import gemmi
from openmm import app

HYDROGEN_MASS = 1.008
OXYGEN_MASS = 16.0

_DATA_DIRECTORY = Path(app.__file__).parent / "data"
_TEMPLATE_FILES = ("protein.ff14SB.xml", "DNA.OL15.xml", "RNA.OL3.xml")
STANDARD_FORMS = {
    **{"ASH": "ASP", "GLH": "GLU", "LYN": "LYS", "CYM": "CYS", "CYX": "CYS", "TYM": "TYR", "ARN": "ARG"},
    **{"HID": "HIS", "HIE": "HIS", "HIP": "HIS", "MSE": "MET", "SEC": "CYS", "PCA": "GLN", "HYP": "PRO"},
}
"""The standard residue of each protonation state and variant."""
# Force-field names, D-amino acids, and modified residues that only add substituents to a template.
_RESIDUE_ALIASES = {
    "ALA": "DAL DALA AIB MAA",
    "ARG": "DAR DARG AGM 2MR DA2",
    "ARN": "ARGN",
    "ASH": "ASPH ASPP",
    "ASN": "DSG DASN ASN1 MEN NLN",
    "ASP": "DAS DASP AS4",
    "CYM": "CYSD",
    "CYS": "DCY DCYS CYSH CSO CME SMC CSS",
    "CYX": "CYS2",
    "GLH": "GLUH GLUP",
    "GLN": "DGN DGLN MEQ",
    "GLU": "DGL DGLU GL4 CGU",
    "GLY": "SAR",
    "HID": "HSD HISD HISA HIS1 DHSD",
    "HIE": "HSE HISE HISB DHSE",
    "HIP": "HSP HISH HISP DHSP",
    "HIS": "DHI DHIS",
    "ILE": "DIL DILE",
    "LEU": "DLE DLEU MLE",
    "LYN": "LSN LYSN",
    "LYS": "DLY DLYS LYSH LYP MLZ MLY M3L ALY KCX LYZ",
    "MET": "MED DMET FME",
    "NHE": "NH2 CT2",
    "NME": "NAC CT3",
    "PCA": "PGLU",
    "PHE": "DPN DPHE",
    "PRO": "DPR DPRO",
    "SER": "DSN DSER SEP S1P SP1 SP2 SAC OLS",
    "THR": "DTH DTHR TPO T1P THP1 THP2 OLT",
    "TRP": "DTR DTRP",
    "TYR": "DTY DTYR PTR Y1P TP1 TP2 TYS",
    "VAL": "DVA DVAL MVA",
    "A": "RA RA5 RA3 RAN A2M 6MZ MA6",
    "C": "RC RC5 RC3 RCN 5MC OMC 4OC",
    "G": "RG RG5 RG3 RGN 1MG 2MG M2G OMG",
    "U": "RU RU5 RU3 RUN 5MU OMU UR3",
    "DA": "ADE 6MA",
    "DC": "CYT 5CM 5HC",
    "DG": "GUA",
    "DT": "T",
}
_ATOM_ALIASES = {"O5T": "OP3", "C5A": "C7", "SE": "SD", "SEG": "SG", "OD": "OD1", "OD2": "OD1", "CD2": "CD"}


class TemplateAtom(NamedTuple):
    """A heavy atom. The mass and the charge include those of its hydrogens."""

    element: str
    mass: float
    charge: float
    hydrogenCount: int
    neighbors: tuple[str, ...]

    def addAmounts(self, mass: float = 0, charge: float = 0, hydrogenCount: int = 0) -> "TemplateAtom":
        return self._replace(
            mass=self.mass + mass,
            charge=self.charge + charge,
            hydrogenCount=self.hydrogenCount + hydrogenCount,
        )

    def addProtons(self, count: int) -> "TemplateAtom":
        return self.addAmounts(count * HYDROGEN_MASS, count, count)


Template = dict[str, TemplateAtom]


@functools.cache
def loadTemplates() -> dict[str, Template]:
    templates = {}
    for fileName in _TEMPLATE_FILES:
        root = ElementTree.parse(_DATA_DIRECTORY / "amber14" / fileName).getroot()
        types = {node.attrib["name"]: node.attrib for node in root.iter("Type")}
        for residue in root.iter("Residue"):
            templates[residue.attrib["name"]] = _parseTemplate(residue, types)
    selenium = gemmi.Element("Se").weight

    def replaceAtom(parent: str, name: str, atom: TemplateAtom) -> Template:
        return templates[parent] | {name: atom}

    def removeAtom(parent: str, name: str, hydrogenCount: int) -> Template:
        template = dict(templates[parent])
        removed = template.pop(name)
        host = template[removed.neighbors[0]].addAmounts(
            hydrogenCount * HYDROGEN_MASS, removed.charge, hydrogenCount
        )
        neighbors = tuple(other for other in host.neighbors if other != name)
        return template | {removed.neighbors[0]: host._replace(neighbors=neighbors)}

    return templates | {
        "HIS": templates["HIE"],
        "TYM": replaceAtom("TYR", "OH", templates["TYR"]["OH"].addProtons(-1)),
        "ARN": replaceAtom("ARG", "NH1", templates["ARG"]["NH1"].addProtons(-1)),
        "MSE": replaceAtom("MET", "SD", templates["MET"]["SD"]._replace(element="Se", mass=selenium)),
        "SEC": replaceAtom("CYM", "SG", templates["CYM"]["SG"]._replace(element="Se", mass=selenium)),
        "PCA": removeAtom("GLN", "NE2", 0),
        "FOR": removeAtom("ACE", "CH3", 1),
    }


def _parseTemplate(residue: ElementTree.Element, types: dict[str, dict[str, str]]) -> Template:
    neighbors = defaultdict(list)
    for bond in residue.iter("Bond"):
        neighbors[bond.attrib["atomName1"]].append(bond.attrib["atomName2"])
        neighbors[bond.attrib["atomName2"]].append(bond.attrib["atomName1"])
    atoms = {node.attrib["name"]: types[node.attrib["type"]] | node.attrib for node in residue.iter("Atom")}
    template = {}
    for name, atom in atoms.items():
        if atom["element"] != "H":
            hydrogens = [other for other in neighbors[name] if atoms[other]["element"] == "H"]
            mass, charge = (
                sum(float(atoms[x][key]) for x in (name, *hydrogens)) for key in ("mass", "charge")
            )
            heavy = tuple(other for other in neighbors[name] if other not in hydrogens)
            template[name] = TemplateAtom(atom["element"], mass, charge, len(hydrogens), heavy)
    return template


def isNucleotide(templateName: str) -> bool:
    return "C4'" in loadTemplates()[templateName]


@functools.cache
def _loadAliases() -> tuple[dict[str, list[str]], dict[str, list[list[str]]]]:
    """Return the candidate templates of each residue name, and the groups of equivalent atom names."""
    templates = loadTemplates()
    residues: dict[str, list[str]] = defaultdict(list)
    atomGroups = {}
    for name, template in templates.items():
        # Amber names its terminal templates NALA and CALA, or DA5, DA3 and DAN.
        if len(name) == 4:
            residues[name].append(name[1:])
        elif "C4'" in template and name[-1] in "53N":
            residues[name].append(name[:-1])
        elif name != "OHE":
            residues[name].append(name)
    for node in ElementTree.parse(_DATA_DIRECTORY / "pdbNames.xml").getroot():
        name = {"NH2": "NHE"}.get(node.attrib["name"], node.attrib["name"])
        atomGroups[name] = [list(atom.attrib.values()) for atom in node]
        for key, alias in node.attrib.items():
            if key.startswith("alt") and name in templates and alias not in templates:
                residues[alias].append(name)
    for name, aliases in _RESIDUE_ALIASES.items():
        for alias in aliases.split():
            # These come before the aliases of pdbNames.xml, which do not distinguish protonation states.
            residues[alias].insert(len(residues[alias]) if isNucleotide(name) else 0, name)
    return dict(residues), atomGroups


def getTemplateNames(residueName: str) -> list[str]:
    """Return the templates that a residue name can refer to."""
    return _loadAliases()[0].get(residueName.upper(), [])


@functools.cache
def _getAtomAliases(templateName: str) -> dict[str, str]:
    """Map each accepted atom name to the name in the template or in its terminal forms."""
    atomGroups = _loadAliases()[1]
    template = loadTemplates()[templateName]
    family, terminalAtom = ("Nucleic", "OP3") if isNucleotide(templateName) else ("Protein", "OXT")
    names = {*template, terminalAtom} if "CA" in template or family == "Nucleic" else set(template)
    aliases = {alias: name for alias, name in _ATOM_ALIASES.items() if name in names}
    if templateName != "HYP":
        aliases = {alias: name for alias, name in aliases.items() if alias not in ("OD2", "CD2")}
    if templateName == "SEC":
        aliases["SE"] = "SG"
    for key in (family, STANDARD_FORMS.get(templateName), templateName):
        for group in atomGroups.get(key or "", []):
            for name in names.intersection(group):
                aliases |= dict.fromkeys(group, name)
    return aliases | {name: name for name in names}


def matchAtomNames(templateName: str, atomNames: list[str]) -> list[str]:
    """Return the template's name for each atom, or "". Each name is used once, and exact matches go first."""
    aliases = _getAtomAliases(templateName)
    # In a phosphorylated residue these are phosphate oxygens, not aliases of OXT.
    excluded = ("OT", "O1", "O2") if "CA" in aliases and any(name[:1] == "P" for name in atomNames) else ()
    matches = [""] * len(atomNames)
    for index, name in sorted(enumerate(atomNames), key=lambda item: aliases.get(item[1]) != item[1]):
        if name in aliases and name not in excluded and aliases[name] not in matches:
            matches[index] = aliases[name]
    return matches
