"""Builds structure files from OpenMM's villin headpiece and from internal coordinates."""

import functools
import re
from typing import NamedTuple

import gemmi
import numpy as np

from conftest import VILLIN
from openmmgridbody._builders.molecules import readMoleculeFile
from openmmgridbody._builders.structure.molecule import SOLVENT


class Atom(NamedTuple):
    name: str
    residue: str
    number: int | str
    position: np.ndarray
    element: str
    chain: str = "A"
    segment: str = ""
    alternate: str = ""


def computeMass(formula):
    return sum(gemmi.Element(x).weight * int(n or 1) for x, n in re.findall(r"([A-Z][a-z]?)(-?\d*)", formula))


@functools.cache
def loadVillin(hasHydrogens=False):
    atoms = []
    for line in [line for line in VILLIN.read_text().splitlines() if line.startswith("ATOM")][:582]:
        name = line[12:16].strip().replace("OC1", "O").replace("OC2", "OXT")
        position = np.array([float(line[start : start + 8]) for start in (30, 38, 46)])
        atoms.append(Atom(name, line[17:20], int(line[22:26]), position, name.lstrip("123")[0]))
    return [atom for atom in atoms if hasHydrogens or atom.element != "H"]


def translate(atoms, offset, **changes):
    return [atom._replace(position=atom.position + offset, **changes) for atom in atoms]


def formatPdb(atoms, hasElements=True, isLeftJustified=False):
    lines = []
    for atom in atoms:
        name = atom.name if isLeftJustified or len(atom.name) == 4 else f" {atom.name}"
        lines.append(
            f"ATOM      1 {name:4}{atom.alternate:1}{atom.residue:>3}".ljust(21)
            + f"{atom.chain:1}{atom.number:>4}    "
            + "".join(f"{value:8.3f}" for value in atom.position)
            + f"  1.00  0.00      {atom.segment:4}{atom.element.upper() * hasElements:>2}\n"
        )
    return "".join(lines)


def readContent(directory, content, pH=7, suffix="pdb", assembly=None, residueCharges=None, **options):
    """Read a file's text, or a list of atoms."""
    path = directory / f"structure.{suffix}"
    path.write_text(content if isinstance(content, str) else formatPdb(content))
    return readMoleculeFile(path, pH, assembly, SOLVENT, residueCharges, **options)


def getResidueCharge(molecule, residueId):
    charges = molecule.atoms.charges if molecule.meanCharges is None else molecule.meanCharges
    return charges[molecule.atoms.residueIds == str(residueId)].sum()


def getTotals(structure):
    return np.array([structure.atoms.masses.sum(), structure.atoms.charges.sum()])


def addAtoms(atoms, number, specification, **changes):
    """Extend residue `number` by rows of "name bonded angle-atom torsion-atom length angle torsion"."""
    members = [index for index, atom in enumerate(atoms) if atom.number == number]
    positions = {atoms[index].name: atoms[index].position for index in members}
    added = []
    for row in specification.split(";"):
        name, *references, length, angle, torsion = row.split()
        bonded, second, third = (positions[reference] for reference in references)
        axis = (bonded - second) / np.linalg.norm(bonded - second)
        normal = np.cross(second - third, axis)
        normal /= np.linalg.norm(normal)
        angle, torsion = np.radians([float(angle), float(torsion)])
        radial = np.cos(torsion) * np.cross(normal, axis) + np.sin(torsion) * normal
        positions[name] = bonded + float(length) * (np.sin(angle) * radial - np.cos(angle) * axis)
        template = atoms[members[0]]
        added.append(template._replace(name=name, position=positions[name], element=name[0], **changes))
    return [*atoms[: members[-1] + 1], *added, *atoms[members[-1] + 1 :]]


def createLigand(specification, residue="LIG"):
    """Extend the propyl group C1-C2-C3."""
    points = {"C1": (1, 1, 1), "C2": (2.53, 1, 1), "C3": (3.08, 2.43, 1)}
    atoms = [Atom(name, residue, 1, np.array(point, float), "C") for name, point in points.items()]
    return addAtoms(atoms, 1, specification)
