"""The conventions of simulation programs, and periodic boundaries."""

import gemmi
import numpy as np
import openmm
import pytest
from openmm import app, unit

from conftest import VILLIN
from molecules import Atom, computeMass, formatPdb, getTotals, loadVillin, readContent, translate
from openmmgridbody._builders.structure.molecule import SOLVENT
from openmmgridbody._builders.structure.pqr import readPqr
from openmmgridbody._builders.structure.topologies import readTopology

PROTEIN = loadVillin()
CELLS = [(52, 52, 52, 90, 90, 90), (60, 60, 60, 60, 60, 90), (58, 58, 58, 70.53, 109.47, 70.53)]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return getTotals(readContent(tmp_path_factory.mktemp("villin"), PROTEIN))


@pytest.fixture(scope="module")
def secondSubunit():
    """Return a second subunit, whose nearest atom is 3.5 angstroms from the first."""
    positions = np.array([atom.position for atom in PROTEIN])
    offset = positions[positions[:, 0].argmax()] - positions[positions[:, 0].argmin()] + [3.5, 0, 0]
    return translate(PROTEIN, offset)


def formatCell(parameters, spaceGroup="P 1"):
    return "CRYST1{:9.3f}{:9.3f}{:9.3f}{:7.2f}{:7.2f}{:7.2f} ".format(*parameters) + f"{spaceGroup:11}   1\n"


def wrapAtoms(atoms, parameters, getGroup=id):
    """Center the atoms on a corner of the cell, and wrap each group by its first atom."""
    cell = np.array(gemmi.UnitCell(*parameters).orth.mat.tolist()).T
    center, shifts = np.mean([atom.position for atom in atoms], axis=0), {}
    for atom in atoms:
        shifts.setdefault(getGroup(atom), np.floor((atom.position - center) @ np.linalg.inv(cell)) @ cell)
    return [atom._replace(position=atom.position - center - shifts[getGroup(atom)]) for atom in atoms]


def assertSameShape(structure, atoms):
    offsets = 10 * structure.atoms.positions - [atom.position for atom in atoms]
    assert np.ptp(offsets, axis=0).max() < 0.01


@pytest.mark.parametrize("hasHydrogens", [False, True])
def test_force_field_names(tmp_path, expected, hasHydrogens):
    residues = {"LYS": "LYSH", "HIE": "HSE", "ALA": "DAL"}
    names = {(35, "O"): "OT1", (35, "OXT"): "OT2", (1, "CD1"): "CD3"}
    atoms = [
        atom._replace(
            residue=residues.get(atom.residue, atom.residue),
            name=names.get((atom.number, atom.name), atom.name),
        )
        for atom in loadVillin(hasHydrogens)
    ]
    structure = readContent(tmp_path, formatPdb(atoms, hasElements=False, isLeftJustified=True))
    assert getTotals(structure) == pytest.approx(expected)
    assert structure.atoms.elements.tolist() == [atom.element for atom in atoms]
    assert structure.notes == []


@pytest.mark.parametrize(
    "formatNumber",
    [lambda n: f"{9990 + n:x}", lambda n: f"A0{n:02}", lambda n: "****", lambda n: (9990 + n) % 10000],
)
def test_large_residue_numbers(tmp_path, expected, formatNumber):
    structure = readContent(tmp_path, [atom._replace(number=formatNumber(atom.number)) for atom in PROTEIN])
    assert getTotals(structure) == pytest.approx(expected)
    assert (len(structure.residueStarts), structure.notes) == (35, [])


@pytest.mark.parametrize(
    ("separator", "chain", "segment"),
    [("TER\n", "A", ""), ("TER\n", "", ""), ("", "A", "PROB"), ("", "", "")],
)
def test_subunits_with_equal_numbers(tmp_path, expected, secondSubunit, separator, chain, segment):
    first = [atom._replace(chain=chain) for atom in PROTEIN if atom.name != "OXT"]
    text = formatPdb(first) + separator + formatPdb(translate(secondSubunit, 0, chain=chain, segment=segment))
    structure = readContent(tmp_path, text)
    assert getTotals(structure) == pytest.approx(2 * expected)
    assert structure.notes == []


def test_frames_and_concatenated_files(tmp_path, expected, secondSubunit):
    text = formatPdb(PROTEIN) + "END\n"
    assert getTotals(readContent(tmp_path, text + formatPdb(secondSubunit))) == pytest.approx(expected)
    dimer = readContent(tmp_path, text + formatPdb(translate(secondSubunit, 0, chain="B")))
    assert getTotals(dimer) == pytest.approx(2 * expected)


