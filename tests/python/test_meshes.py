import gzip
import itertools
import sys

import meshio
import numpy as np
import pytest
import trimesh
from openmm import unit
from scipy.spatial.transform import Rotation

import openmmgridbody as gb
from openmmgridbody._builders.meshes import readSolid

DENSITY = 2 * unit.dalton / unit.nanometer**3
BOX = trimesh.creation.box([2, 3, 4])
CORNERS = np.array([[0, 0, 0], [2, 0, 0], [0, 3, 0], [0, 0, 4], [0, 0, -4], [0.1, 0.1, 5]], float)


def writeGmsh(path, cells, kind="tetra"):
    meshio.gmsh.write(path, meshio.Mesh(CORNERS, [(kind, np.array(cells))]), "2.2", binary=False)
    return path


def test_box_properties(tmp_path):
    BOX.export(tmp_path / "box.stl")
    box = gb.BodyType.fromMesh(tmp_path / "box.stl", 10 * unit.angstrom, DENSITY)
    assert box.mass._value == pytest.approx(48)
    assert np.allclose(box.inertia._value, np.diag([25, 20, 13]) * 4)
    assert box.densities["contact"].values.sum() == pytest.approx(24, rel=0.01)
    faceDistances = np.abs(box.potentials["distance"].positions._value) - [1, 1.5, 2]
    expected = np.linalg.norm(np.maximum(faceDistances, 0), axis=-1) + np.minimum(
        faceDistances.max(axis=-1), 0
    )
    assert np.allclose(box.potentials["distance"].values, expected, atol=1e-9)
    assert "charge" not in box.potentials


def test_export_variants(tmp_path):
    text = BOX.export(file_type="stl_ascii")
    mixed = np.where(np.arange(12)[:, None] % 3 == 0, BOX.faces[:, ::-1], BOX.faces)
    vertices = "".join(f"v {x} {y} {z}\n" for x in (0, 2) for y in (0, 3) for z in (0, 4))
    quads = ("1 2 4 3", "5 7 8 6", "1 5 6 2", "3 4 8 7", "1 3 7 5", "2 6 8 4")
    faces = "".join(f"f {quad.replace(' ', '//1 ')}//1\n" for quad in quads)
    for name, content in {
        "a.STL": text.replace("\n", "\r\n").encode(),
        "b.stl.gz": gzip.compress(BOX.export(file_type="stl")),
        "c.stl": trimesh.Trimesh(BOX.vertices, BOX.faces[:, ::-1]).export(file_type="stl"),
        "d.stl": trimesh.Trimesh(BOX.vertices, mixed).export(file_type="stl"),
        "e.obj": f"\ufeff# A box\nmtllib absent.mtl\no box\n{vertices}vn 0 0 1\nusemtl red\n{faces}".encode(),
    }.items():
        (tmp_path / name).write_bytes(content)
        assert readSolid(tmp_path / name).computeMoments()[0] == pytest.approx(24), name


@pytest.mark.parametrize("isInverted", [False, True])
def test_cavity(tmp_path, isInverted):
    inner = trimesh.Trimesh(BOX.vertices / 2, BOX.faces[:, :: -1 if isInverted else 1])
    separate = trimesh.Trimesh(BOX.vertices + 9, inner.faces)
    trimesh.util.concatenate([BOX, inner, separate]).export(tmp_path / "hollow.stl")
    solid = readSolid(tmp_path / "hollow.stl")
    assert solid.computeMoments()[0] == pytest.approx(24 - 3 + 24)
    assert np.allclose(
        solid.computeSignedDistances(np.array([[0, 0, 0], [0.8, 0, 0], [9, 9, 9]])), [0.5, -0.2, -1]
    )


def test_inverted_tetrahedra(tmp_path):
    solid = readSolid(writeGmsh(tmp_path / "two.msh", [[0, 1, 2, 3], [0, 1, 2, 4]]))
    assert len(solid.faces) == 6
    assert solid.computeMoments()[0] == pytest.approx(8)


def test_public_meshes(data):
    for name, volume in {
        "unit_sphere.STL": 4.15274,
        "7_8ths_cube.stl": 56000,
        "box.msh": 1,
        "quadratic_sphere_tet.msh": 0.505397,
    }.items():
        assert readSolid(data / "public" / "mesh" / name).computeMoments()[0] == pytest.approx(
            volume, rel=1e-5
        )
    # Its two boxes have faces that point both ways, so the sum of signed volumes is not their volume.
    components = trimesh.load_mesh(data / "public" / "mesh" / "multibody.stl").split(repair=False)
    volume = readSolid(data / "public" / "mesh" / "multibody.stl").computeMoments()[0]
    assert volume == pytest.approx(sum(component.convex_hull.volume for component in components), rel=1e-3)


