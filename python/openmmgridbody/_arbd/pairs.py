"""A project's forces between pairs of particles, as one of OpenMM's custom forces."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import openmm

from .. import _native
from .._util.units import Array, Indices, Mask
from .bonded import addBonds
from .box import Box
from .config import Config
from .paths import InputFiles
from .tables import KCAL, Table, TableLookup, readPairTable

# ARBD's default Coulomb constant, in kcal A/mol, is for a dielectric constant of 92.
_COULOMB = 332.0637 / 92
# Up to this particle count, an explicit pair list is faster, because it needs no separate GPU kernel launch.
_MAX_LISTED_PARTICLES = 150
# If the box is too small for the cutoff, a list is faster than an all-pairs loop. This bounds its memory.
_MAX_LISTED_PARTICLES_IN_SMALL_BOX = 400
# This tolerance, in nm, is the last digit of a typical coordinate file.
_ROW_TOLERANCE = 1e-7


@dataclass
class _PairPotential:
    """An energy in kJ/mol as a function of r, with parameters that end in 1 and 2."""

    energy: str
    cutoff: float
    isActive: Mask
    """For each particle, whether it has any nonzero interaction."""
    parameters: dict[str, Array]
    exclusions: Indices = field(default_factory=lambda: np.empty((0, 2), np.int32))
    lookup: TableLookup | None = None
    typePairTables: dict[str, Array] = field(default_factory=dict)
    """The tabulated functions of two particle types, by name."""


def createPairForce(
    config: Config, files: InputFiles, box: Box, types: Indices, bodies: Indices, exclusions: Indices
) -> openmm.Force | None:
    """Create the pair force, if any. `types` and `bodies` hold each particle's type and body, or -1."""
    if not config.settings.get("interparticleForce", 1):
        return None
    potential = (
        _createTabulatedPotential(config, files, types, exclusions)
        if config.usesTables
        else _createAnalyticPotential(config, types)
    )
    if potential is None or np.count_nonzero(potential.isActive) < 2:
        return None
    if (bodies >= 0).any():
        # Particles of one body can coincide, so select() skips their energy; multiplying by 0 could give NaN.
        expression, _, definitions = potential.energy.partition(";")
        potential.energy = (
            f"select(step(body1) * delta(body1 - body2), 0, {expression}){definitions and ';'}{definitions}"
        )
        potential.parameters["body"] = bodies.astype(float)

    cutoffFitsBox = potential.cutoff <= box.edges.diagonal().min() / 2
    if np.count_nonzero(potential.isActive) <= (
        _MAX_LISTED_PARTICLES if cutoffFitsBox else _MAX_LISTED_PARTICLES_IN_SMALL_BOX
    ):
        force = _createPairListForce(potential)
    else:
        force = _createNeighborListForce(potential) if cutoffFitsBox else _createAllPairsForce(potential, box)
        for pair in potential.exclusions.tolist():
            force.addExclusion(*pair)
    if potential.lookup is not None:
        potential.lookup.addFunctions(force)
    for name, values in potential.typePairTables.items():
        force.addTabulatedFunction(name, openmm.Discrete2DFunction(*values.shape, values.ravel().tolist()))
    force.setName("pairs")
    return force


def _createTabulatedPotential(
    config: Config, files: InputFiles, types: Indices, exclusions: Indices
) -> _PairPotential | None:
    cutoff, typeCount = config.settings.get("cutoff", 10.0), len(config.particles)
    tables: list[Table] = []
    indices: dict[str, int] = {}
    # The last row and column are for frame particles, and -1 is a table of zeros.
    tableIndices = np.full((typeCount + 1,) * 2, -1)
    for entry in config.settings.getEntries("tabulatedFile"):
        first, second, name = entry.arguments[0]
        if max(first, second) >= typeCount:
            raise entry.createError(
                f"the type index is {max(first, second)}; expected a value from 0 to {typeCount - 1}."
            )
        if name not in indices:
            table = readPairTable(files.findPath(entry, name), cutoff, config.settings.get("switchLen", 2.0))
            indices[name] = len(tables) if table.values.any() else -1
            tables += [table] * bool(table.values.any())
        tableIndices[first, second] = tableIndices[second, first] = indices[name]
    if not tables:
        return None
    tableRanges = [
        np.inf if t.values[-1] else t.start + t.step * (np.flatnonzero(t.values)[-1] + 1) for t in tables
    ]
    lookup = TableLookup([*tables, tables[0]._replace(values=np.zeros_like(tables[0].values))])
    usedTypes = np.unique(types)
    tableIndices = tableIndices[np.ix_(usedTypes, usedTypes)]
    definition, typePairTables = lookup.defineEnergy("e", "r", tableIndices, _ROW_TOLERANCE)
    energy = "; ".join(
        [f"{KCAL} * e", definition, *(f"{name} = {name}Of(type1, type2)" for name in typePairTables)]
    )
    compactTypes = np.searchsorted(usedTypes, types)
    parameters = {"type": compactTypes.astype(float)} if typePairTables else {}
    typePairTables = {f"{name}Of": values for name, values in typePairTables.items()}
    return _PairPotential(
        energy,
        min(cutoff / 10, max(tableRanges)),
        (tableIndices >= 0).any(axis=1)[compactTypes],
        parameters,
        exclusions,
        lookup,
        typePairTables,
    )


