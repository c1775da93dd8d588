"""Mean charges, against PROPKA's own driver and the Henderson-Hasselbalch equation."""

import io
import logging
from concurrent.futures import ThreadPoolExecutor

import gemmi
import numpy as np
import propka.run
import pytest

from molecules import (
    Atom,
    addAtoms,
    createLigand,
    formatPdb,
    getResidueCharge,
    loadVillin,
    readContent,
    translate,
)
from openmmgridbody._builders.molecules import readMoleculeFile
from openmmgridbody._builders.structure.molecule import SOLVENT

PROTEIN = loadVillin()
# Villin's histidine is named HIE, which fixes its state.
TITRATABLE = [atom._replace(residue=atom.residue.replace("HIE", "HIS")) for atom in PROTEIN]


def computeOccupancy(pKa, pH):
    return 1 / (1 + 10 ** (pH - pKa))


def titrate(directory, content, pH=7, **options):
    return readContent(directory, content, pH, titrates=True, **options)


@pytest.mark.parametrize("pH", [3.5, 7, 11])
def test_charges_match_propka(tmp_path, pH):
    reference = propka.run.single("villin.pdb", stream=io.StringIO(formatPdb(TITRATABLE)), write_pka=False)
    means, states = np.zeros((2, 36))
    for group in reference.conformations["AVR"].groups:
        means[group.atom.res_num] += computeOccupancy(group.pka_value, pH) - (group.charge < 0)
        states[group.atom.res_num] += int(pH < group.pka_value) - (group.charge < 0)
    molecule = titrate(tmp_path, TITRATABLE, pH)
    numbers = molecule.atoms.residueIds.astype(int)
    assert np.bincount(numbers, molecule.meanCharges) == pytest.approx(means, abs=1e-6)
    assert np.bincount(numbers, molecule.atoms.charges) == pytest.approx(states, abs=1e-6)
    untitrated = readContent(tmp_path, TITRATABLE)
    protonCount = states.sum() - untitrated.atoms.charges.sum()
    assert molecule.atoms.masses.sum() == pytest.approx(untitrated.atoms.masses.sum() + 1.008 * protonCount)
    assert untitrated.meanCharges is None


@pytest.mark.parametrize("pKa", [3.9, 6.0, 10.5])
def test_charges_are_continuous_at_model_pkas(tmp_path, pKa):
    below, above = (titrate(tmp_path, TITRATABLE, pKa + step).meanCharges for step in (-1e-6, 1e-6))
    assert above == pytest.approx(below, abs=1e-5)


@pytest.mark.parametrize(("pH", "minimum", "maximum"), [(4.5, 10, 12), (7, 7.5, 8.5), (11, -1, 1)])
def test_lysozyme_curve(data, pH, minimum, maximum):
    path = data / "measurements" / "structures" / "1AKI.pdb.gz"
    assert (
        minimum < readMoleculeFile(path, pH, None, SOLVENT, None, titrates=True).meanCharges.sum() < maximum
    )


@pytest.mark.parametrize("pH", [3, 11])
def test_explicit_hydrogens_fix_all_states(tmp_path, pH):
    molecule = titrate(tmp_path, loadVillin(hasHydrogens=True), pH)
    assert molecule.meanCharges == pytest.approx(molecule.atoms.charges)
    assert molecule.meanCharges.sum() == pytest.approx(2)


def test_names_and_residue_charges_fix_states(tmp_path):
    atoms = [atom._replace(residue="ASH") if atom.number == 3 else atom for atom in PROTEIN]
    molecule = titrate(tmp_path, atoms, 4.2, residueCharges={"A:4": -1, "LYS": 0.5})
    charges = [getResidueCharge(molecule, number) for number in (3, 27, 4, 7)]
    assert charges == pytest.approx([0, 0, -1, 0.5], abs=1e-6)


@pytest.mark.parametrize(("partner", "charges"), [(None, [0, -1]), ("disulfide", [0, 0]), ("zinc", [-1, -1])])
def test_cysteine(tmp_path, partner, charges):
    atoms = [
        atom._replace(residue="CYS") for atom in PROTEIN if atom.number == 8 and atom.name in "N CA C O CB"
    ]
    atoms = addAtoms(atoms, 8, "SG CB CA N 1.81 114 180")
    center = atoms[-1].position + 0.56 * (
        atoms[-1].position - next(x.position for x in atoms if x.name == "CB")
    )
    if partner == "disulfide":
        atoms += [atom._replace(position=2 * center - atom.position, chain="B") for atom in atoms]
    elif partner == "zinc":
        atoms.append(Atom("ZN", "ZN", 9, 2 * center - atoms[-1].position, "ZN"))
    for pH, charge in zip((5, 13), charges, strict=True):
        molecule = titrate(tmp_path, atoms, pH)
        assert molecule.formalCharges[molecule.atoms.names == "SG"] == pytest.approx(charge, abs=1e-3)


