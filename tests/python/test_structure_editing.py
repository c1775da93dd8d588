"""Chain selection and point mutations."""

import gemmi
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from molecules import Atom, addAtoms, formatPdb, getResidueCharge, loadVillin, readContent, translate
from openmmgridbody._builders.structure.templates import loadTemplates

PROTEIN = loadVillin()
SECOND = translate(PROTEIN, [22, 0, 0], chain="B")
ASSEMBLY = "REMARK 350 BIOMOLECULE: 1\nREMARK 350 APPLY THE FOLLOWING TO CHAINS: A, B\n" + "".join(
    f"REMARK 350   BIOMT{axis + 1}   {copy + 1}{'%10.6f' * 3 % tuple(np.eye(3)[axis])}{30 * copy:15.5f}\n"
    for copy in (0, 1)
    for axis in range(3)
)
BACKBONE = ("N", "CA", "C", "O")
PQR = "ATOM 1 X SPH A 1 0.0 0.0 0.0 1.0 5.0\nATOM 2 X SPH B 1 9.0 0.0 0.0 -2.0 5.0\n"


def getResidue(molecule, number):
    isResidue = molecule.atoms.residueIds == str(number)
    return dict(
        zip(molecule.atoms.names[isResidue].tolist(), molecule.atoms.positions[isResidue], strict=True)
    )


def computeChirality(atoms, center, *substituents):
    return np.sign(np.linalg.det([atoms[name] - atoms[center] for name in substituents]))


@pytest.mark.parametrize(
    ("chains", "expected"), [(["B"], "B"), ("B", "B"), ("A, C", "AC"), ("CA", "AC"), (("B", "A", "B"), "AB")]
)
def test_chain_forms(tmp_path, chains, expected):
    molecule = readContent(
        tmp_path, PROTEIN + SECOND + translate(SECOND, [22, 0, 0], chain="C"), chains=chains
    )
    assert "".join(np.unique(molecule.atoms.chainIds)) == expected
    assert len(molecule.atoms) == len(expected) * len(PROTEIN)


def test_selected_chain_is_the_free_protein(tmp_path):
    expected = readContent(tmp_path, SECOND, 4.2, titrates=True)
    selected = readContent(tmp_path, PROTEIN + SECOND, 4.2, titrates=True, chains=["B"])
    assert np.array_equal(selected.atoms.positions, expected.atoms.positions)
    assert np.array_equal(selected.meanCharges, expected.meanCharges)
    bound = readContent(tmp_path, PROTEIN + SECOND, 4.2, titrates=True)
    assert bound.meanCharges[len(PROTEIN) :] != pytest.approx(expected.meanCharges, abs=1e-3)


@pytest.mark.parametrize("hasChainIds", [True, False])
def test_ions_follow_their_chain(tmp_path, hasChainIds):
    ions = [
        Atom(
            name,
            name,
            50,
            max((atom.position for atom in atoms), key=lambda x: x[2]) + np.array([0, 0, 3]),
            name,
            chain,
        )
        for name, atoms, chain in (("ZN", PROTEIN, "A" * hasChainIds), ("MG", SECOND, "B" * hasChainIds))
    ]
    molecule = readContent(tmp_path, PROTEIN + SECOND + ions, chains="B")
    assert molecule.atoms.names[len(PROTEIN) :].tolist() == ["MG"]
    assert molecule.notes == []


def test_assembly(tmp_path):
    text = ASSEMBLY + formatPdb(PROTEIN + SECOND)
    molecule = readContent(tmp_path, text, assembly="1", chains=["B"], mutations=["K7A", "B2:K24E"])
    charges = {
        chainId: molecule.atoms.charges[molecule.atoms.chainIds == chainId].sum()
        for chainId in np.unique(molecule.atoms.chainIds)
    }
    assert charges == pytest.approx({"B1": 1, "B2": -1})


def test_pqr_chains(tmp_path):
    molecule = readContent(tmp_path, PQR, suffix="pqr", chains=["B"], titrates=True)
    assert (molecule.atoms.charges.tolist(), molecule.meanCharges) == ([-2], None)
    with pytest.raises(ValueError, match="mutations need a PDB or mmCIF file"):
        readContent(tmp_path, PQR, suffix="pqr", mutations=["A:K1A"])


