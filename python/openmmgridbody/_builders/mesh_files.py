"""The vertices and cells of STL, OBJ and Gmsh files."""

import io
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .._util.compression import PathLike, getSuffix, readBytes
from .._util.optional import requireExtra
from .._util.text import readLines, requireText
from .._util.units import Array
from .polygons import Faces, triangulatePolygons

with requireExtra("mesh", "A body from a mesh"):
    import meshio
    from trimesh.exchange import stl

_STL_HEADER_BYTES = 84
# meshio fails on names that are not UTF-8, and on entities of which only some are in a physical group.
_UNUSED_GMSH_SECTIONS = re.compile(rb"\$(Comments|PhysicalNames|Entities)\s.*?(\$End\1\s*|\Z)", re.DOTALL)


def readCells(path: PathLike) -> tuple[Array, Faces]:
    """Return N x 3 vertices, and the indices of the corners of triangles or of tetrahedra."""
    readers = {".stl": _readStl, ".obj": _readObj, ".msh": _readGmsh}
    suffix = getSuffix(path)
    if suffix not in readers:
        raise ValueError(f"{path}: the suffix is {suffix!r}; expected .stl, .obj or .msh.")
    vertices, cells = readers[suffix](path)
    if len(cells) == 0 or cells.min() < 0 or cells.max() >= len(vertices) or not np.isfinite(vertices).all():
        raise ValueError(
            f"{path}: invalid or truncated mesh with {len(cells)} cells and {len(vertices)} vertices; "
            "expected triangles or tetrahedra with valid indices and finite coordinates."
        )
    return vertices, cells


def _readStatements(path: PathLike, keywords: tuple[str, ...]) -> Iterator[tuple[int, str, list[str]]]:
    """Yield the line number, keyword and arguments of each statement with one of `keywords`."""
    lines = enumerate((line.partition("#")[0].rstrip() for line in readLines(path)), 1)
    for lineNumber, line in lines:
        tokens = line.lower().removesuffix("\\").split()
        # Only these statements are continued: a name or a path in another may end in a backslash.
        if tokens and tokens[0] in keywords:
            while line.endswith("\\"):
                line = next(lines, (0, ""))[1]
                tokens += line.removesuffix("\\").split()
            yield lineNumber, tokens[0], tokens[1:]


def _parseVertex(path: PathLike, lineNumber: int, tokens: list[str]) -> tuple[float, float, float]:
    """Parse three coordinates, and ignore a weight or a color that follows them."""
    try:
        x, y, z = map(float, tokens[:3])
    except ValueError:
        raise ValueError(
            f"{path}, line {lineNumber}: the vertex is {' '.join(tokens)[:80]!r}; expected three numbers, "
            "with decimal points and no commas."
        ) from None
    return x, y, z


def _readObj(path: PathLike) -> tuple[Array, Faces]:
    """Read an OBJ file. trimesh splits polygons as if convex, and meshio misreads negative indices."""
    vertices: list[tuple[float, float, float]] = []
    polygons: dict[int, list[int]] = {}
    for lineNumber, keyword, tokens in _readStatements(path, ("v", "f")):
        if keyword == "v":
            vertices.append(_parseVertex(path, lineNumber, tokens))
            continue
        try:
            indices = [int(token.partition("/")[0]) for token in tokens]
        except ValueError:
            indices = []
        if len(indices) < 3 or 0 in indices:
            raise ValueError(
                f"{path}, line {lineNumber}: the face is {' '.join(tokens)[:80]!r}; expected three or more "
                "nonzero vertex indices."
            )
        # A negative index is relative to the vertices that precede the face.
        polygons[lineNumber] = [index - 1 if index > 0 else index + len(vertices) for index in indices]
    for lineNumber, indices in polygons.items():
        if min(indices) < 0 or max(indices) >= len(vertices):
            raise ValueError(
                f"{path}, line {lineNumber}: a vertex index is out of range for {len(vertices)} vertices."
            )
    points = np.array(vertices, float).reshape(-1, 3)
    return points, triangulatePolygons(path, points, polygons)


def _readStl(path: PathLike) -> tuple[Array, Faces]:
    content = readBytes(path)
    # A binary header may start with "solid" too, but its count of triangles has a zero byte.
    if b"\0" in content[:_STL_HEADER_BYTES]:
        try:
            vertices = np.array(stl.load_stl_binary(io.BytesIO(content)).get("vertices", []), float)
        except stl.HeaderError as error:
            raise ValueError(f"{path}: invalid or truncated binary STL file ({error}).") from None
    else:
        # trimesh finds keywords inside the names of solids, and needs those names to be UTF-8.
        statements = _readStatements(path, ("vertex",))
        vertices = np.array([_parseVertex(path, lineNumber, tokens) for lineNumber, _, tokens in statements])
    if len(vertices) % 3 != 0:
        raise ValueError(
            f"{path}: invalid or truncated STL file; the vertex count {len(vertices)} is not a multiple of 3."
        )
    return vertices.reshape(-1, 3), np.arange(len(vertices), dtype=np.int64).reshape(-1, 3)


def _readGmsh(path: PathLike) -> tuple[Array, Faces]:
    content = readBytes(path)
    if not re.search(rb"\$MeshFormat\s+\S+\s+1\s", content):
        content = b"\n".join(requireText(path, content).splitlines()) + b"\n"
    # meshio reads only from a file descriptor.
    with tempfile.TemporaryDirectory() as directory:
        temporaryPath = Path(directory) / "mesh.msh"
        temporaryPath.write_bytes(_UNUSED_GMSH_SECTIONS.sub(b"", content).lstrip())
        try:
            mesh = meshio.gmsh.read(temporaryPath)
        # meshio raises exceptions of many types for a damaged file.
        except Exception as error:
            raise ValueError(f"{path}: invalid or truncated Gmsh file ({error!r}).") from None
    dimension = max((block.dim for block in mesh.cells), default=2)
    blocks = [block for block in mesh.cells if block.dim == max(dimension, 2)]
    if unsupportedTypes := {
        block.type for block in blocks if not block.type.startswith(("tetra", "triangle"))
    }:
        raise ValueError(
            f"{path}: the mesh has cells of type {min(unsupportedTypes)}; expected tetrahedra or triangles."
        )
    # Elements of higher order list their corners first.
    corners = [block.data[:, : dimension + 1] for block in blocks] or [np.empty((0, 3))]
    cells = np.concatenate(corners).astype(np.int64)
    # Version 2 of the format repeats an element for each physical group that it is in.
    firstIndices = np.unique(np.sort(cells), axis=0, return_index=True)[1]
    return np.array(mesh.points, float), cells[np.sort(firstIndices)]
