"""Builds an OpenMM System from an ARBD project."""

import operator
from collections.abc import Iterator, Mapping

import numpy as np
import openmm
from openmm import unit

from .._core.body_state import getBodyState
from .._core.force import GridBodyForce
from .._core.integrators import RigidThermalIntegrator
from .._modeling.model import Model
from .._modeling.simulation import Simulation
from .._util.cells import unwrapPoints
from .._util.compression import PathLike
from .._util.units import NM, PS, Array, Quantity
from .bath import Bath
from .bodies import Bodies
from .bonded import createBondedForces
from .box import readBox
from .config import Entry, readConfig
from .definition import ProjectDefinition
from .fields import Fields, getInterpolation
from .inventory import listFiles
from .pairs import createPairForce
from .particles import Particles
from .paths import InputFiles
from .topology import Topology

_POSITION_STREAM, _VELOCITY_STREAM = 0, 1


class ArbdProject:
    """An ARBD project, read from its .bd file. docs/arbd.md lists the keywords.

    Parameters
    ----------
    path
        The .bd file.
    remap
        Maps directories in the project's paths, such as those of another computer, to local directories.
    seed
        Overrides the project's `seed` keyword.

    Attributes
    ----------
    model
        The Model that was built, with the `system` and its `force`.
    temperature, stepSize
        The project's temperature and time step, as Quantities in K and ns.
    steps
        The number of steps that ARBD takes, which is one less than the `steps` keyword.
    outputPeriod, outputEnergyPeriod
        The number of steps between trajectory frames, and between writes of energies and restart files.
    bodyNames
        The name of each body in ARBD's output.
    particles
        The indices in the System of the free particles, which come before the bodies.
    origin
        The corner of the periodic box, in nm.
    definition
        The parsed input, from which `gridbody run` writes its output. Its members are internal types.
    """

    def __init__(
        self, path: PathLike, remap: Mapping[PathLike, PathLike] | None = None, seed: int | None = None
    ) -> None:
        config = readConfig(path)
        files = InputFiles(config.path.parent, remap or {})
        files.requireAll(listFiles(config, files))
        settings = config.settings
        if seed is not None:
            settings.entries.append(Entry("seed", [operator.index(seed)], str(path)))
        self._seed: int = abs(settings.get("seed", 0)) or int(np.random.default_rng().integers(2**62))
        self.temperature: Quantity = config.temperature * unit.kelvin
        self.stepSize: Quantity = settings.get("timestep", 1e-5) * unit.nanosecond
        self.steps: int = max(settings.get("steps", 100) - 1, 0)
        self.outputPeriod: int = settings.get("outputPeriod", 200)
        self.outputEnergyPeriod: int = settings.get("outputEnergyPeriod", 10 * self.outputPeriod)

        box = readBox(config, files)
        self.origin: Quantity = unit.Quantity(box.corner, NM)
        self.model = Model(box.reducedEdges, seed=self._seed)
        self.model.force.setPairRule(GridBodyForce.OneWay)
        self.model.force.setInterpolation(getInterpolation(config, "RigidBodyInterpolationType"))
        particles = Particles(config, files, box)
        self.particles = range(len(particles.types))
        self._groups: list[tuple[int, ...]] = []
        self.model.addParticles(
            particles.masses, positions=particles.createPositions(0, self._createRng(0, _POSITION_STREAM))
        )
        bodies = Bodies(config, files, box, self.model)
        self.bodyNames: list[str] = bodies.names
        self.definition = ProjectDefinition(config, files, box, particles, bodies)
        if self.system.getNumParticles() == 0:
            raise ValueError(f"{path}: there are no particles and no bodies; give a type a 'num' above 0.")
        self._bath = Bath(config, files, box, self.model, particles.types)
        self._addForces()

    @property
    def system(self) -> openmm.System:
        """The System, which may be extended or saved."""
        return self.model.system

    def createIntegrator(self) -> RigidThermalIntegrator:
        """Create the integrator that the project specifies."""
        return self._bath.createIntegrator(self.stepSize.value_in_unit(PS))

    def createSimulation(
        self,
        platform: openmm.Platform | str | None = None,
        properties: Mapping[str, str] | None = None,
        *,
        replicas: int = 1,
    ) -> Simulation:
        """Create a Simulation at the starting coordinates and momenta, as Model.createSimulation() does."""
        return self._initializeState(
            self.model.createSimulation(self.createIntegrator(), platform, properties, replicas=replicas)
        )

    def createReplicas(
        self,
        count: int,
        platform: openmm.Platform | str | None = None,
        properties: Mapping[str, str] | None = None,
    ) -> Iterator[Simulation]:
        """Yield the Simulations of `count` replicas in their initial state, like Model.createReplicas()."""
        # This rejects a coordinate file that is too short for the last replica before the first one runs.
        self._createPositions(max(count - 1, 0))
        return map(
            self._initializeState,
            self.model.createReplicas(self.createIntegrator(), count, platform, properties),
        )

    def _addForces(self) -> None:
        definition = self.definition
        config, files, box, bodies = definition.config, definition.files, definition.box, definition.bodies
        # ARBD numbers the free particles, and then the attached ones.
        indices = np.r_[self.particles, bodies.attached].astype(np.int32)
        types, owners = np.full((2, self.system.getNumParticles()), -1, np.int32)
        types[indices], owners[bodies.attached] = (
            np.r_[definition.particles.types, bodies.attachedTypes],
            bodies.attachedBodies,
        )
        fields = Fields(config, files, box, self.model)
        fields.addTerms(types)
        self._bath.addThermalDrift(fields)
        topology = Topology(config, files, len(indices))
        self._groups = topology.groups
        pairs = createPairForce(config, files, box, types, owners, indices[topology.findExclusions()])
        for force in filter(None, [pairs, *createBondedForces(topology, indices)]):
            self.system.addForce(force)

    def _createRng(self, replica: int, stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, replica, stream])

    def _createPositions(self, replica: int) -> Array:
        """Return the free particles' positions in nm, with each group unwrapped into one periodic image."""
        positions = self.definition.particles.createPositions(
            replica, self._createRng(replica, _POSITION_STREAM)
        )
        for group in self._groups:
            members = [member for member in group if member < len(positions)]
            positions[members] = unwrapPoints(positions[members], self.definition.box.edges)
        return positions

    def _initializeState(self, simulation: Simulation) -> Simulation:
        context, count = simulation.context, len(simulation.replicas)
        positions = np.tile(self.model.positions.value_in_unit(NM), (count, 1, 1))
        if self._groups or simulation.replicas[-1] > 0:
            positions[:, : len(self.particles)] = [
                self._createPositions(replica) for replica in simulation.replicas
            ]
            context.setPositions(positions.reshape(-1, 3))
        if self.definition.config.hasInertialParticles or self.definition.config.hasInertialBodies:
            rotations = getBodyState(context, getForces=False).rotations[: len(self.bodyNames)]
            velocities = np.zeros_like(positions)
            for rows, replica in zip(velocities, simulation.replicas, strict=True):
                rng = self._createRng(replica, _VELOCITY_STREAM)
                initialVelocities = np.r_[
                    self.definition.particles.createVelocities(replica, rng),
                    self.definition.bodies.createVelocities(rotations, rng),
                ]
                rows[: len(initialVelocities)] = initialVelocities
            context.setVelocities(velocities.reshape(-1, 3))
        return simulation
