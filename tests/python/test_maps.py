import csv
import gzip
import itertools
import pickle
import struct

import gemmi
import mrcfile
import numpy as np
import openmm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from openmm import unit

import openmmgridbody as gb
from samples import STEPS, VALUES, computePotentialEnergy, createRandomType, formatOpenDx

DX_TEXT = formatOpenDx(VALUES, [1, -2, 3], STEPS)
CUBE_TEXT = "A title\n\n1 1.0 -2.0 3.0\n2 1 0 0\n3 0.5 2 0\n4 0 -1 3\n8 8.0 0 0 0\n" + "".join(
    " ".join(f"{value:.5E}" for value in row) + "\n" for row in VALUES.reshape(-1, 4)
)


def assertMatchesSample(grid, angstromsPerUnit=1):
    assert np.array_equal(grid.values, VALUES)
    assert np.allclose(grid.origin._value, np.array([0.1, -0.2, 0.3]) * angstromsPerUnit)
    assert np.allclose(grid.steps._value, STEPS / 10 * angstromsPerUnit, atol=1e-7)


@given(
    arrays(
        float, array_shapes(min_dims=3, max_dims=3), elements=st.floats(allow_nan=False, allow_infinity=False)
    )
)
def test_value_round_trip(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "any.dx"
    gb.Grid(values, [0, 0, 0], STEPS).write(path)
    force = gb.GridBodyForce()
    force.addFixedPotential("key", gb.Grid.read(path, unit.kilojoule_per_mole))
    restored = pickle.loads(pickle.dumps(force)).getFixedPotentialParameters(0).grid
    assert restored.values.tobytes() == values.tobytes()


@pytest.mark.parametrize(
    "text",
    [
        DX_TEXT,
        DX_TEXT.replace("\n", "\r\n"),
        DX_TEXT.replace("\n", "\r"),
        DX_TEXT.replace("\n", "\n\n").replace(" ", "\t"),
        DX_TEXT.replace("\n", " # origin 9 9 9\n"),
        DX_TEXT.upper(),
        "A title follows\n" + DX_TEXT.replace("data follows", "follows"),
        "\ufeff# Å\nA title\n" + DX_TEXT,
        DX_TEXT.replace("double", '"double"'),
        DX_TEXT.replace("16.5", "+1.65E+01").replace("15.5", "+1.55e1"),
        DX_TEXT.partition('\nobject "map"')[0],
    ],
)
def test_opendx_text_variants(tmp_path, text):
    (tmp_path / "map.dx").write_bytes(text.encode())
    (tmp_path / "map.dx.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "map").write_bytes(text.encode())
    for name in ("map.dx", "map.dx.gz", "map"):
        assertMatchesSample(gb.Grid.read(tmp_path / name))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not an OpenDX file"),
        (DX_TEXT[: DX_TEXT.index("13.5")], "21 values.*24"),
        (DX_TEXT.replace("15.5", "15.5 1"), "25 values"),
        (DX_TEXT.replace("15.5", "15.5x"), "line 15: '15.5x'"),
        (DX_TEXT.replace("15.5", "15,5"), "line 15: '15,5' has a decimal comma"),
        (DX_TEXT.replace("15.5", "nan"), r"\(1, 2, 3\).*finite"),
        (DX_TEXT.replace("items 24", "items 25"), "25 items"),
        (DX_TEXT.replace("2 3 4", "90000 90000 90000"), "limit"),
        (DX_TEXT.replace("delta 1.0 0.0 0.0\n", ""), "delta"),
        (DX_TEXT.replace("data follows", "binary data follows"), "cut short|truncated"),
        (DX_TEXT.replace("rank 0", "rank 1 shape 3"), "not scalar"),
    ],
)
def test_invalid_opendx(tmp_path, text, message):
    (tmp_path / "bad.dx").write_text(text)
    with pytest.raises(ValueError, match=f"bad.dx.*{message}"):
        gb.Grid.read(tmp_path / "bad.dx")


def test_potential_requires_unit(tmp_path):
    (tmp_path / "map.dx").write_text(DX_TEXT)
    grid = pickle.loads(pickle.dumps(gb.Grid.read(tmp_path / "map.dx")))
    createRandomType().addDensity("new", grid)
    for add in (createRandomType().addPotential, gb.GridBodyForce().addFixedPotential):
        with pytest.raises(openmm.OpenMMException, match=r"'new'.*unit"):
            add("new", grid)
    kTPerCharge = unit.MOLAR_GAS_CONSTANT_R * 300 * unit.kelvin / unit.elementary_charge
    assert np.allclose(gb.Grid.read(tmp_path / "map.dx", kTPerCharge).values, VALUES * 2.494339)