def test_hydrogens_after_all_heavy_atoms(tmp_path, expected):
    structure = readContent(tmp_path, sorted(loadVillin(True), key=lambda atom: atom.element == "H"))
    assert getTotals(structure) == pytest.approx(expected)
    assert (len(structure.atoms), structure.notes) == (582, [])


@pytest.mark.parametrize(("alternate", "residue"), [("B", "LEU"), ("B", "ILE"), ("", "LEU")])
def test_alternate_locations(tmp_path, expected, alternate, residue):
    first = [atom._replace(alternate=alternate and "A") for atom in PROTEIN[:8]]
    second = translate(first, 0.3, alternate=alternate, residue=residue)
    structure = readContent(tmp_path, first + second + PROTEIN[8:])
    assertSameShape(structure, PROTEIN)
    assert getTotals(structure) == pytest.approx(expected)


def test_alternative_residue_without_ids(tmp_path, expected):
    backbone = [atom for atom in PROTEIN[:8] if atom.name in ("N", "CA", "C", "O")]
    structure = readContent(tmp_path, PROTEIN[:8] + translate(backbone, 0.1, residue="GLY") + PROTEIN[8:])
    assertSameShape(structure, PROTEIN)
    assert getTotals(structure) == pytest.approx(expected)


@pytest.mark.parametrize("chain", "AB")
def test_superposed_chains_are_rejected(tmp_path, chain):
    with pytest.raises(ValueError, match=f"superposed, starting at LEU A:1 and LEU {chain}:1"):
        readContent(tmp_path, PROTEIN + translate(PROTEIN, 0, chain=chain))


@pytest.mark.parametrize("prefix", ["\x1b[01;31m\x1b[K", "\ufeff", "\xa0"])
def test_hidden_prefix_is_rejected(tmp_path, prefix):
    with pytest.raises(ValueError, match=r"structure\.pdb, line 3: "):
        readContent(tmp_path, formatPdb(PROTEIN[:2]) + prefix + formatPdb(PROTEIN[2:]))
    row = "ATOM 1 C UNK 1 0.0 0.0 0.0 1.0 2.0\n"
    (tmp_path / "in.pqr").write_text(row + prefix + row)
    with pytest.raises(ValueError, match=r"in\.pqr, line 2: "):
        readPqr(tmp_path / "in.pqr", SOLVENT)


def test_joined_records_are_rejected(tmp_path, expected):
    text = "REMARK " + formatPdb(PROTEIN[:1]) + formatPdb(PROTEIN[:2]) + "TER\n" + formatPdb(PROTEIN[2:])
    with pytest.raises(ValueError, match=r"line 4: .*column 1"):
        readContent(tmp_path, text.replace("TER\n", "TER"))
    assert getTotals(readContent(tmp_path, text.replace("TER\n", ""))) == pytest.approx(expected)


def test_negative_occupancy_at_origin(tmp_path, expected):
    undefined = formatPdb([PROTEIN[-1]._replace(position=np.zeros(3))]).replace(" 1.00", "-1.00")
    structure = readContent(tmp_path, formatPdb(PROTEIN[:-1]) + undefined)
    assertSameShape(structure, PROTEIN[:-1])
    assert getTotals(structure) == pytest.approx(expected)


def test_undefined_coordinates(tmp_path, expected):
    atoms = [
        atom._replace(position=np.zeros(3)) if atom.element == "H" else atom for atom in loadVillin(True)
    ]
    structure = readContent(tmp_path, atoms)
    assertSameShape(structure, PROTEIN)
    assert getTotals(structure) == pytest.approx(expected)


def test_repeated_ligand_atom_names(tmp_path):
    atoms = [Atom("AU", "UNL", 1, 2.9 * np.array(index), "Au") for index in np.ndindex(2, 2, 2)]
    structure = readContent(tmp_path, formatPdb(atoms, hasElements=False))
    assert getTotals(structure) == pytest.approx([computeMass("Au8"), 0])


def test_minimal_mmcif(tmp_path, expected):
    columns = "label_atom_id", "label_comp_id", "label_seq_id", "Cartn_x", "Cartn_y", "Cartn_z"
    text = "data_model\nloop_\n" + "".join(f"_atom_site.{column}\n" for column in columns)
    text += "".join('"{}" {} {} {} {} {}\n'.format(*atom[:3], *atom.position) for atom in PROTEIN)
    assert getTotals(readContent(tmp_path, text, suffix="cif")) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "residue", "element", "charge"),
    [("ZN", "ZN2", "Zn", 2), ("CAL", "CAL", "Ca", 2), ("CA", "CA", "Ca", 2), ("FE", "FE3", "Fe", 3)],
)
def test_bound_and_distant_ions(tmp_path, expected, name, residue, element, charge):
    outermost = max(PROTEIN, key=lambda atom: atom.position[0]).position
    ions = [Atom(name, residue, 100 + x, np.add(outermost, [x, 0, 0]), "") for x in (3, 25, 35)]
    structure = readContent(tmp_path, PROTEIN + ions)
    assert getTotals(structure) - expected == pytest.approx([computeMass(element), charge])
    assert structure.notes == [f"Left out 2 {residue}, over 1 nm from the molecule."]


