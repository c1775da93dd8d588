"""Tables, coordinate files and the text of ARBD projects."""

import numpy as np
import pytest

import openmmgridbody as gb
from openmmgridbody._arbd.tables import readBondedTable, readPairTable
from openmmgridbody._io.tables import readTable
from openmmgridbody._util.text import readLines
from samples import PROJECT, writeProject

KINDS = ["pair", "bond", "angle", "dihedral"]


def readPotentialTable(path, kind):
    return readPairTable(path, 1000, 0) if kind == "pair" else readBondedTable(path, kind)


@pytest.mark.parametrize(
    "row",
    [
        "1\t2.5\t-3",
        "1 2.5 -3,",
        "1,2.5,-3",
        "1, 2.5, -3,",
        "1 , 2.5 , -3 # 1,5",
        "1,2.5,-3,7",
        "1.0,2.5, -3",
        "1,25e-1,-3",
    ],
)
def test_field_separators(tmp_path, row):
    (tmp_path / "table.txt").write_text(f"# x, y, z\n,,\n{row}\n")
    assert readTable(tmp_path / "table.txt", 3).tolist() == [[1, 2.5, -3]]


@pytest.mark.parametrize(
    "row",
    [
        *(
            "0,5\t0,25\t0,125",
            "1 2 3,5",
            "0,5;0,25;0,125",
            "0,5, 0,25, 0,125",
            "0,5,0,25,0,125",
            ",5 ,25 ,125",
        ),
        *("1,5E-01 2,0E+00 1,0E+00", '"0,5","1","2"', "1,234.5 2.0 3.0", "1,,2,3", "1, 2, 3,5"),
    ],
)
def test_ambiguous_commas_are_rejected(tmp_path, row):
    (tmp_path / "table.txt").write_text(f"# x y z\n1 2 3\n{row}\n")
    with pytest.raises(ValueError, match=r"table\.txt, line 3: "):
        readTable(tmp_path / "table.txt", 3)


@pytest.mark.parametrize(
    ("keywords", "row"),
    [
        ("cutoff 10,5", ""),
        ("restartCoordinates input.txt", "0 1,5 2 3"),
        ("inputParticles input.txt", "ATOM 0 ion 1,5 2 3"),
        ("attachedParticles input.txt", "ion 1,5 2 3"),
        ("restartRBCoordinates input.txt", "0 dipole#0 1,5 0 0 1 0 0 0 1 0 0 0 1"),
        ("tabulatedPotential 1\ninputRestraints input.txt", "RESTRAINT 0 1,5 0 0 0"),
        ("tabulatedPotential 1\ntabulatedFile 0@0@input.txt", "0 1,5\n1 0,5"),
    ],
)
def test_decimal_commas_in_projects(tmp_path, keywords, row):
    (tmp_path / "input.txt").write_text(row)
    with pytest.raises(ValueError, match=r"(input\.txt, line 1|project\.bd, line 26): .*comma"):
        gb.ArbdProject(writeProject(tmp_path, PROJECT + keywords))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "points",
    [
        np.r_[np.arange(0, 2, 0.5), np.arange(2, 361, 0.7)],
        np.r_[np.arange(0, 180, 10), np.arange(180, 361, 12)],
        np.r_[np.arange(0, 180, 1), np.arange(180, 361, 1.01)],
        np.r_[0, 0.5, 1.1, np.arange(1.5, 361, 0.5)],
        np.delete(np.arange(0, 361, 0.01), 20000),
        np.geomspace(1000, 1400, 100) - 1000,
    ],
    ids=["wider", "integers", "one_percent", "displaced_row", "missing_row", "geometric"],
)
def test_uneven_rows_are_rejected(tmp_path, kind, points):
    np.savetxt(tmp_path / "table.dat", np.c_[points, points], "%g")
    with pytest.raises(ValueError, match=r"table\.dat: .*evenly spaced"):
        readPotentialTable(tmp_path / "table.dat", kind)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("numberFormat", ["%.1f", "%.2f", "%.6f", "%.4g", "%.3e", "%.18e"])
@pytest.mark.parametrize("rowCount", [8, 98, 577, 1081])
def test_rounded_rows_use_arbd_step(tmp_path, kind, numberFormat, rowCount):
    points = np.linspace(0, 360, rowCount, dtype=np.float32)
    np.savetxt(tmp_path / "table.dat", np.c_[points, np.ones(rowCount)], numberFormat)
    isLength = kind in ("pair", "bond")
    expected = float(numberFormat % points[1]) / 10 if isLength else 2 * np.pi / (rowCount - 1)
    assert readPotentialTable(tmp_path / "table.dat", kind).step == pytest.approx(expected)


@pytest.mark.parametrize("keyword", ["restartCoordinates", "inputParticles"])
def test_empty_particle_file_is_rejected(tmp_path, keyword):
    (tmp_path / "empty.txt").write_text("")
    with pytest.raises(ValueError, match=r"empty\.txt has no rows; the types declare 2"):
        gb.ArbdProject(writeProject(tmp_path, f"{PROJECT}{keyword} empty.txt"))


@pytest.mark.parametrize("row", ["#DIV/0!\t2\t3", "#N/A,2,3", "1 2 3 #REF!"])
def test_spreadsheet_errors_are_rejected(tmp_path, row):
    (tmp_path / "table.txt").write_text(f"# No #N/A values\n{row}\n4 5 6\n")
    with pytest.raises(ValueError, match=r"table\.txt, line 2: .*spreadsheet error"):
        readTable(tmp_path / "table.txt", 3, optional=1)


def test_line_terminators_and_encodings(tmp_path):
    (tmp_path / "text").write_bytes(b"\xef\xbb\xbfa\r\nb\x0c\xc3\x85\rc\xc5\n\nd")
    assert readLines(tmp_path / "text") == ["a", "b\x0cÅ", "c\udcc5", "", "d"]


def test_latin1_names_in_a_project(tmp_path):
    path = writeProject(tmp_path)
    (tmp_path / "ions.txt").rename(tmp_path / "ions\udce9.txt")
    text = (
        PROJECT.replace("ions.", "ionsé.").replace("charge", "chargé").replace("Body dipole", "Body dipôle")
    )
    path.write_bytes(text.encode("latin-1"))
    project = gb.ArbdProject(path)
    assert list(project.bodyNames) == [r"dip\xf4le"]
    forces = gb.getBodyState(project.createSimulation("Reference").context).forces
    np.testing.assert_allclose(forces._value, [[-0.4 * 41.84, 0, 0]], atol=1e-9)