def test_invalid_meshes(tmp_path):
    trimesh.Trimesh(BOX.vertices, BOX.faces[1:]).export(tmp_path / "open.stl")
    trimesh.util.concatenate([BOX, trimesh.Trimesh(BOX.vertices + 0.7, BOX.faces)]).export(
        tmp_path / "both.stl"
    )
    writeGmsh(tmp_path / "three.msh", [[0, 1, 2, 3], [0, 1, 2, 4], [0, 1, 2, 5]])
    writeGmsh(tmp_path / "wedge.msh", [range(6)], "wedge")
    (tmp_path / "truncated.stl").write_bytes(BOX.export(file_type="stl")[:-20])
    (tmp_path / "empty.msh").write_text("")
    BOX.export(tmp_path / "box.ply")
    for name, message in {
        "open.stl": "open along 3 edges",
        "both.stl": "overlaps another",
        "three.msh": "shared by 3 tetrahedra",
        "wedge.msh": "type wedge",
        "truncated.stl": "truncated",
        "empty.msh": "truncated",
        "box.ply": "suffix",
    }.items():
        with pytest.raises(ValueError, match=f"{name}: .*({message})"):
            gb.BodyType.fromMesh(tmp_path / name, unit.nanometer, DENSITY)
    with pytest.raises(TypeError, match=r"density is 1\.2; the value must have a unit"):
        gb.BodyType.fromMesh(tmp_path / "open.stl", unit.nanometer, 1.2)


def test_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "igl", None)
    monkeypatch.delitem(sys.modules, "openmmgridbody._builders.meshes")
    monkeypatch.delattr("openmmgridbody._builders.meshes")
    with pytest.raises(ImportError, match=r"igl.*openmm-gridbody\[mesh\]"):
        gb.BodyType.fromMesh("box.stl", unit.nanometer, DENSITY)


TETRAHEDRON = "v 0 0 0\nv 2 0 0\nv 0 3 0\nv 0 0 4\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 1 4 3\n"
RELATIVE = TETRAHEDRON.partition("f")[0] + "f -4 -2 -3\nf -4 -3 -1\nf -3 -2 -1\nf -4 -1 -2\n"
STL = trimesh.convex.convex_hull(CORNERS[:4]).export(file_type="stl_ascii")


@pytest.mark.parametrize(
    ("name", "text", "volume"),
    [
        ("latin1.obj", "# Würfel\no Würfel\n" + TETRAHEDRON, 4),
        ("tabs.obj", "  " + TETRAHEDRON.replace(" ", "\t").replace("\n", " # f 1\n  "), 4),
        ("cr.obj", TETRAHEDRON.replace("\n", "\r"), 4),
        ("continued.obj", "# C:\\meshes\\\n" + TETRAHEDRON.replace(" ", " \\\r\n"), 4),
        ("colors.obj", TETRAHEDRON.replace("\nv", " 0.5 0.5 0.5\nv", 2), 4),
        ("relative.obj", RELATIVE + RELATIVE.replace("v ", "v 1") + "v 50 50 50\n", 8),
        ("latin1.stl", STL.replace("solid", "solid Würfel"), 4),
        ("keywords.stl", "solid vertex\nendsolid vertex solid\n" + STL.replace("solid", "solid vertex"), 4),
        ("cr.stl", STL.upper().replace("\n", "\r\t"), 4),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_text_variants(tmp_path, name, text, volume):
    (tmp_path / name).write_bytes(text.encode("latin-1"))
    assert readSolid(tmp_path / name).computeMoments()[0] == pytest.approx(volume)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("v 2 0 0", "v 2,5 0,0 0,0", "line 2: .*decimal points"),
        ("v 2 0 0", "v 2 0", "line 2: .*three numbers"),
        ("f 1 2 4", "f 0 1 3", "line 6: .*nonzero"),
        ("f 1 2 4", "f 1 2 5", "line 6: .*out of range"),
        ("f 1 2 4", "f 1 2 -5", "line 6: .*out of range"),
        ("f 1 2 4", "v 2 2 0\nf 1 5 2 3", "line 7: .*intersects itself"),
    ],
)
def test_obj_error_line_numbers(tmp_path, old, new, message):
    (tmp_path / "bad.obj").write_text(TETRAHEDRON.replace(old, new))
    with pytest.raises(ValueError, match=f"bad.obj, {message}"):
        readSolid(tmp_path / "bad.obj")


