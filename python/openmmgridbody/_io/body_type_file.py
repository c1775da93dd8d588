"""Reads and writes body types as NumPy .npz archives with a JSON header. See docs/file-formats.md."""

import io
import math
import zipfile
import zlib
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from openmm import unit

from .. import _native
from .._data.atoms import Atoms
from .._data.body_type_data import BodyTypeData, FarField, GridData, SiteSet
from .._data.solvent import Solvent, unwrapSolvent, wrapSolvent
from .._util.atomic_write import openAtomicWriter
from .._util.compression import PathLike
from .._util.units import NM, Array
from .versioned_header import FileFormat

# Version 2 adds the solvent and sites, and version 3 effective sites and the far field.
_FORMAT = FileFormat("OpenMM-GridBody body type", 3)
_SOLVENT_NUMBERS = ("ionicStrength", "temperature", "dielectric", "viscosity")
_MAX_ARRAY_BYTES = 8 * _native.Grid.MaxNodes + 4096
_ENCRYPTED_FLAG = 1


def writeBodyType(path: PathLike, data: BodyTypeData) -> None:
    """Write `data` to `path`, which is replaced atomically."""
    if Path(path).suffix.lower() == ".gz":
        raise ValueError(f"{path}: a body type file is already compressed, so its name must not end in .gz.")
    header: dict[str, Any] = {
        "name": data.name,
        "notes": data.notes,
        "center": data.center.tolist(),
        "mass": data.mass,
        "inertia": data.inertia.tolist(),
        "diffusion": data.diffusion.tolist(),
        "temperature": data.temperature,
        "hasAtoms": data.atoms is not None,
        "grids": [],
        "sites": [{"key": key} for key in data.sites]
        + [{"key": key, "isEffective": True} for key in data.effectiveSites],
    }
    if data.solvent is not None:
        solvent = unwrapSolvent(data.solvent)
        header["solvent"] = {
            name: getattr(solvent, name) for name in (*_SOLVENT_NUMBERS, "hasWaterViscosity")
        }
    arrays: dict[str, Any] = {}
    for role, grids in (("density", data.densities), ("potential", data.potentials)):
        for key, grid in grids.items():
            arrays[f"grid{len(header['grids'])}"] = grid.values
            geometry = {"origin": grid.origin.tolist(), "steps": grid.steps.tolist()}
            header["grids"].append({"role": role, "key": key, "hasUnit": grid.hasUnit, **geometry})
    for index, siteSet in enumerate([*data.sites.values(), *data.effectiveSites.values()]):
        arrays[f"sitePositions{index}"] = siteSet.positions.value_in_unit(NM)
        arrays[f"siteWeights{index}"] = siteSet.weights
    if data.farField is not None:
        (positions, arrays["farFieldCharges"]), coulombConstant, screening, cutoff = data.farField
        arrays["farFieldPositions"] = positions.value_in_unit(NM)
        header["farField"] = {"coulombConstant": coulombConstant, "screening": screening}
        if math.isfinite(cutoff):
            header["farField"]["cutoff"] = cutoff
    if data.atoms is not None:
        arrays |= {column.name: getattr(data.atoms, column.name) for column in fields(Atoms)}
    with openAtomicWriter(path) as stream:
        np.savez_compressed(stream, header=_FORMAT.encodeHeader(header), **arrays)


