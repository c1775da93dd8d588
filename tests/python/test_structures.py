"""Atom selection, masses and charges of structure files."""

import gzip
import pickle

import gemmi
import numpy as np
import openmm
import pytest
from openmm import app, unit

import openmmgridbody as gb
from conftest import VILLIN
from openmmgridbody._builders.structure.molecule import SOLVENT
from openmmgridbody._builders.structure.pqr import readPqr
from openmmgridbody._builders.structure.structures import readStructure
from samples import PQR, computeMoments

ATOM_LINES = [
    line for line in VILLIN.read_text().splitlines() if line.startswith("ATOM") and "HOH" not in line
][:582]
HEAVY_ATOM_LINES = [
    line for line in ATOM_LINES if line[76:78] != " H" and line[12:16].strip()[0] not in "H123"
]


def readRecords(tmp_path, lines, pH=7, assembly=None):
    (tmp_path / "in.pdb").write_text("\n".join(lines) + "\n")
    return readStructure(tmp_path / "in.pdb", SOLVENT, pH, assembly)


def formatAtomRecord(name, residue, number, point, element, chain="A"):
    coordinates = "".join(f"{value:8.3f}" for value in point)
    return f"HETATM    1 {name:4} {residue:>3} {chain}{number:4}    {coordinates}  1.00  0.00{element:>12}"


@pytest.fixture(scope="module")
def forceFieldModel():
    pdb = app.PDBFile(str(VILLIN))
    system = app.ForceField("amber14/protein.ff14SB.xml", "amber14/tip3p.xml").createSystem(pdb.topology)
    with pytest.warns(gb.StructureWarning, match="Left out 2761 HOH, 2 Cl"):
        return gb.BodyType.fromTopology(pdb.topology, system, pdb.positions, ionicStrength=0.3), system, pdb


def test_topology_moments(forceFieldModel):
    bodyType, system, pdb = forceFieldModel
    nonbonded = next(force for force in system.getForces() if isinstance(force, openmm.NonbondedForce))
    masses = np.array([system.getParticleMass(i)._value for i in range(582)])
    charges = np.array([nonbonded.getParticleParameters(i)[0]._value for i in range(582)])
    points = pdb.getPositions(asNumpy=True)._value[:582]
    assert np.allclose(bodyType.center._value, masses @ points / masses.sum())
    offsets = points - bodyType.center._value
    inertia = sum(
        mass * (offset @ offset * np.eye(3) - np.outer(offset, offset))
        for mass, offset in zip(masses, offsets, strict=True)
    )
    assert bodyType.mass._value == pytest.approx(masses.sum())
    assert np.allclose(bodyType.inertia._value, inertia)
    assert np.allclose(
        computeMoments(bodyType.densities["charge"]), [charges.sum(), *charges @ offsets], atol=1e-12
    )


def test_missing_atoms_preserve_totals(forceFieldModel, tmp_path):
    expected = forceFieldModel[0]
    backbone = [line for line in HEAVY_ATOM_LINES if line[12:16].strip() in ("N", "CA", "C", "O")]
    for lines in (ATOM_LINES, HEAVY_ATOM_LINES, backbone):
        molecule = readRecords(tmp_path, lines)
        assert molecule.atoms.masses.sum() == pytest.approx(expected.mass._value, rel=1e-4)
        assert molecule.atoms.charges.sum() == pytest.approx(2)
    assert f"{len(HEAVY_ATOM_LINES) - len(backbone) - 1} heavy atoms are missing" in molecule.notes[0]


def test_ph_dependence(tmp_path):
    # Villin has five lysines, an arginine, a histidine, two aspartates and two glutamates.
    for pH, charge in ((2, 7), (5, 3), (7, 2), (11, -3)):
        assert readRecords(
            tmp_path, [line.replace("HIE", "HIS") for line in HEAVY_ATOM_LINES], pH
        ).atoms.charges.sum() == pytest.approx(charge)


@pytest.mark.parametrize("prefix", ["D", ""])
def test_nucleic_acid_charge(tmp_path, prefix):
    def generateStrand(chain, firstHasPhosphate):
        for number, base in enumerate("ACGA"):
            for index, name in enumerate(["P", "O5'", "C4'", "C1'"][number == 0 and not firstHasPhosphate :]):
                yield formatAtomRecord(
                    f" {name}", prefix + base, number + 1, (6 * number, index, ord(chain)), name[0], chain
                )

    assert readRecords(
        tmp_path, [*generateStrand("A", False), *generateStrand("K", True)]
    ).atoms.charges.sum() == pytest.approx(-7)


