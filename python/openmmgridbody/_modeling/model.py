"""The construction of a Simulation from body types and particles."""

import functools
import operator
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import openmm
from openmm import app, unit

from .. import _native
from .._bindings.platforms import createOnPlatform
from .._core.body_type import BodyType
from .._core.contact_range import validateContactRanges
from .._core.force import GridBodyForce
from .._core.topology import FRAME_NAMES, LazyTopology, Residues
from .._util.units import (
    NM,
    Array,
    Indices,
    Quantity,
    broadcastToLength,
    stripUnit,
    toMatrix,
    toPerMole,
    toPositive,
    toShape,
)
from .layout import Batch, Layout, countGrids, findParticles
from .replicas import copyForReplica, replicateSettings
from .simulation import Simulation


class Model:
    """Builds a System, a Topology and positions from body types and particles.

    Parameters
    ----------
    box
        The periodic box in nm: one length, three lengths, or three vectors as rows. None means no box.
    seed
        The seed of the random positions and orientations.

    Attributes
    ----------
    system
        The System. Add any other forces to it.
    force
        The System's GridBodyForce, which holds fixed potentials, exclusions and settings.
    """

    def __init__(self, box: Quantity = None, seed: int | None = None) -> None:
        self.system = openmm.System()
        self.system.addForce(GridBodyForce())
        self.force: GridBodyForce = self.system.getForce(0)
        self._box = None if box is None else toMatrix(box, NM, "Model: box")
        if self._box is not None:
            if not np.isfinite(self._box).all() or self._box.diagonal().min() <= 0:
                raise ValueError(f"Model: box is {self._box.tolist()} nm; its lengths must be positive.")
            self.system.setDefaultPeriodicBoxVectors(*self._box)
            self.force.setUsesPeriodicBoundaryConditions(True)
        self._layout = Layout(self.system, self.force, self._box, seed)
        self._typeIndices: dict[BodyType, int] = {}
        self._gridCounts: dict[BodyType, int] = {}
        self._hasSimulation = False

    def addBodies(
        self,
        type: BodyType,
        count: int | None = None,
        positions: Quantity = None,
        rotations: Any = None,
        *,
        concentration: Quantity = None,
        attached: Quantity = None,
        constrained: bool = False,
    ) -> range:
        """Add bodies of one type, each as four frame particles, and return their indices.

        Parameters
        ----------
        type
            The type of the bodies.
        count
            The number of bodies. The default is the number of positions or rotations, or else one.
        positions
            The centers in nm, N x 3. The default is random positions at which no two bodies overlap and no
            fixed potential repels a body.
        rotations
            The rotation matrices, N x 3 x 3 or one 3 x 3, with lab = rotation @ body + position. The
            default is the identity if `positions` is given, and otherwise random rotations.
        concentration
            An alternative to `count`: a mass per volume, such as ``300*gram/liter``, or a molarity.
        attached
            The body-frame coordinates in nm, N x 3, of massless particles on each body. Any OpenMM force
            on them acts on the body. getAttachedParticles() returns their indices.
        constrained
            Whether to add the constraints that keep the bodies rigid under OpenMM's built-in integrators.
        """
        self._validateEditable()
        if concentration is not None:
            if count is not None or positions is not None:
                raise ValueError("Model: pass either concentration, or count and positions, but not both.")
            count = self._computeBodyCount(concentration, type.mass.value_in_unit(unit.dalton))
        matrices = None if rotations is None else _toRotationMatrices(rotations)
        if count is None and positions is None:
            count = 1 if matrices is None else len(matrices)
        count, centers = _parseCountAndPositions(count, positions)
        if count > (remainingCount := GridBodyForce.MaxBodies - self.force.getNumBodies()):
            raise ValueError(f"Model: count is {count}; the limit on bodies allows {remainingCount} more.")
        if centers is None:
            self._layout.validateVolume(type, count)
        if matrices is None:
            matrices = self._layout.drawRotations(count) if centers is None else np.eye(3)[None]
        if len(matrices) not in (1, count):
            raise ValueError(
                f"Model: there are {len(matrices)} rotations for {count} bodies; pass 1 or {count}."
            )
        points = np.empty((0, 3)) if attached is None else toShape(attached, NM, "Model: attached", (-1, 3))
        if type not in self._typeIndices:
            self._typeIndices[type] = self.force.addBodyType(type)
            self._gridCounts[type] = countGrids(type)
        index = self._typeIndices[type]
        first = self.force.addFrameBodies(self.system, index, count, constrained, points)
        names = FRAME_NAMES + tuple(f"A{i + 1}" for i in range(len(points)))
        coordinates = np.concatenate([type.frameCoordinates.value_in_unit(NM), points])
        isRandom = centers is None
        residues = Residues(f"B{index}", names, count)
        matrices = np.broadcast_to(matrices, (count, 3, 3))
        self._layout.addBatch(
            Batch(
                residues,
                type,
                centers,
                matrices,
                coordinates,
                isRandom,
                isRandom and rotations is None,
                index,
            )
        )
        return range(first, first + count)

    def addParticles(
        self,
        mass: Quantity,
        count: int | None = None,
        positions: Quantity = None,
        *,
        weights: Mapping[str, Quantity] | None = None,
        diffusion: Quantity = None,
        temperature: Quantity = None,
        friction: Quantity = None,
    ) -> range:
        """Add free point particles, and return their indices in the System.

        Parameters
        ----------
        mass
            The mass in daltons: one value, or one for each particle.
        count
            The number of particles. The default is the number of positions.
        positions
            The positions in nm, N x 3. The default is uniformly random positions at which no fixed
            potential or body repels a particle.
        weights
            The weights by key of the potentials that act on the particles: one value, or one per particle.
        diffusion, temperature
            The diffusion coefficients in nm^2/ps, and the temperature in K at which they apply.
        friction
            The friction rates in 1/ps, as an alternative to `diffusion`. The default is the integrator's.
        """
        self._validateEditable()
        if positions is None and (self._box is None or count is None):
            raise ValueError("Model: positions is None, which requires a count and a box.")
        if (diffusion is None) != (temperature is None):
            raise ValueError("Model: pass diffusion and temperature together, or neither.")
        if diffusion is not None and friction is not None:
            raise ValueError("Model: pass either diffusion or friction, not both.")
        count, points = _parseCountAndPositions(count, positions)
        masses = broadcastToLength(mass, unit.dalton, "Model: mass", count)
        if not (np.isfinite(masses) & (masses >= 0)).all():
            raise ValueError(f"Model: mass is {mass}; it must be finite and not negative.")
        first = self.system.getNumParticles()
        indices = np.arange(first, first + count)
        # A temporary force validates the arguments first, so that an error leaves the model unchanged.
        for force in (GridBodyForce(), self.force):
            for key, weight in (weights or {}).items():
                force.addParticleSet(key, indices, weight)
            if diffusion is not None:
                force.addParticleDiffusion(indices, diffusion, temperature)
            if friction is not None:
                force.addParticleFriction(indices, friction)
        _native.addParticles(self.system, masses)
        if points is None:
            points = self._layout.drawPositions(count)
        self._layout.addBatch(Batch(Residues("PNT", ("P",), count), None, points, isRandom=positions is None))
        return range(first, first + count)

    def getAttachedParticles(self, body: int) -> Indices:
        """Return the indices in the System of the particles that are attached to a body."""
        return self.force.getBodyParameters(body).particles[len(FRAME_NAMES) :]

    def getTypeIndex(self, type: BodyType) -> int:
        """Return the index in `force` of a type that was given to addBodies()."""
        if type not in self._typeIndices:
            raise ValueError(f"Model: the type {type.name!r} has not been given to addBodies().")
        return self._typeIndices[type]

    @property
    def types(self) -> list[BodyType]:
        """The types that were given to addBodies(), in the order of their first use."""
        return list(self._typeIndices)

    @property
    def bodyTypeIndices(self) -> Indices:
        """The index in `types` of each body's type."""
        batches = [batch for batch in self._layout.batches if batch.type is not None]
        order = {bodyType: index for index, bodyType in enumerate(self._typeIndices)}
        indices = np.array([order[batch.type] for batch in batches if batch.type], np.int32)
        return indices.repeat(np.array([batch.residues.number for batch in batches], int))

    @property
    def freeParticles(self) -> Indices:
        """The indices in the System of the particles that were given to addParticles()."""
        return findParticles(self._layout.batches, lambda batch: batch.type is None)

    @property
    def positions(self) -> Quantity:
        """The initial positions of all particles in nm. Random ones respect the force's current terms."""
        self._prepareForce()
        return unit.Quantity(self._layout.computePositions(range(1)), NM)

    @property
    def topology(self) -> app.Topology:
        """A new Topology, with one residue for each body and each particle."""
        return LazyTopology([batch.residues for batch in self._layout.batches], self._box)

    def createSimulation(
        self,
        integrator: openmm.Integrator,
        platform: openmm.Platform | str | None = None,
        properties: Mapping[str, str] | None = None,
        *,
        replicas: int = 1,
    ) -> Simulation:
        """Create a Simulation at the initial positions. `platform` may be a name, such as "CUDA".

        With several `replicas`, its System holds that many copies of this one, which never interact. Each has
        its own random positions and noise, and the pins, loads and diffusion grids of the first. The System
        must then have no force besides the GridBodyForce; createReplicas() accepts any System.
        """
        return self._buildSimulation(integrator, platform, properties, _toReplicaRange(replicas), replicas)

    def createReplicas(
        self,
        integrator: openmm.Integrator,
        count: int,
        platform: openmm.Platform | str | None = None,
        properties: Mapping[str, str] | None = None,
    ) -> Iterator[Simulation]:
        """Yield Simulations that together hold `count` replicas, each with a copy of the integrator.

        It yields one Simulation if the replicas can share a Context, and otherwise one for each replica.
        """
        for replicas in self.divideReplicas(count):
            yield self._buildSimulation(
                copyForReplica(integrator, replicas[0]), platform, properties, replicas, count
            )

    def divideReplicas(self, count: int) -> list[range]:
        """Return the replica indices of each Simulation that createReplicas() would yield."""
        replicas = _toReplicaRange(count)
        needsSeparateContexts = _native.findObstacleToReplicas(self.system) != ""
        return [range(replica, replica + 1) for replica in replicas] if needsSeparateContexts else [replicas]

    def _buildSimulation(
        self,
        integrator: openmm.Integrator,
        platform: openmm.Platform | str | None,
        properties: Mapping[str, str] | None,
        replicas: range,
        totalCount: int,
    ) -> Simulation:
        self._prepareForce()
        positions = self._layout.computePositions(replicas)
        system = self.system
        if len(replicas) > 1:
            system = openmm.System()
            _native.replicateSystem(self.system, len(replicas), system)
            replicateSettings(
                integrator, len(replicas), self.force.getNumBodies(), self.system.getNumParticles()
            )
        topology = LazyTopology([batch.residues for batch in self._layout.batches] * len(replicas), self._box)
        simulation = createOnPlatform(
            functools.partial(Simulation, topology, system, integrator), platform, properties
        )
        simulation.context.setPositions(positions)
        simulation.model, simulation.replicas, simulation.totalReplicas = self, replicas, totalCount
        self._hasSimulation = True
        return simulation

    def _prepareForce(self) -> None:
        """Update and validate the force, whose parts may have been added in any order."""
        for bodyType, index in self._typeIndices.items():
            # The force holds a copy, which lacks the grids and sites that the type has gained since.
            if countGrids(bodyType) != self._gridCounts[bodyType]:
                self.force.setBodyType(index, bodyType)
                self._gridCounts[bodyType] = countGrids(bodyType)
                self._layout.invalidateConfinement()
        validateContactRanges(self.force)

    def _validateEditable(self) -> None:
        if self._hasSimulation:
            raise RuntimeError(
                "Model: a Simulation uses its System, which can no longer be extended. Create a new Model."
            )

    def _computeBodyCount(self, concentration: Quantity, mass: float) -> int:
        name = "Model: concentration"
        if self._box is None:
            raise ValueError(f"{name} is {concentration}; a concentration needs a box.")
        if unit.is_quantity(concentration) and concentration.unit.is_compatible(unit.molar):
            density = toPositive(concentration * unit.AVOGADRO_CONSTANT_NA, NM**-3, name)
        else:
            density = toPerMole(concentration, unit.dalton / NM**3, name) / mass
        count = density * np.linalg.det(self._box)
        if round(count) == 0:
            raise ValueError(
                f"{name} is {concentration}, or {count:.2g} bodies in the box; it must give one or more."
            )
        return round(count)