def readBodyType(path: PathLike) -> BodyTypeData:
    """Read a file that writeBodyType() wrote. Raise a ValueError that names `path` if it is damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            arrays = {
                entry.filename.removesuffix(".npy"): _readArray(archive, entry)
                for entry in archive.infolist()
            }
    # zipfile raises NotImplementedError for a damaged version number or flag.
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        raise createDamagedFileError(path, error) from None
    header = _FORMAT.decodeHeader(str(arrays.get("header", "")), path)
    try:
        return _decodeBodyType(header, arrays)
    except ValueError as error:
        raise createDamagedFileError(path, error) from None


def createDamagedFileError(path: PathLike, cause: Exception) -> ValueError:
    """Create the error that reports a damaged body type file."""
    return ValueError(f"{path}: the body type file is truncated or damaged ({cause}).")


def _readArray(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Any:
    if (
        entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        or entry.flag_bits & _ENCRYPTED_FLAG
        or not 0 <= entry.header_offset < archive.start_dir
    ):
        raise ValueError(f"{entry.filename} has an invalid compression method, flag or offset")
    if entry.file_size > _MAX_ARRAY_BYTES:
        raise ValueError(f"{entry.filename} has {entry.file_size} bytes; the limit is {_MAX_ARRAY_BYTES}")
    # Reading the complete entry verifies its checksum before NumPy parses it.
    content = archive.read(entry)
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if math.prod(shape) * dtype.itemsize > len(content):
        raise ValueError(f"{entry.filename} declares the shape {shape} but has only {len(content)} bytes")
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)


def _decodeBodyType(header: dict[str, Any], arrays: dict[str, Any]) -> BodyTypeData:
    gridsByRole: dict[str, dict[str, GridData]] = {"density": {}, "potential": {}}
    for index, entry in enumerate(_getField(header, "grids", list)):
        role, key = _getField(entry, "role", str), _getField(entry, "key", str)
        if role not in gridsByRole or key in gridsByRole[role]:
            raise ValueError(f"grid {index} has the unknown role {role!r} or the duplicate key {key!r}")
        gridsByRole[role][key] = GridData(
            _getNumbers(arrays, f"grid{index}", 3),
            _getNumbers(entry, "origin", 1),
            _getNumbers(entry, "steps", 2),
            _getField(entry, "hasUnit", bool),
        )
    sites: dict[str, SiteSet] = {}
    effectiveSites: dict[str, SiteSet] = {}
    for index, entry in enumerate(_getField(header, "sites", list) if "sites" in header else []):
        key = _getField(entry, "key", str)
        siteSet = _decodeSites(arrays, f"sitePositions{index}", f"siteWeights{index}")
        (effectiveSites if entry.get("isEffective") else sites)[key] = siteSet
    atoms = None
    if _getField(header, "hasAtoms", bool):
        atoms = Atoms(*(_getField(arrays, column.name, np.ndarray) for column in fields(Atoms)))
    return BodyTypeData(
        mass=float(_getNumbers(header, "mass", 0)),
        inertia=_getNumbers(header, "inertia", 2),
        diffusion=_getNumbers(header, "diffusion", 2),
        temperature=float(_getNumbers(header, "temperature", 0)),
        solvent=_decodeSolvent(header["solvent"]) if "solvent" in header else None,
        center=_getNumbers(header, "center", 1),
        densities=gridsByRole["density"],
        potentials=gridsByRole["potential"],
        sites=sites,
        effectiveSites=effectiveSites,
        farField=_decodeFarField(header["farField"], arrays) if "farField" in header else None,
        atoms=atoms,
        name=str(_getField(header, "name", object)),
        notes=tuple(_getField(header, "notes", list)),
    )


def _decodeSites(arrays: dict[str, Any], positionsName: str, weightsName: str) -> SiteSet:
    return SiteSet(
        unit.Quantity(_getNumbers(arrays, positionsName, 2), NM), _getNumbers(arrays, weightsName, 1)
    )


def _decodeFarField(record: Any, arrays: dict[str, Any]) -> FarField:
    return FarField(
        _decodeSites(arrays, "farFieldPositions", "farFieldCharges"),
        float(_getNumbers(record, "coulombConstant", 0)),
        float(_getNumbers(record, "screening", 0)),
        float(_getNumbers(record, "cutoff", 0)) if "cutoff" in record else math.inf,
    )


def _decodeSolvent(record: object) -> Solvent:
    native = _native.Solvent()
    for name in _SOLVENT_NUMBERS:
        setattr(native, name, float(_getNumbers(record, name, 0)))
    native.hasWaterViscosity = _getField(record, "hasWaterViscosity", bool)
    return wrapSolvent(native)


def _getField(record: object, name: str, expectedType: type) -> Any:
    if not (isinstance(record, dict) and name in record):
        raise ValueError(f"{name} is missing")
    if not isinstance(record[name], expectedType):
        raise ValueError(f"{name} is {record[name]!r}; expected a {expectedType.__name__}")
    return record[name]


def _getNumbers(record: object, name: str, dimensionCount: int) -> Array:
    array = np.asarray(_getField(record, name, object))
    if array.dtype.kind not in "iuf" or array.ndim != dimensionCount:
        raise ValueError(
            f"{name} holds {array.dtype} in the shape {array.shape}; expected numbers in "
            f"{dimensionCount} dimensions"
        )
    return np.asarray(array, float)
