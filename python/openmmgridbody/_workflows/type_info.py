"""The types of a Simulation's bodies, as a pose file records them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import openmm
from openmm import app, unit

from .._core.body_type import BodyType
from .._core.force import GridBodyForce
from .._io.poses import TypeInfo
from .._modeling.simulation import Simulation
from .._util.units import INERTIA, NM

# A type that is built again on another machine differs by rounding and by the solvers' tolerances.
_PROPERTY_TOLERANCE = 1e-4


def _findForces(forces: list[openmm.Force]) -> Iterator[GridBodyForce]:
    """Yield each GridBodyForce, in the order in which getBodyState() numbers their bodies."""
    for force in forces:
        if isinstance(force, GridBodyForce):
            yield force
        elif isinstance(force, openmm.CustomCVForce):
            count = force.getNumCollectiveVariables()
            yield from _findForces([force.getCollectiveVariable(index) for index in range(count)])
        elif isinstance(force, openmm.ATMForce):
            yield from _findForces([force.getForce(index) for index in range(force.getNumForces())])


def _getProperties(bodyType: BodyType) -> dict[str, Any]:
    """Return numbers that identify a type. Arrays are summarized, since a hash is sensitive to rounding."""
    properties = {
        "mass": bodyType.mass.value_in_unit(unit.dalton),
        "inertia": bodyType.inertia.value_in_unit(INERTIA).diagonal().tolist(),
        "diffusion": bodyType.diffusion.diagonal().tolist(),
        "temperature": bodyType.temperature.value_in_unit(unit.kelvin),
    }
    for role, grids in (("density", bodyType.densities), ("potential", bodyType.potentials)):
        for key, grid in grids.items():
            values = grid.values
            norms = [float(np.linalg.norm(part)) for part in (values, values[values > 0])]
            properties[f"{role} {key!r}"] = [*values.shape, *norms]
    siteSets = {f"site set {key!r}": sites for key, sites in bodyType.sites.items()}
    siteSets |= {f"effective site set {key!r}": sites for key, sites in bodyType.effectiveSites.items()}
    if (farField := bodyType.farField) is not None:
        siteSets["far field"] = farField.sources
        properties["far-field range"] = [farField.screening, 1 / farField.cutoff]
    for name, (positions, weights) in siteSets.items():
        radii = np.linalg.norm(positions.value_in_unit(NM), axis=1)
        norms = [float(np.linalg.norm(part)) for part in (weights, weights[weights > 0], weights * radii)]
        properties[name] = [len(weights), *norms]
    return properties


def readTypeInfo(simulation: app.Simulation) -> TypeInfo:
    """Read the types from the System's forces, and number them through the forces in order.

    A force stores no names, so a type that does not come from a Model is named "type N".
    """
    model = simulation.model if isinstance(simulation, Simulation) else None
    system = simulation.system if model is None else model.system
    indices: list[int] = []
    properties: list[dict[str, Any]] = []
    earlierBodies: set[bytes] = set()
    for force in _findForces(system.getForces()):
        bodies = map(force.getBodyParameters, range(force.getNumBodies()))
        identities = [(body.particles.tobytes(), body.type) for body in bodies]
        addedIndices = [
            len(properties) + type for particles, type in identities if particles not in earlierBodies
        ]
        earlierBodies.update(particles for particles, _ in identities)
        if addedIndices:
            indices += addedIndices
            properties += map(_getProperties, map(force.getBodyType, range(force.getNumBodyTypes())))
    names = [f"type {index}" for index in range(len(properties))]
    if model is not None:
        for bodyType in model.types if model.force.getNumBodies() > 0 else []:
            index = model.getTypeIndex(bodyType)
            names[index] = properties[index]["name"] = bodyType.name
    return TypeInfo(np.array(indices, np.int32), names, properties)


def findTypeMismatch(stored: TypeInfo, current: TypeInfo) -> str | None:
    """Describe the first difference between the types of a file and those of a System."""
    if len(stored.indices) != len(current.indices):
        return f"the file has {len(stored.indices)} bodies and the System has {len(current.indices)}"
    for body in np.flatnonzero(stored.indices != current.indices)[:1]:
        return (
            f"body {body} has type {stored.indices[body]} in the file and type {current.indices[body]} in "
            "the System"
        )
    if stored.properties is None or current.properties is None:
        return None
    for index in np.unique(stored.indices):
        old, new = stored.properties[index], current.properties[index]
        for key in {**old, **new}:
            if key == "name":
                isEqual = key not in old or key not in new or old[key] == new[key]
            else:
                isEqual = key in old and key in new
                isEqual = isEqual and np.allclose(old[key], new[key], _PROPERTY_TOLERANCE, atol=0)
            if not isEqual:
                return (
                    f"the {key} of type {index} is {old.get(key, 'absent')} in the file and "
                    f"{new.get(key, 'absent')} in the System"
                )
    return None
