"""Corrupted and oversized files of every format. Each must quickly raise an error with its path."""

import gzip
import io
import json
import resource
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import meshio
import numpy as np
import openmm
import pytest
import trimesh
from hypothesis import example, given, settings
from hypothesis import strategies as st

import openmmgridbody as gb
from conftest import VILLIN
from experiments import LONG
from openmmgridbody._bindings import xml_validation
from openmmgridbody._builders.hydropro import readHydropro
from openmmgridbody._builders.meshes import readSolid
from openmmgridbody._builders.structure.pqr import readPqr
from openmmgridbody._builders.structure.structures import readStructure
from samples import PQR, PROJECT, STEPS, VALUES, createSmallModel, writeProject

STORED = Path(__file__).parent / "stored"
TOPOLOGY = {
    "table.dat": "0 1\n90 2\n180 0\n270 1\n",
    "Bonds": "BOND REPLACE 0 2 table.dat\n",
    "Groups": "GROUP 0 1\n",
    "Restraints": "RESTRAINT 3 1 0 0 0\n",
    "ProductPotentials": "P 0 1 table.dat 0 1 2 3 table.dat\n",
    "Particles": "ATOM 0 ion 1 2 3\nATOM 1 ion 4 5 6\n",
    "attached.txt": "ion 1 0 0\n",
}
KEYWORDS = "attachedParticles attached.txt\ntabulatedPotential 1\n"
KEYWORDS += "tabulatedFile 0@0@table.dat\ntabulatedBondFile table.dat\n"
READERS = {
    **dict.fromkeys(["a.dx", "a.mrc", "a.cube", "a.dx.gz"], gb.Grid.read),
    **dict.fromkeys(["a.stl", "a.obj", "a.msh"], readSolid),
    "a.pdb": lambda path: readStructure(path, [], 7, None),
    "a.pqr": lambda path: readPqr(path, []),
    "a-res.txt": readHydropro,
    "a.npz": gb.BodyType.load,
    "a.poses": gb.BodyTrajectory.read,
    **dict.fromkeys(
        ["project.bd", "bodies.txt", *TOPOLOGY], lambda path: gb.ArbdProject(path.parent / "project.bd")
    ),
}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    directory = tmp_path_factory.mktemp("samples")
    for name in ("a.dx", "a.mrc", "a.dx.gz"):
        gb.Grid(VALUES, [0, 0, 0], STEPS).write(directory / name)
    for name in ("a.stl", "a.obj"):
        trimesh.creation.box().export(directory / name)
    meshio.gmsh.write(
        directory / "a.msh", meshio.Mesh(np.eye(4, 3), [("tetra", [range(4)])]), "2.2", binary=False
    )
    texts = {
        "a.cube": "\n\n0 0 0 0\n1 1 0 0\n1 0 1 0\n2 0 0 1\n3.5 4.5\n",
        "a.pdb": "".join(VILLIN.read_text().splitlines(True)[:40]),
        "a.pqr": PQR,
        "a-res.txt": "Temperature: 20.0\nGeneralized (6x6) diffusion matrix\n" + " 1.0E-06" * 36,
    }
    for name, text in (texts | TOPOLOGY).items():
        (directory / name).write_text(text)
    for name, source in (("a.npz", "type-1.npz"), ("a.poses", "poses-1.poses")):
        (directory / name).write_bytes((STORED / source).read_bytes())
    writeProject(
        directory,
        PROJECT + KEYWORDS + "".join(f"input{name} {name}\n" for name in TOPOLOGY if "." not in name),
    )
    for name, read in READERS.items():
        read(directory / name)
    return directory


EDITS = st.lists(
    st.tuples(
        st.integers(0, 200) | st.integers(0, 10**4),
        st.sampled_from([0, 1, 2, 4, 10**6]),
        st.sampled_from([b"", b"0", b"-1", b"1e99", b"nan", b"99999", b" ", b"\n", b"#", b"\xff\xff\xff\x7f"])
        | st.binary(max_size=4),
    ),
    min_size=1,
    max_size=3,
)


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=3000 if LONG else 60)
@given(edits=EDITS)
@example(edits=[(40, 0, b"\n")])
@example(edits=[(212, 0, b"\xff\xff\xff\x7f")])
@example(edits=[(216, 0, b"\xff\xff\xff\x7f")])
@example(edits=[(1768, 1, b"0")])
def test_random_corruption(samples, name, edits):
    original = content = (samples / name).read_bytes()
    for offset, length, insertion in edits:
        offset %= len(content) + 1
        content = content[:offset] + insertion + content[offset + length :]
    (samples / name).write_bytes(content)
    try:
        with warnings.catch_warnings(action="ignore"):
            READERS[name](samples / name)
    except (ValueError, FileNotFoundError) as error:
        assert str(samples) in str(error)
    finally:
        (samples / name).write_bytes(original)


