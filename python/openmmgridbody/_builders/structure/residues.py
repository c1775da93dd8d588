"""Charges and masses of the atoms that residue templates describe.

Each atom of a template that a residue lacks, hydrogen or not, gives its mass and charge to the nearest one
along the bonds that is present. So every residue has its full mass and charge, even if atoms are missing.
"""

from typing import NamedTuple

import numpy as np

from ..._util.units import Array, Indices, Mask
from .bonds import CARBONYL_GROUPS, Bonds
from .chains import Chains
from .molecule import Structure
from .protonation import ProtonSites
from .templates import (
    HYDROGEN_MASS,
    OXYGEN_MASS,
    STANDARD_FORMS,
    Template,
    TemplateAtom,
    isNucleotide,
    loadTemplates,
)

# Each residue's model pKa, and its templates with and without the proton.
_TITRATIONS = {
    "ASP": (3.9, "ASH", "ASP"),
    "GLU": (4.3, "GLH", "GLU"),
    "HIS": (6.0, "HIP", "HIE"),
    "CYS": (9.0, "CYS", "CYM"),
    "TYR": (10.0, "TYR", "TYM"),
    "LYS": (10.5, "LYS", "LYN"),
    "ARG": (12.5, "ARG", "ARN"),
}
# Without titration, only these residues change their state with pH.
_SWITCHED_RESIDUES = ("ASP", "GLU", "HIS", "LYS")
_AMINE_PKA, _CARBOXYL_PKA = 8.0, 3.2
# The atoms that share the formal charge of a side chain.
_CHARGED_ATOMS = {
    **{"ASP": ("OD1", "OD2"), "GLU": ("OE1", "OE2"), "HIS": ("ND1", "NE2"), "LYS": ("NZ",), "ARG": ("CZ",)},
    **{"CYS": ("SG",), "TYR": ("OH",), "SER": ("OG",), "THR": ("OG1",), "MET": ("SD",)},
}
PHOSPHATE_PKAS = (1.5, 6.5, 12.3)
# For a modified residue whose substituent has no coordinates: the atom that carries it, and the mass and
# charge that it adds at pH 7.
_PHOSPHATE = 77.96, -2
_SUBSTITUENTS = {
    **{"SEP": ("OG", *_PHOSPHATE), "TPO": ("OG1", *_PHOSPHATE), "PTR": ("OH", *_PHOSPHATE)},
    **{"MLZ": ("NZ", 14.03, 0), "MLY": ("NZ", 28.05, 0), "M3L": ("NZ", 42.08, 0), "ALY": ("NZ", 41.03, -1)},
    **{"TYS": ("OH", 79.06, -1), "CGU": ("CG", 43.0, -1), "CSO": ("SG", 16.0, 0), "CME": ("SG", 76.12, 0)},
}


class _Environment(NamedTuple):
    """The bonded neighbors of an atom, apart from the heavy atoms of its template and the chain."""

    hydrogenCount: int = 0
    substituentCount: int = 0
    isAcylated: int = 0
    isMetalBound: int = 0


class _Residue(NamedTuple):
    templateName: str
    atoms: dict[str, _Environment]
    isFirst: bool
    isLast: bool
    substituent: tuple[str, float, int] | None
    """The row of _SUBSTITUENTS, if the substituent has no coordinates."""

    def countHydrogens(self, *names: str) -> int:
        return sum(self.atoms[name].hydrogenCount for name in names or self.atoms if name in self.atoms)


def hasHydroxylHydrogens(structure: Structure, bonds: Bonds) -> bool:
    """Return whether hydroxyl groups have explicit hydrogens.

    Crystallographers often omit rotatable hydrogens, whose absence then does not imply an anion.
    """
    isHydroxyl = np.isin(structure.standardNames, ["OG", "OG1", "O2'"])
    return not isHydroxyl.any() or bool(bonds.hydrogenCounts[isHydroxyl].any())