def _toReplicaRange(count: int) -> range:
    if operator.index(count) < 1:
        raise ValueError(f"Model: the number of replicas is {count}; it must be one or more.")
    return range(count)


def _parseCountAndPositions(count: int | None, positions: Quantity) -> tuple[int, Array | None]:
    if count is not None and operator.index(count) < 0:
        raise ValueError(f"Model: count is {count}; it must not be negative.")
    if positions is None:
        return int(count or 0), None
    points = toShape(
        np.atleast_2d(stripUnit(positions, NM, "Model: positions")), NM, "Model: positions", (-1, 3)
    )
    if count not in (None, len(points)):
        raise ValueError(f"Model: count is {count} and there are {len(points)} positions; they must agree.")
    invalid = np.flatnonzero(~np.isfinite(points).all(axis=1))
    if invalid.size > 0:
        raise ValueError(f"Model: position {invalid[0]} is {points[invalid[0]]}; it must be finite.")
    return len(points), points.copy()


def _toRotationMatrices(rotations: Any) -> Array:
    """Return validated rotation matrices, orthonormalized to remove the rounding errors of a text file."""
    array = stripUnit(rotations, unit.dimensionless, "Model: rotations")
    array = toShape(array[None] if array.ndim == 2 else array, None, "Model: rotations", (-1, 3, 3))
    error = np.abs(array @ np.swapaxes(array, 1, 2) - np.eye(3)).max(axis=(1, 2))
    invalid = np.flatnonzero(~((error < 1e-2) & (np.linalg.det(np.nan_to_num(array)) > 0)))
    if invalid.size > 0:
        raise ValueError(
            f"Model: rotation {invalid[0]} is {array[invalid[0]].tolist()}; "
            "it must be orthonormal, with determinant +1."
        )
    left, _, right = np.linalg.svd(array)
    orthonormalized: Array = left @ right
    return orthonormalized