def test_public_files(data):
    with (data / "public" / "SOURCES.tsv").open() as table:
        rows = [
            row for row in csv.reader(table, delimiter="\t") if row[0].split("/")[0] in ("dx", "mrc", "cube")
        ]
    assert len(rows) >= 15
    for row in rows:
        grid = gb.Grid.read(data / "public" / row[0])
        total, node, value, position = (np.array(cell.split(), float) for cell in row[-5:-1])
        assert grid.values.sum() == pytest.approx(total[0], rel=1e-6), row[0]
        assert grid.values[tuple(node.astype(int))] == pytest.approx(value[0])
        assert np.allclose(10 * (grid.origin._value + node @ grid.steps._value), position, atol=1e-5), row[0]


def test_skewed_map_energy(data, platform):
    energies = []
    for name in ("mrc/fav8.guv.O.1.ccp4", "dx/cpptraj-fav8.dx"):
        grid = gb.Grid.read(data / "public" / name, unit.kilojoule_per_mole)
        shape, steps = grid.values.shape, grid.steps._value
        model = gb.Model()
        model.addParticles(
            1, positions=np.random.default_rng(0).random((3000, 3)) * shape @ steps, weights={"g": 1}
        )
        model.force.addFixedPotential("g", grid)
        energies.append(
            computePotentialEnergy(
                model.createSimulation(gb.RigidBrownianIntegrator(300, 1), platform).context
            )
        )
    assert energies[0] > 100
    assert energies[1] == pytest.approx(energies[0], rel=1e-4)


@pytest.mark.parametrize(("declaration", "dtype"), [("double binary", "<f8"), ("float msb ieee", ">f4")])
def test_binary_opendx(tmp_path, declaration, dtype):
    kind, encoding = declaration.split(maxsplit=1)
    header = DX_TEXT.partition("data follows")[0].replace("double", kind) + encoding + " data follows\n"
    (tmp_path / "map.dxbin").write_bytes(header.encode() + VALUES.astype(dtype).tobytes() + b"\nattribute")
    assertMatchesSample(gb.Grid.read(tmp_path / "map.dxbin"))


@pytest.mark.parametrize("separator", ["\n", "\r\n", "\r", " ", " # 1 2\n"])
def test_block_boundaries(tmp_path, separator):
    values = np.random.default_rng(0).normal(size=(70, 70, 70))
    header = formatOpenDx(values[:0], [0, 0, 0], STEPS).replace(" 0 70", " 70 70").replace(" items 0", "")
    text = header.partition('object "')[0] + separator.join(map(repr, values.ravel().tolist()))
    (tmp_path / "map.dx").write_bytes(text.encode())
    assert np.array_equal(gb.Grid.read(tmp_path / "map.dx").values, values)
    (tmp_path / "map.dx").write_bytes(text.encode() + b"x")
    with pytest.raises(ValueError, match=f"line {len(text.splitlines())}: "):
        gb.Grid.read(tmp_path / "map.dx")


def test_opendx_output_layout(tmp_path):
    steps = np.diag([1 / 3, 1 / 7, 0.123456789012])
    gb.Grid(VALUES * unit.kilocalorie_per_mole, [0, 0, 0], steps).write(
        tmp_path / "map.dx", unit.kilocalorie_per_mole
    )
    lines = (tmp_path / "map.dx").read_text().splitlines()
    assert lines[6] == "object 3 class array type double rank 0 items 24 data follows"
    assert np.allclose(np.loadtxt(lines[7:15]), VALUES.reshape(8, 3), rtol=1e-15)
    assert np.array_equal(np.loadtxt(lines[2:5], usecols=(1, 2, 3)), 10 * steps)


@pytest.mark.parametrize("name", ["map.dx", "map.DX.gz", "map.mrc", "map.ccp4.gz"])
def test_write_read_round_trip(tmp_path, name):
    gb.Grid(VALUES, [0.1, -0.2, 0.3], STEPS / 10).write(tmp_path / name)
    assertMatchesSample(gb.Grid.read(tmp_path / name))
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_mrc_output_in_gemmi(tmp_path):
    start = np.array([2, -1, 5])
    gb.Grid(VALUES, start @ STEPS / 10, STEPS / 10).write(tmp_path / "map.ccp4")
    assert mrcfile.validate(tmp_path / "map.ccp4")
    gemmiGrid = gemmi.read_ccp4_map(str(tmp_path / "map.ccp4"), setup=True).grid
    node = start + np.array([1, 2, 3])
    assert gemmiGrid.get_value(*node) == VALUES[1, 2, 3]
    assert np.allclose(gemmiGrid.get_position(*node).tolist(), node @ STEPS, atol=1e-5)