def assignTemplates(structure: Structure, bonds: Bonds, chains: Chains, pH: float) -> list[ProtonSites]:
    """Set the masses and charges of the atoms that have standardNames. Return their titratable sites."""
    atoms, residues, formalCharges = structure.atoms, structure.residueIndices, structure.formalCharges
    assert formalCharges is not None
    atom, partner = np.vstack([bonds.pairs, bonds.pairs[:, ::-1]]).T
    substituentCounts = np.bincount(atom, minlength=len(atoms))
    for ends, isBonded in ((chains.heads, chains.isHeadBonded), (chains.tails, chains.isTailBonded)):
        substituentCounts[ends[isBonded & (ends >= 0)]] -= 1
    isAcylated = np.bincount(atom, bonds.isAcylCarbon[partner], len(atoms)) > 0
    environments = np.column_stack([bonds.hydrogenCounts, substituentCounts, isAcylated, bonds.isMetalBound])
    codes = np.column_stack([environments, chains.isFirst[residues], chains.isLast[residues]]).astype(np.int8)
    hasHydroxyls = hasHydroxylHydrogens(structure, bonds)
    isExtra = (structure.standardNames == "") & ~structure.isHydrogen
    hasExtraAtoms = np.bincount(residues, isExtra)[residues] > 0
    missingCount, sites = 0, []
    for residueName, rows in structure.groupResidues(structure.standardNames, codes.view("V6").ravel()):
        if not (templateName := str(structure.templateNames[rows[0, 0]])):
            continue
        rows = rows[:, structure.standardNames[rows[0]] != ""]
        names = structure.standardNames[rows[0]].tolist()
        present = {
            name: _Environment(*row) for name, row in zip(names, environments[rows[0]].tolist(), strict=True)
        }
        isFirst, isLast = map(bool, codes[rows[0, 0], -2:])
        substituent = None if hasExtraAtoms[rows[0, 0]] else _SUBSTITUENTS.get(residueName)
        residue = _Residue(templateName, present, isFirst, isLast, substituent)
        form = _findFixedForm(residue, hasHydroxyls)
        if form is None:
            pKa, acid, base = _TITRATIONS[templateName]
            form = base if pH >= pKa and templateName in _SWITCHED_RESIDUES else acid
            if _isSideChainTitratable(residue):
                changes = _computeAmounts(acid, residue, pH)[1] - _computeAmounts(base, residue, pH)[1]
                sites.append(ProtonSites(rows, changes, form == acid, pKa, templateName))
        template, amounts = _computeAmounts(form, residue, pH)
        sites += _findTerminalSites(template, residue, rows, pH)
        missingCount += len(rows) * len(template.keys() - {*names, "OXT"})
        atoms.masses[rows], atoms.charges[rows], formalCharges[rows] = amounts
    if missingCount > 0:
        structure.notes.append(
            f"{missingCount} heavy atoms are missing; their neighbors carry their mass and charge."
        )
    return sites


def _computeAmounts(form: str, residue: _Residue, pH: float) -> tuple[Template, Array]:
    """Return the complete template, and rows with the masses, charges and formal charges of the atoms."""
    template = _createTerminalForm(form, residue)
    terminalCharges = _protonateTermini(template, residue, pH)
    _applySubstituents(template, form, residue)
    if residue.substituent and "CA" in template:
        host, mass, charge = residue.substituent
        template[host] = template[host].addAmounts(mass, charge)
    hosts = _findHosts(template, list(residue.atoms))
    amounts = np.zeros((3, len(residue.atoms)))
    for name, index in hosts.items():
        amounts[:, index] += template[name].mass, template[name].charge, terminalCharges.get(name, 0)
    group = [hosts[x] for x in _CHARGED_ATOMS.get(STANDARD_FORMS.get(form, form), ("P",)) if x in hosts] or [
        0
    ]
    # Rounding removes the fractional charges of Amber's 5' and 3' templates.
    np.add.at(amounts[2], group, (np.rint(amounts[1].sum()) - amounts[2].sum()) / len(group))
    return template, amounts


def _isSideChainTitratable(residue: _Residue) -> bool:
    """Return False for a substituted thiol or phenol, and for a substituent without coordinates."""
    oxygen = residue.atoms.get("OH", _Environment())
    return not oxygen.substituentCount and (residue.substituent is None or residue.templateName == "GLU")