def test_notes(tmp_path):
    second = (
        HEAVY_ATOM_LINES[5][:16] + "B" + HEAVY_ATOM_LINES[5][17:30] + "  99.000" + HEAVY_ATOM_LINES[5][38:]
    )
    lines = [
        *(
            "MODEL        1",
            *HEAVY_ATOM_LINES[:5],
            HEAVY_ATOM_LINES[5][:16] + "A" + HEAVY_ATOM_LINES[5][17:],
            second,
            *HEAVY_ATOM_LINES[6:],
            "TER",
        ),
        formatAtomRecord("ZN", "ZN", 101, (20, 20, 20), "ZN"),
        *(formatAtomRecord(name, "LIG", 102, (21, 20, z), "C") for name, z in ((" C1", 0), (" C2", 1.5))),
        formatAtomRecord(" S", "SO4", 103, (50, 0, 0), "S"),
        *(formatAtomRecord(" O", "HOH", number, (60, 0, number), "O") for number in (104, 105)),
        *("ENDMDL", "MODEL        2", *HEAVY_ATOM_LINES, "ENDMDL"),
    ]
    molecule = readRecords(tmp_path, lines)
    assert len(molecule.atoms) == len(HEAVY_ATOM_LINES) + 3
    assert molecule.atoms.positions.max() < 9
    assert molecule.atoms.charges.sum() == pytest.approx(4)
    expectedNotes = "first of 2 models", "alternate", "2 HOH, 1 SO4", "LIG A:102", "1 LIG (+0 e)"
    for note, message in zip(molecule.notes, expectedNotes, strict=True):
        assert message in note


def test_assemblies(tmp_path):
    rows = [
        f"REMARK 350   BIOMT{axis + 1}   {copy + 1}"
        + "%10.6f" * 3 % tuple(np.eye(3)[axis])
        + f"{12 * copy:15.5f}"
        for copy in (0, 1)
        for axis in range(3)
    ]
    lines = ["REMARK 350 BIOMOLECULE: 1", "REMARK 350 APPLY THE FOLLOWING TO CHAINS: A", *rows]
    lines += [line[:21] + "A" + line[22:] for line in HEAVY_ATOM_LINES]
    assert "assembly='1'" in readRecords(tmp_path, lines).notes[0]
    dimer = readRecords(tmp_path, lines, assembly="1")
    assert (len(dimer.atoms), dimer.notes) == (2 * len(HEAVY_ATOM_LINES), [])
    assert dimer.atoms.charges.sum() == pytest.approx(4)
    with pytest.raises(ValueError, match=r"no assembly '2'; available assemblies: \['1'\]"):
        readRecords(tmp_path, lines, assembly="2")


def test_text_variants(tmp_path):
    expected = readRecords(tmp_path, HEAVY_ATOM_LINES).atoms
    text = "\n".join(HEAVY_ATOM_LINES) + "\n"
    structure = gemmi.read_structure(str(tmp_path / "in.pdb"))
    structure.setup_entities()
    cif = structure.make_mmcif_document().as_string()
    for name, content in {
        "crlf.PDB": ("\ufeffA title\n\n" + text).replace("\n", "\r\n").encode(),
        "cr.ent.gz": gzip.compress(text.replace("\n", "\r").encode()),
        "short.pdb": "\n".join(line[:54] for line in HEAVY_ATOM_LINES).encode(),
        "old.pdb": "\n".join(
            f"{line[:66]}      1ABC{index:4}" for index, line in enumerate(HEAVY_ATOM_LINES)
        ).encode(),
        "x.cif": cif.encode(),
        "x.CIF.gz": gzip.compress(("\ufeff# Å\n" + cif).replace("\n", "\r\n").encode()),
    }.items():
        (tmp_path / name).write_bytes(content)
        atoms = readStructure(tmp_path / name, SOLVENT, 7, None).atoms
        for column in ("positions", "masses", "charges"):
            assert np.allclose(getattr(atoms, column), getattr(expected, column)), name
        assert atoms.elements.tolist() == expected.elements.tolist(), name


@pytest.mark.parametrize(
    "text",
    [
        PQR,
        "CRYST1   50.000   50.000   50.000  90.00  90.00  90.00 P 1           1\nREMARK 1\n"
        + PQR
        + "TER\nEND\n",
        PQR.replace(" A ", "   "),
        PQR.replace(" A    ", " A100"),
        "\n".join("\t".join(line.split()) for line in PQR.splitlines()),
        PQR.lower().replace("\n", "\r\n"),
        PQR.replace("ATOM      ", "HETATM1000"),
        PQR.replace("1.8240\n", "1.8240       N\n"),
        PQR.replace(" -100.", "-100."),
    ],
)
def test_pqr_variants(tmp_path, text):
    (tmp_path / "in.pqr").write_text(text, newline="")
    molecule = readPqr(tmp_path / "in.pqr", SOLVENT)
    assert np.allclose(molecule.atoms.positions, [[0.1, -10.02, 0.3], [0.2, -10.05, 0.4], [0.3, -10.3, 0.1]])
    assert molecule.atoms.charges.tolist() == [-0.3, 0.25, 2]
    assert molecule.atoms.elements.tolist() == ["N", "C", "Ca"]
    assert np.allclose(molecule.givenRadii, [0.1824, 0.1908, 0.17])