def _createAnalyticPotential(config: Config, types: Indices) -> _PairPotential | None:
    settings = config.settings
    mode = settings.get("fullLongRange", 0)
    charges, radii, depths = (
        np.array([*(section.get(keyword, default) for section in config.particles), 0])[types]
        for keyword, default in (("charge", 0.0), ("radius", 1.0), ("eps", 0.0))
    )
    charges, radii, depths = charges * (mode != 2), radii / 10, depths * (mode != 3)
    cutoff, width = (
        (settings.get("cutoff", 10.0) / 10, settings.get("switchLen", 2.0) / 10) if mode == 0 else (np.inf, 0)
    )
    terms: list[str] = []
    parameters: dict[str, Array] = {}
    if depths.any():
        terms.append("root1 * root2 * (max((radius1 + radius2) / r, 1)^6 - 1)^2")
        parameters |= {"root": np.sqrt(KCAL * depths), "radius": radii}
    if charges.any():
        if width >= cutoff:
            raise ValueError(
                f"{config.path}: switchLen is {10 * width:g}; it must be less than the cutoff, "
                f"{10 * cutoff:g}."
            )
        start = cutoff - width
        shape = "1 / r" if mode != 0 else f"(1 / min(r, {start!r}) - {1 / start!r})"
        if width > 0:
            shape = f"({shape} + ({cutoff!r} - max(r, {start!r}))^2 / {2 * width * start**2!r})"
        terms.append(
            f"({KCAL / 10 * settings.get('coulombConst', _COULOMB)!r}) * charge1 * charge2 * {shape}"
        )
        parameters["charge"] = charges
    effectiveCutoff = cutoff if charges.any() else min(cutoff, 2 * float(radii.max(initial=0)))
    return (
        _PairPotential(" + ".join(terms), effectiveCutoff, (charges != 0) | (depths != 0), parameters)
        if terms
        else None
    )


def _formatTruncatedEnergy(potential: _PairPotential, distance: str) -> str:
    expression, _, definitions = potential.energy.partition(";")
    expression = (
        expression
        if potential.cutoff == np.inf
        else f"step({float(potential.cutoff)!r} - r) * ({expression})"
    )
    return "; ".join(filter(None, [expression, definitions, f"r = {distance}"]))


def _createPairListForce(potential: _PairPotential) -> Any:
    active = np.flatnonzero(potential.isActive)
    pairs = active[np.transpose(np.triu_indices(len(active), 1))]
    keyStrides = np.array([len(potential.isActive), 1], np.int64)
    pairs = pairs[~np.isin(pairs @ keyStrides, potential.exclusions @ keyStrides)]
    force = openmm.CustomCompoundBondForce(2, _formatTruncatedEnergy(potential, "distance(p1, p2)"))
    force.setUsesPeriodicBoundaryConditions(True)
    addBonds(
        force,
        pairs,
        {
            f"{name}{side + 1}": values[pairs[:, side]]
            for name, values in potential.parameters.items()
            for side in (0, 1)
        },
    )
    return force


def _addParticleParameters(force: Any, potential: _PairPotential) -> Array:
    for name in potential.parameters:
        force.addPerParticleParameter(name)
    return np.reshape(
        list(potential.parameters.values()), (len(potential.parameters), len(potential.isActive))
    ).T


def _createNeighborListForce(potential: _PairPotential) -> Any:
    force = openmm.CustomNonbondedForce(potential.energy)
    force.setNonbondedMethod(force.CutoffPeriodic)
    force.setCutoffDistance(potential.cutoff)
    _native.addNonbondedParticles(force, _addParticleParameters(force, potential), len(potential.isActive))
    return force


def _createAllPairsForce(potential: _PairPotential, box: Box) -> Any:
    """Create an all-pairs force that computes the minimum image, for a cutoff above half the box."""
    (ax, _, _), (bx, by, _), (cx, cy, cz) = box.reducedEdges.tolist()
    distance = (
        f"sqrt((dx - {ax!r} * floor(dx / {ax!r} + 0.5))^2 + (dy - {by!r} * ny)^2 + (z2 - z1 - {cz!r} * "
        f"nz)^2);dx = x2 - x1 - ({cx!r}) * nz - ({bx!r}) * ny; ny = floor(dy / {by!r} + 0.5);"
        f"dy = y2 - y1 - ({cy!r}) * nz; nz = floor((z2 - z1) / {cz!r} + 0.5)"
    )
    force = openmm.CustomManyParticleForce(2, _formatTruncatedEnergy(potential, distance))
    for row in _addParticleParameters(force, potential).tolist():
        force.addParticle(row)
    return force
