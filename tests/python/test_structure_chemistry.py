"""Chain ends, modified residues, explicit hydrogens and ligands, against chemical formulas."""

from pathlib import Path

import numpy as np
import pytest
from openmm import app

import openmmgridbody as gb
from molecules import (
    Atom,
    addAtoms,
    computeMass,
    createLigand,
    formatPdb,
    getTotals,
    loadVillin,
    readContent,
    translate,
)
from openmmgridbody._builders.structure.chemistry import overrideCharges
from openmmgridbody._cli import main

PROTEIN = loadVillin()
PHOSPHATE = "P {0} {1} {2} 1.6 120 180;" + ";".join(
    f"O{i}P P {{0}} {{1}} 1.5 109 {120 * i - 60}" for i in (1, 2, 3)
)
ACETYL = "{1} {0} {3} {4} 1.33 122 180; {2} {1} {0} {3} 1.23 122 0; CH3 {1} {0} {3} 1.5 116 180"


def assertTotals(structure, formula, charge, reference=(0, 0)):
    # Amber's atomic masses have four digits.
    assert getTotals(structure)[0] - reference[0] == pytest.approx(computeMass(formula), abs=0.1)
    assert getTotals(structure)[1] - reference[1] == pytest.approx(charge, abs=1e-6)


def selectResidues(atoms, first, last):
    return [atom for atom in atoms if first <= atom.number <= last]


@pytest.mark.parametrize("separator", ["", "TER\n"])
def test_gap(tmp_path, separator):
    reference = getTotals(readContent(tmp_path, PROTEIN))
    text = formatPdb(selectResidues(PROTEIN, 1, 10)) + separator + formatPdb(selectResidues(PROTEIN, 12, 35))
    structure = readContent(tmp_path, text)
    assertTotals(structure, "C-2H-3N-1O-1", 0, reference)
    assert structure.notes == ["A chain has a gap, with uncharged ends, between PHE A:10 and MET A:12."]


def test_free_amino_acid(tmp_path):
    reference = getTotals(readContent(tmp_path, selectResidues(PROTEIN, 1, 30)))
    structure = readContent(tmp_path, selectResidues(PROTEIN, 1, 30) + selectResidues(PROTEIN, 35, 35))
    assertTotals(structure, "C9H11NO2", 0, reference)