def _findTerminalSites(template: Template, residue: _Residue, rows: Indices, pH: float) -> list[ProtonSites]:
    """Find the termini whose protonation is not determined by hydrogens or substituents."""
    hosts, count = _findHosts(template, list(residue.atoms)), residue.countHydrogens

    def createSites(names: list[str], isProtonated: bool, pKa: float, kind: str = "") -> ProtonSites:
        shares = np.bincount([hosts[name] for name in names], minlength=rows.shape[1]) / len(names)
        return ProtonSites(rows, np.outer([HYDROGEN_MASS, 1, 1], shares), isProtonated, pKa, kind)

    def isSubstituted(*names: str) -> bool:
        return any(residue.atoms[name].substituentCount > 0 for name in names if name in residue.atoms)

    sites = []
    if _hasAmine(template, residue) and not count("N") and template["N"].hydrogenCount > 0:
        sites.append(createSites(["N"], True, _AMINE_PKA, "N+"))
    if "OXT" in hosts and not count() and not isSubstituted("C", "O", "OXT"):
        sites.append(createSites(["O", "OXT"], False, _CARBOXYL_PKA, "C-"))
    if "OP3" in hosts and "P" in hosts and not count() and not isSubstituted("OP3"):
        sites += [createSites(["P"], pH < pKa, pKa) for pKa in PHOSPHATE_PKAS[:2]]
    return sites


def _hasAmine(template: Template, residue: _Residue) -> bool:
    return residue.isFirst and "CA" in template and residue.templateName != "PCA"


def _findFixedForm(residue: _Residue, hasHydroxyls: bool) -> str | None:
    """Return the state from bonds, explicit hydrogens or the name, in that order, or None if pH decides."""
    name, count = residue.templateName, residue.countHydrogens
    standard = STANDARD_FORMS.get(name, name)

    def getAtom(atomName: str) -> _Environment:
        return residue.atoms.get(atomName, _Environment())

    if standard == "CYS" and name != "SEC" and "SG" in residue.atoms:
        if getAtom("SG").substituentCount:
            return "CYX"
        if count("SG"):
            return "CYS"
        if getAtom("SG").isMetalBound or (count() and hasHydroxyls and name != "CYX"):
            return "CYM"
    elif standard == "HIS":
        if count("ND1", "NE2"):
            return "HIE" if not count("ND1") else "HIP" if count("NE2") else "HID"
        for nitrogen, form in (("NE2", "HID"), ("ND1", "HIE")):
            if getAtom(nitrogen).isMetalBound:
                return form
        for nitrogen, form in (("NE2", "HIE"), ("ND1", "HID")):
            if getAtom(nitrogen).substituentCount:
                return form
    elif standard in ("ASP", "GLU"):
        group = CARBONYL_GROUPS[standard]
        if count(*group[1:]):
            return _TITRATIONS[standard][1]
        if any(getAtom(atomName).substituentCount for atomName in group) or (count() and name == standard):
            return standard
    elif standard == "LYS":
        valence = count("NZ") + getAtom("NZ").substituentCount
        if getAtom("NZ").isAcylated:
            return "LYN"
        if valence == 3 or (valence == 2 and count()):
            return "LYS" if valence == 3 else "LYN"
    elif standard == "TYR" and "OH" in residue.atoms and not getAtom("OH").substituentCount:
        if count() and hasHydroxyls:
            return "TYR" if count("OH") else "TYM"
    elif standard == "ARG" and count("NE", "NH1", "NH2") >= 4:
        valence = count("NE", "NH1", "NH2") + sum(getAtom(x).substituentCount for x in ("NE", "NH1", "NH2"))
        return "ARN" if valence == 4 else "ARG"
    return None if name in _TITRATIONS else name