def test_public_pqr_files(data):
    for name, count, charge in (
        ("1crn_apbs", 642, 0),
        ("barnase", 1730, 2),
        ("barstar", 1403, -5),
        ("2LZT-ASP66", 1960, 8),
    ):
        atoms = readPqr(data / "public" / "pqr" / f"{name}.pqr", SOLVENT).atoms
        assert (len(atoms), atoms.charges.sum()) == (count, pytest.approx(charge, abs=1e-9))


def test_lysozyme_matches_pqr(proteins, data):
    atoms = readPqr(data / "public" / "pqr" / "2LZT-ASP66.pqr", SOLVENT).atoms
    assert proteins["1aki"].mass._value == pytest.approx(atoms.masses.sum(), abs=1)
    assert proteins["1aki"].atoms.charges.sum() == pytest.approx(atoms.charges.sum())
    meanCharges = readStructure(
        data / "public" / "hydro" / "1aki.pdb", SOLVENT, 7, None, titrates=True
    ).meanCharges
    assert proteins["1aki"].densities["charge"].values.sum() == pytest.approx(meanCharges.sum())
    assert proteins["1aki"].notes == ("Left out 78 HOH.",)


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("in.pdb", "", {}, "no atoms"),
        ("in.pdb", f"{HEAVY_ATOM_LINES[0]}\n {HEAVY_ATOM_LINES[1]}", {}, "line 2: .*columns 31 to 54"),
        ("in.pdb", HEAVY_ATOM_LINES[0][:45], {}, "line 1: .*columns 31 to 54"),
        ("in.pdb", " ".join(HEAVY_ATOM_LINES[0].split()), {}, "line 1: .*columns 31 to 54"),
        ("in.pdb", formatAtomRecord(" O", "HOH", 1, (0, 0, 0), "O"), {}, "0 atoms are left.*1 HOH"),
        ("in.cif", "data_x\nloop_\n_atom_site.id\n_atom_site.x\n1\n", {}, "truncated mmCIF"),
        ("in.pqr", PQR[:-8], {}, "line 3: invalid atom record"),
        ("in.pqr", PQR, {"ionicStrength": -1}, "ionicStrength is -1"),
        ("in.pqr", PQR, {"temperature": 20}, "temperature is 20"),
        ("in.pqr", PQR, {"electrostatics": "PB"}, "'PB'"),
        ("in.pqr", PQR.replace("1.000", "9e9"), {}, "ALA A:1 is split into fragments"),
        ("in.pqr", "ATOM 1 C UNK 1 0 0 0 1 10\nATOM 2 C UNK 2 9e9 0 0 1 10\n", {}, "across"),
        ("in.pqr", PQR, {"residueCharges": {"LIG": 1}}, "'LIG'.* matches no residue"),
        ("in.pqr", PQR, {"residueCharges": {"ALA": np.nan}}, "'ALA'.* is nan"),
    ],
)
def test_invalid_structures(tmp_path, name, text, options, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        gb.BodyType.fromStructure(tmp_path / name, **options)


def test_body_type_round_trip(villin, tmp_path):
    original = pickle.loads(pickle.dumps(villin))
    original.name = "=\"α\" <b>, 'c'"  # noqa: RUF001
    original.addDensity(original.name, gb.Grid([[[1, 2]]], [0, 0, 0], 1))
    original.save(tmp_path / "type")
    loaded = gb.BodyType.load(tmp_path / "type")
    assert (loaded.name, loaded.notes, loaded.mass) == (original.name, villin.notes, villin.mass)
    assert np.array_equal(loaded.diffusion, villin.diffusion)
    assert np.array_equal(loaded.center / unit.nanometer, villin.center / unit.nanometer)
    assert loaded.atoms.names.tolist() == villin.atoms.names.tolist()
    for role in ("densities", "potentials"):
        for key, grid in getattr(original, role).items():
            assert pickle.dumps(getattr(loaded, role)[key]) == pickle.dumps(grid)

    content = (tmp_path / "type").read_bytes()
    for corrupted in (b"", content[:-100], content[:5000] + b"x" + content[5001:]):
        (tmp_path / "type").write_bytes(corrupted)
        with pytest.raises(ValueError, match=r"type: .*truncated"):
            gb.BodyType.load(tmp_path / "type")