@pytest.mark.parametrize("pH", [3.5, 9.5])
def test_alpha_carbon_model_has_model_pkas(tmp_path, pH):
    atoms = [atom for atom in TITRATABLE if atom.name == "CA"]
    acids, bases = {"ASP": 3.9, "GLU": 4.3, "TYR": 10}, {"HIS": 6, "LYS": 10.5, "ARG": 12.5}
    expected = computeOccupancy(8, pH) + computeOccupancy(3.2, pH) - 1
    for atom in atoms:
        if pKa := (acids | bases).get(atom.residue):
            expected += computeOccupancy(pKa, pH) - (atom.residue in acids)
    assert titrate(tmp_path, atoms, pH).meanCharges.sum() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("pH", [4, 6.4, 10.2])
@pytest.mark.parametrize(
    ("specification", "pKas", "baseCharge"),
    [
        ("N1 C3 C2 C1 1.48 111 180", [10], 0),
        ("O1 C3 C2 C1 1.25 118 0; O2 C3 C2 C1 1.25 118 180", [4], -1),
        (
            "O4 C3 C2 C1 1.43 109 180; P O4 C3 C2 1.6 120 180; O1 P O4 C3 1.5 109 60; O2 P O4 C3 1.5 109 180;"
            "O3 P O4 C3 1.5 109 300",
            [1.5, 6.5],
            -2,
        ),
    ],
    ids=["amine", "carboxylate", "phosphate"],
)
def test_ligand_means(tmp_path, specification, pKas, baseCharge, pH):
    expected = baseCharge + sum(computeOccupancy(pKa, pH) for pKa in pKas)
    assert titrate(tmp_path, createLigand(specification), pH).meanCharges.sum() == pytest.approx(expected)


def test_cation_lowers_carboxylate_pka(tmp_path):
    atoms = addAtoms(PROTEIN, 4, "CA OE1 CD CG 2.4 140 180", residue="CA")
    calcium = next(atom for atom in atoms if atom.residue == "CA")._replace(number=40, element="CA")
    free, bound = (getResidueCharge(titrate(tmp_path, x, 4.2), 4) for x in (PROTEIN, [*PROTEIN, calcium]))
    assert bound < free - 0.1


def test_truncated_side_chain_is_built(tmp_path):
    atoms = [atom for atom in PROTEIN if atom.number != 30 or atom.name in ("N", "CA", "C", "O", "CB")]
    molecule = titrate(tmp_path, atoms)
    assert molecule.notes == ["Built the missing side chain atoms of 1 LYS."]
    isResidue = molecule.atoms.residueIds == "30"
    alpha, amine = molecule.atoms.positions[isResidue & np.isin(molecule.atoms.names, ["CA", "NZ"])]
    assert 0.45 < np.linalg.norm(amine - alpha) < 0.66
    assert molecule.formalCharges[isResidue & (molecule.atoms.names == "NZ")] == pytest.approx(1, abs=0.01)
    assert len(readContent(tmp_path, atoms).atoms) == len(atoms)


@pytest.mark.parametrize("seed", [0, 1, 3])
def test_damaged_structure(tmp_path, seed):
    generator = np.random.default_rng(seed)
    atoms = [
        atom._replace(position=atom.position + generator.normal(0, 0.1 * seed, 3))
        for atom in TITRATABLE
        if atom.number != 12 and (atom.name == "CA" or generator.random() > 0.2)
    ]
    # Every group is protonated at pH 0, and nearly all are in their usual state at pH 8.
    assert titrate(tmp_path, atoms, 0).meanCharges.sum() == pytest.approx(8, abs=0.2)
    assert titrate(tmp_path, atoms, 8).meanCharges.sum() == pytest.approx(1.5, abs=0.7)


def test_labels_do_not_matter(tmp_path):
    expected = titrate(tmp_path, PROTEIN, 4.2).meanCharges
    structure = gemmi.read_pdb_string(formatPdb(PROTEIN))
    structure[0][0].name = "LONG"
    for residue in structure[0][0]:
        residue.seqid.num += 123456
        residue.name = {"HIE": "HSE", "LYS": "LYSH"}.get(residue.name, residue.name)
    text = structure.make_mmcif_document().as_string()
    assert titrate(tmp_path, text, 4.2, suffix="cif").meanCharges == pytest.approx(expected)
    # These copies are beyond PROPKA's cutoffs, and have the same chain ID and residue numbers.
    text = formatPdb(PROTEIN) + "TER\n" + formatPdb(translate(PROTEIN, [60, 0, 0]))
    assert titrate(tmp_path, text, 4.2).meanCharges == pytest.approx(np.tile(expected, 2), abs=1e-6)


def test_threads_have_no_side_effects(tmp_path, caplog, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.DEBUG)
    expected = titrate(tmp_path, PROTEIN, 4.2).meanCharges
    path = tmp_path / "structure.pdb"
    with ThreadPoolExecutor(3) as executor:
        futures = [
            executor.submit(readMoleculeFile, path, 4.2, None, SOLVENT, None, titrates=True) for _ in range(3)
        ]
    assert all(np.array_equal(future.result().meanCharges, expected) for future in futures)
    assert (caplog.records, tuple(capfd.readouterr()), list(tmp_path.iterdir())) == ([], ("", ""), [path])
    logging.getLogger("propka.group").warning("from another caller")
    assert caplog.messages == ["from another caller"]