def test_invalid_sizes_under_memory_limit(samples, tmp_path):
    def createGzipBomb(start, pattern):
        """Return gzip data that decompresses to 4 GiB, by repeating one compressed member."""
        return gzip.compress(start) + gzip.compress(pattern * ((1 << 24) // len(pattern))) * 256

    dx, mrc = ((samples / name).read_bytes() for name in ("a.dx", "a.mrc"))
    header = dx[: dx.index(b"follows") + 8]
    largest = header.replace(b"2 3 4", b"640 640 640").replace(b"items 24", b"")
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as stream, stream.open("header.npy", "w") as entry:
        np.lib.format.write_array_header_1_0(
            entry, {"descr": "<f8", "fortran_order": False, "shape": (90000,) * 3}
        )
    files = {
        **{f"empty{name}": b"" for name in READERS if name.startswith(("a.", "a-"))},
        **{
            f"truncated{name}": (samples / name).read_bytes()[:-160]
            for name in ("a.mrc", "a.dx.gz", "a.stl", "a.npz", "a.pqr")
        },
        "hugea.dx": dx.replace(b"2 3 4", b"90000 90000 90000"),
        "hugea.cube": b"\n\n0 0 0 0\n90000 1 0 0\n90000 0 1 0\n90000 0 0 1\n1\n",
        "hugea.mrc": np.int32([90000] * 3).tobytes() + mrc[12:],
        "hugea.npz": archive.getvalue(),
        "hugea.stl": bytes(80) + b"\xff\xff\xff\x7f" + bytes(50),
        "hugea.msh": b"$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n900000000000\n1 0 0 0\n",
        "hugea.poses": json.dumps(
            {"format": "OpenMM-GridBody poses", "version": 1, "bodies": 10**12}
        ).encode(),
        "shorta.dx": largest + b"1 2 3\n",
        "shorta.mrc": np.int32([640] * 3).tobytes() + mrc[12:],
        "blanksa.dx.gz": createGzipBomb(largest, b" "),
        "commenta.dx.gz": createGzipBomb(largest + b"#", b"x"),
        "zerosa.dx.gz": createGzipBomb(header, b"0\n"),
        **{
            f"bomb{name}.gz": createGzipBomb(b"", b"\n")
            for name in ("a.dx", "a.cube", "a.mrc", "a.pdb", "a.pqr", "a.obj", "a.stl")
        },
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    script = (
        "import pathlib, sys, test_bad_input\n"
        "for path in pathlib.Path(sys.argv[1]).iterdir():\n"
        "    try:\n"
        "        next(read for key, read in test_bad_input.READERS.items() if key in path.name)(path)\n"
        "    except ValueError as error:\n"
        "        print(path.name, path.name in str(error))\n"
    )
    result = subprocess.run(
        [sys.executable, "-c", script, tmp_path],
        cwd=Path(__file__).parent,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (3 << 29,) * 2),
        capture_output=True,
        text=True,
        check=False,
    )
    assert sorted(result.stdout.splitlines()) == sorted(f"{name} True" for name in files), result.stderr


def test_oversized_xml_is_rejected(monkeypatch):
    monkeypatch.setattr(xml_validation, "_MAX_XML_BYTES", 1000)
    with pytest.raises(openmm.OpenMMException, match=r"cannot read more.*files of their own"):
        openmm.XmlSerializer.serialize(createSmallModel().system)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("openmm.__version__ = '8.7.0'", "and 8.7.0 is installed. Install openmm==8.6"),
        (
            "sys.modules['swig_runtime_data4'] = sys.modules.pop('swig_runtime_data5')",
            "has version 4. Install openmm==8.6",
        ),
        ("sys.modules['openmmgridbody._extension'] = None", "does not fit this OpenMM"),
    ],
)
def test_openmm_version_mismatch(statement, message):
    script = f"import sys, openmm; {statement}; import openmmgridbody"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert message in result.stderr