def test_coarse_grained_models(tmp_path, expected):
    trace = [atom for atom in PROTEIN if atom.name == "CA"]
    structure = readContent(tmp_path, trace)
    assert getTotals(structure) == pytest.approx(expected)
    assert structure.radii.min() > 0.3
    for name in ("BB", "B"):
        with pytest.raises(ValueError, match=f"coarse-grained.* {name};"):
            readContent(tmp_path, [atom._replace(name=name, element="") for atom in trace])


@pytest.mark.parametrize("parameters", CELLS)
@pytest.mark.parametrize("getGroup", [id, lambda atom: (atom.chain, atom.number), lambda atom: atom.chain])
def test_wrapped_complex(tmp_path, expected, secondSubunit, parameters, getGroup):
    parameters = (*(1.5 * length for length in parameters[:3]), *parameters[3:])
    atoms = PROTEIN + translate(secondSubunit, 0, chain="B")
    structure = readContent(
        tmp_path, formatCell(parameters) + formatPdb(wrapAtoms(atoms, parameters, getGroup))
    )
    assertSameShape(structure, atoms)
    assert getTotals(structure) == pytest.approx(2 * expected)
    assert "periodic boundary" in structure.notes[0]


@pytest.mark.parametrize("getGroup", [id, lambda atom: atom.number])
@pytest.mark.parametrize("header", ["", formatCell((90, 90, 90, 90, 90, 90))])
def test_split_molecule_without_its_cell(tmp_path, getGroup, header):
    with pytest.raises(ValueError, match=r"fragments.*periodic"):
        readContent(tmp_path, header + formatPdb(wrapAtoms(PROTEIN, CELLS[0], getGroup)))


@pytest.mark.parametrize(
    ("spaceGroup", "header"), [("P 21 21 21", ""), ("P 1", "EXPDTA    X-RAY DIFFRACTION\n")]
)
def test_crystal_cell(tmp_path, secondSubunit, spaceGroup, header):
    atoms = PROTEIN + translate(secondSubunit, [70, 0, 0], chain="B")
    text = header + formatCell((70, 20, 25, 90, 90, 90), spaceGroup) + formatPdb(atoms)
    assertSameShape(readContent(tmp_path, text), atoms)


def test_wrapped_united_atom_pqr(tmp_path, expected):
    atoms = [atom for atom in loadVillin(True) if atom.element != "H" or atom.name == "H"]
    rows = [
        "ATOM 1 {} {} {:x} {:.3f} {:.3f} {:.3f} 0.01 1.5\n".format(
            *atom[:2], 10200 + atom.number, *atom.position
        )
        for atom in wrapAtoms(atoms, CELLS[1])
    ]
    (tmp_path / "in.pqr").write_text(formatCell(CELLS[1]) + "".join(rows))
    structure = readPqr(tmp_path / "in.pqr", SOLVENT)
    assertSameShape(structure, atoms)
    assert getTotals(structure) == pytest.approx([expected[0], 0.01 * len(atoms)])


def test_wrapped_topology(tmp_path):
    atoms = loadVillin(True)
    (tmp_path / "in.pdb").write_text(
        "".join(x for x in VILLIN.read_text().splitlines(True) if "HOH" not in x)
    )
    topology = app.PDBFile(str(tmp_path / "in.pdb")).topology
    system, force = openmm.System(), openmm.NonbondedForce()
    for atom in topology.atoms():
        system.addParticle(atom.element.mass)
        force.addParticle(0, 1, 0)
    system.addForce(force)
    positions = np.zeros((topology.getNumAtoms(), 3))
    positions[: len(atoms)] = [atom.position / 10 for atom in wrapAtoms(atoms, CELLS[1])]
    cell = np.array([[6, 0, 0], [0, 6, 0], [3, 3, 3 * np.sqrt(2)]])
    topology.setPeriodicBoxVectors(cell * unit.nanometer)
    assertSameShape(readTopology(topology, system, positions, None, SOLVENT), atoms)
    for vectors in (1.25 * cell * unit.nanometer, None):
        topology.setPeriodicBoxVectors(vectors)
        with pytest.raises(ValueError, match=r"bonded atoms .* periodic"):
            readTopology(topology, system, positions, None, SOLVENT)
