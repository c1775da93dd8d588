"""Charged groups, against the named atoms of villin and against bead models."""

from dataclasses import replace

import numpy as np
import pytest
from openmm import app
from scipy.spatial.distance import cdist

from conftest import VILLIN
from molecules import Atom, createLigand, loadVillin, readContent
from openmmgridbody._builders.molecules import readMoleculeFromTopology
from openmmgridbody._builders.structure.charged_groups import findChargedGroups
from openmmgridbody._builders.structure.molecule import Molecule

PROTEIN = loadVillin()
GROUP_CHARGES = {
    ("LYS", "NZ"): 1,
    ("ARG", "CZ"): 1,
    ("ASP", "CG"): -1,
    ("GLU", "CD"): -1,
    (1, "N"): 1,
    (35, "C"): -1,
}


def assertVillinGroups(molecule):
    expected = [
        (atom.position / 10, charge)
        for atom in PROTEIN
        if (
            charge := GROUP_CHARGES.get((atom.residue, atom.name))
            or GROUP_CHARGES.get((atom.number, atom.name))
        )
    ]
    centers, charges = findChargedGroups(molecule)
    distances = cdist([position for position, _ in expected], centers)
    assert len(charges) == len(expected)
    # The midpoint of a carboxylate's oxygens is 0.06 nm from its carbon.
    assert distances.min(axis=1).max() < 0.075
    assert charges[distances.argmin(axis=1)] == pytest.approx([charge for _, charge in expected], abs=1e-3)


@pytest.fixture(scope="module")
def topologyMolecule():
    pdb = app.PDBFile(str(VILLIN))
    modeller = app.Modeller(pdb.topology, pdb.positions)
    modeller.delete(list(modeller.topology.residues())[35:])
    system = app.ForceField("amber14/protein.ff14SB.xml").createSystem(modeller.topology)
    return readMoleculeFromTopology(modeller.topology, system, modeller.positions, None)


def test_groups_of_structure(tmp_path):
    assertVillinGroups(readContent(tmp_path, PROTEIN))


def test_groups_of_topology(topologyMolecule):
    assertVillinGroups(topologyMolecule)


def test_groups_without_names_or_residues(topologyMolecule):
    atoms = topologyMolecule.atoms
    labels = dict.fromkeys(["names", "residueNames", "residueIds"], np.full(len(atoms), "X"))
    masses, elements = np.full(len(atoms), 12.0), np.full(len(atoms), "")
    assertVillinGroups(Molecule(replace(atoms, masses=masses, elements=elements, **labels)))


@pytest.mark.parametrize("pH", [4.2, 7, 14])
def test_groups_have_mean_charges(tmp_path, pH):
    molecule = readContent(tmp_path, PROTEIN, pH, titrates=True, residueCharges={"A:11": -0.5})
    centers, charges = findChargedGroups(molecule)
    assert charges.sum() == pytest.approx(molecule.meanCharges.sum(), abs=1e-12)
    assert np.abs(charges).min() >= 0.02
    residues = molecule.residueIndices[cdist(centers, molecule.atoms.positions).argmin(axis=1)]
    expected = np.bincount(molecule.residueIndices, molecule.meanCharges)
    assert np.bincount(residues, charges, len(expected)) == pytest.approx(expected, abs=0.04)


def test_groups_of_ligand_and_ion(tmp_path):
    atoms = createLigand("O1 C3 C2 C1 1.25 118 0; O2 C3 C2 C1 1.25 118 180; N1 C1 C2 C3 1.48 111 180")
    atoms.append(Atom("ZN", "ZN", 2, atoms[2].position + np.array([0, 0, 3]), "ZN"))
    centers, charges = findChargedGroups(readContent(tmp_path, atoms))
    expected = np.array([(atoms[3].position + atoms[4].position) / 2, atoms[5].position, atoms[6].position])
    assert centers == pytest.approx(expected / 10, abs=1e-4)
    assert charges == pytest.approx([-1, 1, 2])


@pytest.mark.parametrize(("spacing", "radius"), [(10, 20), (1, 10), (4, 1.5)])
@pytest.mark.parametrize("charges", [[3], [1, -1], [2, 2], [0.01, 0, -0.5, 0.01], [0, 0]])
def test_each_charged_bead_is_a_group(tmp_path, charges, spacing, radius):
    text = "".join(
        f"ATOM 1 X{i} SPH 1 {spacing * i} 1 2 {charge} {radius}\n" for i, charge in enumerate(charges)
    )
    centers, groupCharges = findChargedGroups(readContent(tmp_path, text, suffix="pqr"))
    order = np.argsort(centers[:, 0])
    expected = np.array([[spacing * index / 10, 0.1, 0.2] for index in np.flatnonzero(charges)])
    assert centers[order] == pytest.approx(expected.reshape(-1, 3))
    assert groupCharges[order] == pytest.approx([charge for charge in charges if charge])