@pytest.mark.parametrize("code", "ACDEFGHIKLMNPQRSTVWY")
@pytest.mark.parametrize("site", ["G11", "K30"])
def test_mutant_geometry(tmp_path, site, code):
    name, number = gemmi.expand_one_letter(code, gemmi.ResidueKind.AA), site[1:]
    molecule = readContent(tmp_path, PROTEIN, mutations=[f"A:{site}{code}"])
    atoms, residue, template = molecule.atoms, getResidue(molecule, number), loadTemplates()[name]
    isResidue = atoms.residueIds == number
    assert set(atoms.residueNames[isResidue]) == {name}
    assert residue.keys() == template.keys()
    assert getResidueCharge(molecule, number) == pytest.approx((code in "KR") - (code in "DE"), abs=1e-6)
    # gemmi's weights are those of free amino acids, with a proton on each base.
    expectedMass = gemmi.find_tabulated_residue(name).weight - 18.015 - 1.008 * (code in "DEH")
    assert atoms.masses[isResidue].sum() == pytest.approx(expectedMass, abs=0.05)
    for first, second in ((x, y) for x in residue for y in residue if x < y and {x, y} - {*BACKBONE, "CB"}):
        distance = np.linalg.norm(residue[first] - residue[second])
        if second in template[first].neighbors:
            assert 0.12 < distance < (0.185 if "S" in first + second else 0.16), (first, second)
        else:
            assert distance > 0.21, (first, second)
    expected = np.array([atom.position for atom in PROTEIN if str(atom.number) != number]) / 10
    assert atoms.positions[~isResidue] == pytest.approx(expected)
    if code != "G":
        assert computeChirality(residue, "CA", "N", "C", "CB") == 1
    if code in "IT":
        # Both have the configuration of villin's threonine.
        expected = computeChirality(getResidue(molecule, 13), "CB", "CA", "OG1", "CG2")
        assert computeChirality(residue, "CB", "CA", "CG1" if code == "I" else "OG1", "CG2") == expected


@pytest.mark.parametrize(
    ("mutation", "common"),
    [("K30R", "CB CG CD"), ("F6Y", "CB CG CD1 CD2 CE1 CE2 CZ"), ("D3N", "CB CG OD1"), ("L22F", "CB CG")],
)
def test_common_atoms_stay(tmp_path, mutation, common):
    old, new = (
        getResidue(readContent(tmp_path, PROTEIN, mutations=x), mutation[1:-1]) for x in ((), mutation)
    )
    unmoved = {name for name in old.keys() & new.keys() if np.array_equal(old[name], new[name])}
    assert unmoved == {*BACKBONE, *common.split()}


def test_rotamer_avoids_obstacle(tmp_path):
    position = getResidue(readContent(tmp_path, PROTEIN, mutations="A16M"), 16)["SD"]
    ion = Atom("ZN", "ZN", 50, 10 * position, "ZN")
    residue = getResidue(readContent(tmp_path, [*PROTEIN, ion], mutations="A16M"), 16)
    assert cdist([position], [residue["SD"], residue["CE"]]).min() > 0.27


@pytest.mark.parametrize(
    ("residueId", "mutation"), [("7", "a:k7e"), ("7", ["K7E"]), ("-7", "A:K-7E"), ("7B", "A:K7bE")]
)
def test_mutation_forms(tmp_path, residueId, mutation):
    field = f"{residueId:>5}" if residueId[-1].isalpha() else f"{residueId:>4} "
    text = formatPdb(loadVillin(hasHydrogens=True)).replace("LYS A   7 ", f"LYS A{field}")
    assert getResidueCharge(readContent(tmp_path, text, mutations=mutation), residueId) == pytest.approx(-1)


def test_mutation_of_alpha_carbon_model(tmp_path):
    molecule = readContent(tmp_path, [atom for atom in PROTEIN if atom.name == "CA"], mutations="K7E, R14A")
    assert (len(molecule.atoms), molecule.atoms.charges.sum()) == (35, pytest.approx(-1))


def test_mutation_removes_modification(tmp_path):
    specification = "P OG CB CA 1.6 120 180;" + ";".join(
        f"O{i}P P OG CB 1.5 109 {120 * i}" for i in (1, 2, 3)
    )
    atoms = [x._replace(residue="SEP") if x.number == 15 else x for x in addAtoms(PROTEIN, 15, specification)]
    molecule = readContent(tmp_path, atoms, mutations="S15A")
    assert getResidue(molecule, 15).keys() == {*BACKBONE, "CB"}
    assert molecule.atoms.charges.sum() == pytest.approx(2)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"chains": ["A", "Z"]}, ValueError, "unknown ID 'Z'; the chains present are 'A', 'B'"),
        ({"chains": []}, ValueError, "expected at least one of 'A', 'B'"),
        ({"chains": 1}, TypeError, "chains is 1; expected a string or a list of strings"),
        (
            {"mutations": "A:R7A"},
            ValueError,
            "'A:R7A' expects the wild type ARG, but the structure has LYS A:7",
        ),
        ({"mutations": "A:K99A"}, ValueError, "'A:K99A' matches no residue"),
        ({"mutations": "K7A"}, ValueError, "'K7A' is ambiguous: it matches LYS A:7, LYS B:7"),
        (
            {"mutations": "B:K7A", "chains": "A"},
            ValueError,
            "unknown chain 'B'; the chains of the body are 'A'",
        ),
        ({"mutations": ["A:K7A", "A:K7E"]}, ValueError, "'A:K7A' and 'A:K7E' both change LYS A:7"),
        ({"mutations": "A:K7X"}, ValueError, "'A:K7X' is invalid"),
    ],
)
def test_invalid_options(tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        readContent(tmp_path, PROTEIN + SECOND, **options)