@pytest.mark.parametrize(
    ("rings", "area", "perimeter"),
    [
        ([[(0, 0), (4, 0), (4, 4), (3, 4), (3, 1), (1, 1), (1, 4), (0, 4)]], 10, 22),
        ([[(0, 0), (4, 3), (0, 6), (4 - 7 / 4, 3)]], 5.25, 17.5),
        ([[(0, 0), (1, 0), (2, 0), (3, 0), (3, 1), (1, 1), (1, 2), (1, 3), (0, 3)]], 5, 12),
        ([[(0, 0), (4, 0), (4, 4), (0, 4)], [(1, 1), (1, 3), (3, 3), (3, 1)]], 12, 24),
    ],
    ids=["slot", "dart", "collinear", "hole"],
)
def test_concave_polygons(tmp_path, rings, area, perimeter):
    """Read a prism of height 2 in random orientations, starting its end faces at each corner."""
    outline = [point for ring in rings for point in [*ring, *ring[: len(rings) - 1]]]
    points = sorted(set(outline))
    bottom = np.array([points.index(point) + 1 for point in outline])
    sides = [
        [first, second, second + len(points), first + len(points)]
        for ring in rings
        for first, second in itertools.pairwise(points.index(point) + 1 for point in [*ring, ring[0]])
    ]
    for start in range(len(outline)):
        rotation = Rotation.random(random_state=start) if start else Rotation.identity()
        vertices = rotation.apply([(*point, z) for z in (0, 2) for point in points])
        faces = [*sides, np.roll(bottom, start)[::-1], np.roll(bottom, start) + len(points)]
        (tmp_path / "prism.obj").write_text(
            "".join(f"v {x:.6f} {y:.6f} {z:.6f}\n" for x, y, z in vertices)
            + "".join(f"f {' '.join(map(str, face))}\n" for face in faces)
        )
        mesh = trimesh.Trimesh(*readSolid(tmp_path / "prism.obj"))
        assert (mesh.volume, mesh.area) == pytest.approx((2 * area, 2 * area + 2 * perimeter), rel=1e-5)


def test_collinear_corners_shared_by_polygons(tmp_path):
    """Each edge of a tetrahedron has two further vertices."""
    rng = np.random.default_rng(0)
    for seed in range(30):
        corners = Rotation.random(random_state=seed).apply(CORNERS[:4]) if seed else CORNERS[:4]
        lines = []
        for face in itertools.combinations(corners, 3):
            edges = itertools.pairwise([*face, face[0]])
            points = [((3 - step) * start + step * end) / 3 for start, end in edges for step in range(3)]
            lines += [f"v {x:.6f} {y:.6f} {z:.6f}" for x, y, z in np.roll(points, rng.integers(9), axis=0)]
            lines.append("f " + " ".join(map(str, range(-9, 0))))
        (tmp_path / "solid.obj").write_text("\n".join(lines))
        mesh = trimesh.Trimesh(*readSolid(tmp_path / "solid.obj"))
        assert (mesh.volume, mesh.area) == pytest.approx((4, 13 + np.sqrt(61)), rel=1e-5), seed


@pytest.mark.parametrize("offset", [[2, 3, 4], [2, 3, 0], [2, 0, 0]], ids=["vertex", "edge", "face"])
def test_touching_solids_with_opposite_windings(tmp_path, offset):
    mirrored = BOX.vertices * np.where(offset, -1, 1) + offset
    faces = BOX.faces[:, ::-1] if np.count_nonzero(offset) == 2 else BOX.faces
    trimesh.util.concatenate([BOX, trimesh.Trimesh(mirrored, faces)]).export(tmp_path / "pair.stl")
    solid = readSolid(tmp_path / "pair.stl")
    assert solid.computeMoments()[0] == pytest.approx(48)
    assert solid.computeSignedDistances(np.array([[0.9, 0, 0]])) == pytest.approx(
        -1.5 if offset[1] == 0 else -0.1
    )


def test_duplicated_surface_is_rejected(tmp_path):
    trimesh.util.concatenate([BOX, BOX]).export(tmp_path / "twice.stl")
    with pytest.raises(ValueError, match=r"twice\.stl: .*listed twice"):
        readSolid(tmp_path / "twice.stl")


@pytest.mark.parametrize("version", ["2.2", "4.1"])
@pytest.mark.parametrize("isBinary", [False, True])
def test_gmsh_variants(tmp_path, version, isBinary):
    """The element is repeated, as it is for a second physical group."""
    mesh = meshio.Mesh(CORNERS, [("tetra", np.array([range(4)] * 2))])
    meshio.gmsh.write(tmp_path / "solid.msh", mesh, version, binary=isBinary)
    names = b'$EndMeshFormat\n$PhysicalNames\n1\n3 1 "W\xfcrfel"\n$EndPhysicalNames\n'
    content = (tmp_path / "solid.msh").read_bytes().replace(b"$EndMeshFormat\n", names)
    content = content if isBinary else b"\xef\xbb\xbf" + content.replace(b"\n", b"\r")
    (tmp_path / "solid.msh.gz").write_bytes(gzip.compress(content))
    assert readSolid(tmp_path / "solid.msh.gz").computeMoments()[0] == pytest.approx(4)