def test_rejected_write_preserves_file(tmp_path):
    (tmp_path / "map.mrc").write_text("earlier")
    for name, message in (("map.mrc", "first along x"), ("map.cube", "suffix")):
        with pytest.raises(ValueError, match=message):
            gb.Grid(VALUES, [0, 0, 0], STEPS[::-1]).write(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<i2"])
def test_mrc_axis_order(tmp_path, axes, dtype):
    with mrcfile.new(
        tmp_path / "map.mrc", np.ascontiguousarray((2 * VALUES).transpose(axes).T, dtype)
    ) as file:
        header = file.header
        header.ispg = 0
        header.mapc, header.mapr, header.maps = np.add(axes, 1)
        header.nxstart, header.nystart, header.nzstart = np.array([5, -6, 7])[list(axes)]
        header.mx, header.my, header.mz = 10, 20, 30
        header.cella = (10, 40, 90)
    grid = gb.Grid.read(tmp_path / "map.mrc")
    assert np.array_equal(grid.values, 2 * VALUES)
    assert np.allclose(grid.steps._value, np.diag([0.1, 0.2, 0.3]))
    assert np.allclose(grid.origin._value, [0.5, -1.2, 2.1])


@pytest.mark.parametrize(
    ("text", "angstromsPerUnit"),
    [
        (CUBE_TEXT, 0.529177),
        (CUBE_TEXT.replace("\n", "\r\n"), 0.529177),
        (CUBE_TEXT.replace("\n2 1", "\n-2 1"), 1),
        (CUBE_TEXT.replace("\n1 1.0", "\n-1 1.0").replace("0 0 0\n", "0 0 0\n1 21\n"), 0.529177),
    ],
)
def test_cubes(tmp_path, text, angstromsPerUnit):
    (tmp_path / "map.cube").write_bytes(text.encode())
    assertMatchesSample(gb.Grid.read(tmp_path / "map.cube"), angstromsPerUnit)


def test_multiple_orbitals_are_rejected(tmp_path):
    (tmp_path / "map.cube").write_text(
        CUBE_TEXT.replace("\n1 1.0", "\n-1 1.0").replace("0 0 0\n", "0 0 0\n2 21 22\n")
    )
    with pytest.raises(ValueError, match=r"map.cube: the file has 2 values at each node"):
        gb.Grid.read(tmp_path / "map.cube")


def test_fortran_exponents(tmp_path):
    header = "\n\n0 0 0 0\n1 0.1D+01 0 0\n1 0 1 0\n5 0 0 1\n"
    (tmp_path / "map.cube").write_text(header + " 0.33004-101 -0.12000+101 0.15D+01 -2.5d-3 0.1E-100\n")
    grid = gb.Grid.read(tmp_path / "map.cube")
    assert grid.values.ravel().tolist() == [0.33004e-101, -0.12e101, 1.5, -2.5e-3, 0.1e-100]
    assert grid.steps._value[0, 0] == pytest.approx(0.0529177)


def test_decimal_comma_in_cube_header(tmp_path):
    (tmp_path / "map.cube").write_text(CUBE_TEXT.replace("3 0.5 2 0", "3 0,5 2 0"))
    with pytest.raises(ValueError, match=r"map\.cube, line 5: .*decimal commas"):
        gb.Grid.read(tmp_path / "map.cube")


@pytest.mark.parametrize("name", ["map.xplor", "map.txt.gz"])
def test_unknown_suffix_is_rejected(tmp_path, name):
    (tmp_path / name).write_text(DX_TEXT)
    with pytest.raises(ValueError, match=rf"{name}: the suffix is .*\.dx"):
        gb.Grid.read(tmp_path / name)


@pytest.mark.parametrize("byteOrder", "<>")
@pytest.mark.parametrize(
    ("imodFlags", "maximum", "dtype"),
    [(0, 0, np.uint8), (8, 230, np.uint8), (9, 230, np.int8), (None, 230, np.uint8), (None, 120, np.int8)],
)
def test_mrc_byte_signedness(tmp_path, byteOrder, imodFlags, maximum, dtype):
    """The header has no machine stamp."""
    expected = (10 * np.arange(24)).astype(dtype).reshape(2, 3, 4)
    fields = [4, 3, 2, 0, 0, 0, 0, 4, 3, 2, 4, 3, 2, 90, 90, 90, 1, 2, 3, 0, maximum]
    header = bytearray(struct.pack(f"{byteOrder}10i6f3i2f", *fields).ljust(1024, b"\0"))
    if imodFlags is not None:
        struct.pack_into(f"{byteOrder}2i", header, 152, 1146047817, imodFlags)
    (tmp_path / "map.mrc").write_bytes(header + expected.tobytes())
    assert np.array_equal(gb.Grid.read(tmp_path / "map.mrc").values, expected.T)