def _createTerminalForm(form: str, residue: _Residue) -> Template:
    templates = loadTemplates()
    if isNucleotide(form):
        # A 5' phosphate is described by the template of an internal residue.
        isHydroxyl = residue.isFirst and "P" not in residue.atoms
        template = dict(templates[form + ["", "3", "5", "N"][2 * isHydroxyl + residue.isLast]])
        if "OP3" in residue.atoms:
            template["OP3"] = TemplateAtom("O", OXYGEN_MASS, -1, 0, ())
        return template
    template = dict(templates[form])
    isLast = residue.isLast or "OXT" in residue.atoms
    for prefix, isTerminal in (("N", residue.isFirst and form != "PCA"), ("C", isLast)):
        if isTerminal and "CA" in template:
            # Amber has no terminal templates for the rarer forms, nor for free amino acids, so the difference
            # between a terminal and an internal template is added.
            parent = form if prefix + form in templates else STANDARD_FORMS[form]
            for name, terminal in templates[prefix + parent].items():
                if (internal := templates[parent].get(name)) is None:
                    template[name] = terminal
                    continue
                host = name if name in template else "CD"
                template[host] = template[host].addAmounts(
                    terminal.mass - internal.mass,
                    terminal.charge - internal.charge,
                    terminal.hydrogenCount - internal.hydrogenCount,
                )
    if "OXT" in template:
        template["C"] = template["C"]._replace(neighbors=(*template["C"].neighbors, "OXT"))
    return template


def _protonateTermini(template: Template, residue: _Residue, pH: float) -> dict[str, float]:
    """Update `template` for the protons of its termini. Return the formal charges of peptide termini."""
    count, charges = residue.countHydrogens, {}
    if _hasAmine(template, residue):
        if count("N") and count("N") + residue.atoms["N"].substituentCount == template["N"].hydrogenCount - 1:
            template["N"] = template["N"].addProtons(-1)
        else:
            charges["N"] = 1.0
    if "OXT" in template:
        if count("O", "OXT"):
            template["OXT"] = template["OXT"].addProtons(1)
        elif not residue.atoms.get("OXT", _Environment()).substituentCount:
            charges["O"] = charges["OXT"] = -0.5
    if "P" in template:
        protonCount = count("OP1", "OP2", "OP3")
        if "OP3" in template and not count() and not residue.atoms["OP3"].substituentCount:
            protonCount = sum(pH < pKa for pKa in PHOSPHATE_PKAS[:2])
        host = "OP3" if "OP3" in template else "OP2"
        template[host] = template[host].addProtons(protonCount)
    return charges


def _applySubstituents(template: Template, form: str, residue: _Residue) -> None:
    """Update `template` for substituents, which replace a hydrogen or leaving group, or bind a lone pair."""
    carbon, *leavingAtoms = CARBONYL_GROUPS.get(form, ("",))
    for name, environment in residue.atoms.items():
        atom, count = template[name], environment.substituentCount
        if count <= 0 or (form, name) == ("CYX", "SG"):
            continue
        if name == carbon and (absent := [x for x in leavingAtoms if x not in residue.atoms]):
            leaving = template.pop(absent[-1])
            template[name] = atom.addAmounts(charge=leaving.charge + (form in ("ASP", "GLU")))
            continue
        replacedCount = min(count, atom.hydrogenCount)
        charge = count - replacedCount if atom.element in ("N", "O", "S", "Se") and name != "O3'" else 0
        template[name] = atom.addAmounts(-replacedCount * HYDROGEN_MASS, charge, -replacedCount)


def _findHosts(template: Template, names: list[str]) -> dict[str, int]:
    """Map each atom of `template` to the index of the nearest one in `names` along the bonds."""
    hosts = {name: index for index, name in enumerate(names)}
    queue = list(hosts)
    for name in queue:
        for neighbor in template[name].neighbors:
            if neighbor in template and neighbor not in hosts:
                hosts[neighbor] = hosts[name]
                queue.append(neighbor)
    return hosts


def findTraceAtoms(structure: Structure) -> Mask:
    """Find the C-alpha atoms that are the only atom of their residue."""
    residues = structure.residueIndices
    return (structure.standardNames == "CA") & (np.bincount(residues)[residues] == 1)