def test_cyclic_peptide(tmp_path):
    atoms = []
    for index in range(18):
        direction = np.array([np.cos(index * np.pi / 9), np.sin(index * np.pi / 9), 0])
        name = ("N", "CA", "C")[index % 3]
        atoms.append(Atom(name, "GLY", index // 3, 4.1 * direction, name[0]))
    assertTotals(readContent(tmp_path, atoms), "C12H18N6O6", 0)


@pytest.mark.parametrize(
    ("number", "residue", "specification", "formula", "charge"),
    [
        (2, "SEP", PHOSPHATE.format("OG", "CB", "CA"), "PO3H-1", -2),
        (2, "SER", PHOSPHATE.format("OG", "CB", "CA"), "PO3H-1", -2),
        (13, "TPO", PHOSPHATE.format("OG1", "CB", "CA"), "PO3H-1", -2),
        (7, "MLZ", "CM NZ CE CD 1.48 110 180", "CH2", 0),
        (7, "M3L", "C1 NZ CE CD 1.5 110 180; C2 NZ CE CD 1.5 110 60; C3 NZ CE CD 1.5 110 -60", "C3H6", 0),
        (7, "ALY", ACETYL.format("NZ", "CH", "OH", "CE", "CD"), "C2HO", -1),
        (21, "HYP", "OD1 CG CB CA 1.42 110 100", "O", 0),
        (1, "LEU", ACETYL.format("N", "CY", "OY", "CA", "C"), "C2HO", -1),
        (1, "FME", "CN N CA C 1.33 122 180; O1 CN N CA 1.23 122 0", "COH-1", -1),
    ],
)
def test_modified_residue(tmp_path, number, residue, specification, formula, charge):
    atoms = (
        selectResidues(PROTEIN, 12, 14)
        if residue == "FME"
        else selectResidues(PROTEIN, number - 1, number + 1)
    )
    number = 12 if residue == "FME" else number
    reference = getTotals(readContent(tmp_path, atoms))
    atoms = [atom._replace(residue=residue) if atom.number == number else atom for atom in atoms]
    assertTotals(readContent(tmp_path, addAtoms(atoms, number, specification)), formula, charge, reference)


@pytest.mark.parametrize(
    ("number", "residue", "formula", "charge"),
    [(2, "SEP", "PO3H-1", -2), (7, "ALY", "C2HO", -1), (7, "MLY", "C2H4", 0)],
)
def test_substituent_without_coordinates(tmp_path, number, residue, formula, charge):
    atoms = [atom._replace(residue=residue) if atom.number == number else atom for atom in PROTEIN]
    assertTotals(readContent(tmp_path, atoms), formula, charge, getTotals(readContent(tmp_path, PROTEIN)))


def test_pyroglutamate(tmp_path):
    peptide = selectResidues(PROTEIN, 25, 27)
    atoms = [
        x._replace(residue="PCA") if x.number == 25 else x for x in peptide if x[:3] != ("NE2", "GLN", 25)
    ]
    assertTotals(readContent(tmp_path, atoms), "N-1H-4", -1, getTotals(readContent(tmp_path, peptide)))


def test_selenomethionine(tmp_path):
    atoms = [atom._replace(residue="MSE") if atom.residue == "MET" else atom for atom in PROTEIN]
    atoms = [atom._replace(name="SE", element="") if atom.name == "SD" else atom for atom in atoms]
    assertTotals(readContent(tmp_path, atoms), "SeS-1", 0, getTotals(readContent(tmp_path, PROTEIN)))


@pytest.mark.parametrize(
    ("first", "last", "formula"),
    [
        (("ACE", {"CA": "CH3", "C": "C", "O": "O"}), ("NME", {"N": "N", "CA": "C"}), "C3H7NO"),
        (("FOR", {"C": "C", "O": "O"}), ("NH2", {"N": "N"}), "CH3NO"),
        (("ALA", {"CA": "CAY", "C": "CY", "O": "OY"}), ("ALA", {"N": "NT", "CA": "CAT"}), "C3H7NO"),
    ],
)
def test_caps(tmp_path, first, last, formula):
    def createCap(number, residue, names):
        return [
            atom._replace(name=names[atom.name], residue=residue, number=8 if residue == "ALA" else number)
            for atom in selectResidues(PROTEIN, number, number)
            if atom.name in names
        ]

    atoms = createCap(7, *first) + selectResidues(PROTEIN, 8, 8) + createCap(9, *last)
    assertTotals(readContent(tmp_path, atoms), f"C3H5NO{formula}", 0)


@pytest.mark.parametrize(
    ("amide", "formula"),
    [("NT C CA N 1 109 0", "C2H5NO"), ("NT C CA N 1 109 0; CAT NT C CA 1 109 180", "C3H7NO")],
)
@pytest.mark.parametrize(
    ("residue", "residueFormula", "charge"), [("SER", "C3H5NO2", 0), ("SEP", "C3H4NO5P", -2)]
)
def test_caps_with_guessed_coordinates(tmp_path, amide, formula, residue, residueFormula, charge):
    """psfgen guesses bond lengths of 1 angstrom and angles of 109 degrees."""
    acetyl = "CY N CA C 1 109 180; OY CY N CA 1 109 0; CAY CY N CA 1 109 180"
    atoms = addAtoms(translate(selectResidues(PROTEIN, 2, 2), 0, residue=residue), 2, f"{amide}; {acetyl}")
    structure = readContent(tmp_path, atoms)
    assertTotals(structure, formula + residueFormula, charge)
    overrideCharges(structure, {"A:2": 1})
    assert structure.atoms.charges.sum() == pytest.approx(1)


def test_guessed_substituent_is_rejected(tmp_path):
    with pytest.raises(ValueError, match=r"CT and OXT of PHE A:35 are 0\.100 nm apart"):
        readContent(tmp_path, addAtoms(PROTEIN, 35, "CT OXT C CA 1 109 180"))


def test_hydroxyl_cap(tmp_path):
    atoms = createLigand("O1 C3 C2 C1 1.43 110 180")
    assertTotals(
        readContent(tmp_path, [atoms[-1]._replace(residue="ROH", number=0), *atoms[:-1]]), "C3H8O", 0
    )


@pytest.mark.parametrize("isUnitedAtom", [False, True])
def test_explicit_hydrogens(tmp_path, isUnitedAtom):
    atoms = loadVillin(True)
    reference = getTotals(readContent(tmp_path, atoms))
    if isUnitedAtom:
        carbons = np.array([atom.position for atom in atoms if atom.element == "C"])
        atoms = [
            x for x in atoms if x.element != "H" or np.linalg.norm(carbons - x.position, axis=1).min() > 1.2
        ]
    for pH in (1, 13):
        assertTotals(readContent(tmp_path, atoms, pH), "", 0, reference)
    neutral = [atom for atom in atoms if (atom.residue, atom.name) not in (("LYS", "HZ1"), ("LEU", "H3"))]
    assertTotals(readContent(tmp_path, neutral), "H-6", -6, reference)
    acid = addAtoms(addAtoms(atoms, 3, "HD2 OD2 CG CB 1 110 180"), 35, "HXT OXT C CA 1 110 180")
    assertTotals(readContent(tmp_path, acid), "H2", 2, reference)


@pytest.mark.parametrize("hasHydrogens", [False, True])
def test_residues_without_templates(tmp_path, hasHydrogens):
    """Perception from the bonds alone agrees with Amber's templates."""
    atoms = loadVillin(hasHydrogens)
    reference = getTotals(readContent(tmp_path, atoms))
    structure = readContent(tmp_path, [atom._replace(residue="XXX") for atom in atoms])
    assert getTotals(structure)[0] == pytest.approx(reference[0], abs=0.5)
    assert getTotals(structure)[1] == pytest.approx(reference[1])


@pytest.mark.parametrize(
    ("specification", "pH", "formula", "charge"),
    [
        ("O1 C3 C2 C1 1.25 118 0; O2 C3 C2 C1 1.25 118 180", 7, "C3H5O2", -1),
        ("O1 C3 C2 C1 1.25 118 0; O2 C3 C2 C1 1.25 118 180", 2, "C3H6O2", 0),
        ("O1 C3 C2 C1 1.23 120 0; N C3 C2 C1 1.33 117 180", 7, "C3H7NO", 0),
        ("N C3 C2 C1 1.48 110 180", 7, "C3H10N", 1),
        ("N C3 C2 C1 1.14 179 180", 7, "C3H5N", 0),
        ("N1 C3 C2 C1 1.32 120 0; N2 C3 C2 C1 1.32 120 180", 7, "C3H9N2", 1),
        ("O C3 C2 C1 1.43 110 180;" + PHOSPHATE.format("O", "C3", "C2"), 7, "C3H7O4P", -2),
        ("O C3 C2 C1 1.43 110 180;" + PHOSPHATE.format("O", "C3", "C2"), 5, "C3H8O4P", -1),
        (
            "S C3 C2 C1 1.8 110 180;" + ";".join(f"O{i} S C3 C2 1.45 107 {120 * i}" for i in range(3)),
            7,
            "C3H7O3S",
            -1,
        ),
        ("N C3 C2 C1 1.48 110 180; O1 N C3 C2 1.22 118 0; O2 N C3 C2 1.22 118 180", 7, "C3H7NO2", 0),
    ],
)
def test_ligand_groups(tmp_path, specification, pH, formula, charge):
    assertTotals(readContent(tmp_path, createLigand(specification), pH), formula, charge)


@pytest.mark.parametrize("hasHydrogens", [False, True])
def test_lipid(tmp_path, hasHydrogens):
    lines = (Path(app.__file__).parent / "data" / "POPC.pdb").read_text().splitlines(True)
    lines = [line[:66] + "\n" for line in lines if line.startswith(("ATOM", "HETATM"))][:134]
    structure = readContent(
        tmp_path, "".join(x for x in lines if hasHydrogens or x[12:16].strip(" 123456789")[0] != "H")
    )
    assertTotals(structure, "C42H82NO8P", 0)
    assert structure.atoms.charges[structure.atoms.elements == "N"] == pytest.approx([1])


def test_iron_sulfur_cluster(tmp_path):
    corners = [np.array(index) for index in np.ndindex(2, 2, 2)]
    names = [("FE" if corner.sum() % 2 else "S") + str(index) for index, corner in enumerate(corners)]
    atoms = [Atom(name, "SF4", 1, 2.2 * corner, "") for name, corner in zip(names, corners, strict=True)]
    assertTotals(readContent(tmp_path, atoms), "Fe4S4", 2)
    serine = selectResidues(PROTEIN, 2, 2)
    cysteine = [atom._replace(residue="CYS", name=atom.name.replace("OG", "SG")) for atom in serine]
    sulfur = next(atom.position for atom in cysteine if atom.name == "SG")
    cysteine = translate(cysteine, atoms[1].position + np.array([0, 0, 2.3]) - sulfur)
    assertTotals(readContent(tmp_path, cysteine + atoms), "Fe4S4C3H6NO2S", 1)


@pytest.mark.parametrize(
    ("residue", "sugarAtoms", "formula"),
    [("ADE", ["O2'"], "C10H11N5O6P"), ("ADE", [], "C10H11N5O5P"), ("RU", [], "C9H10N2O8P")],
)
def test_five_prime_phosphate(tmp_path, residue, sugarAtoms, formula):
    names = ["OP3", "P", "O5'", "C4'", "C1'", *sugarAtoms, "O3'"]
    atoms = [
        Atom(name, residue, 1, np.array([1.5 * index, 1, 1]), name[0]) for index, name in enumerate(names)
    ]
    assertTotals(readContent(tmp_path, atoms), formula + "HO", -2)
    assertTotals(readContent(tmp_path, atoms, pH=5), formula + "H2O", -1)


def test_residue_charges(tmp_path):
    structure = readContent(tmp_path, PROTEIN)
    overrideCharges(structure, {"A:7": 0.5, "lys": 0})
    assert structure.atoms.charges[structure.atoms.residueNames == "LYS"].sum() == pytest.approx(0.5)
    assert structure.atoms.charges.sum() == pytest.approx(-2.5)


def test_residue_charge_option(tmp_path):
    source = tmp_path / "ligand.pdb"
    source.write_text(formatPdb(createLigand("N C3 C2 C1 1.48 110 180")))
    main(["build", str(source), str(tmp_path / "type.npz"), "--spacing", "0.3", "--residue-charge", "LIG=-2"])
    assert gb.BodyType.load(tmp_path / "type.npz").atoms.charges.sum() == pytest.approx(-2)
