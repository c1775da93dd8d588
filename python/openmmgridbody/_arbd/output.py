"""Writes output files with ARBD's names, columns and units."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
from openmm import unit

from .. import _native
from .._core.body_state import getBodyState
from .._io.dcd import DcdFile
from .._io.output_file import OutputFile
from .._io.pdb import formatAtom, formatAtomLabel, formatCell
from .._modeling.simulation import Simulation
from .._util.atomic_write import openAtomicWriter
from .._util.units import BOLTZMANN, ENERGY, NM, PS, Array
from .bath import BODY_GROUPS, PARTICLE_GROUPS
from .bodies import ANGULAR_MOMENTUM_UNIT
from .project import ArbdProject
from .tables import KCAL

_COLUMN_LABELS = (
    "#$LABELS step RigidBodyKey posX  posY  posZ rotXX rotXY rotXZ rotYX rotYY rotYZ rotZX rotZY rotZZ "
    "velX  velY  velZ angVelX angVelY angVelZ\n"
)
_SIGNIFICANT_DIGITS = 10


def getOutputPaths(
    project: ArbdProject, prefix: str, replicas: range, replicaCount: int
) -> dict[str, list[Path]]:
    """Return the output paths of one Simulation by kind. A kind has one path per replica, or one in total."""
    stems = [f"{prefix}.{replica}" if replicaCount > 1 else prefix for replica in replicas]
    numberedStems = [f"{prefix}.{replica}" for replica in replicas]
    suffix = project.definition.config.outputFormat
    hasMomenta = project.particles and project.definition.config.hasInertialParticles
    kinds = {
        "positions": (project.particles, stems, suffix),
        "restart": (project.particles, stems, "restart"),
        "momenta": (hasMomenta, numberedStems, f"momentum.{suffix}"),
        "momentumRestart": (hasMomenta, numberedStems, "momentum.restart"),
        "poses": (project.bodyNames, numberedStems, "rb-traj"),
        "poseRestart": (project.bodyNames, numberedStems, "rigid"),
        "energy": (True, stems[:1], "energy.dat"),
        "bodyEnergy": (True, stems[:1], "rb_energy.dat"),
        "checkpoint": (True, stems[:1], "checkpoint"),
    }
    return {
        kind: [Path(f"{stem}.{extension}") for stem in kindStems] if isUsed else []
        for kind, (isUsed, kindStems, extension) in kinds.items()
    }


def listAppendedPaths(paths: Mapping[str, list[Path]]) -> list[Path]:
    """Return the paths that a run appends to, in the order of a checkpoint's `sizes`."""
    return [
        path for kind in ("positions", "momenta", "poses", "energy", "bodyEnergy") for path in paths[kind]
    ]


class _Snapshot:
    """The current state in ARBD's units, by replica. Each part is fetched when it is first needed."""

    def __init__(self, project: ArbdProject, simulation: Simulation) -> None:
        self._project, self._context, self._replicaCount = (
            project,
            simulation.context,
            len(simulation.replicas),
        )

    def _selectFreeParticles(self, values: Array) -> Array:
        return values.reshape(self._replicaCount, -1, 3)[:, : len(self._project.particles)]

    @cached_property
    def positions(self) -> Array:
        positions = self._context.getState(getPositions=True).getPositions(asNumpy=True).value_in_unit(NM)
        return 10 * self._project.definition.box.wrapPositions(self._selectFreeParticles(positions))

    @cached_property
    def momenta(self) -> Array:
        velocities = (
            self._context.getState(getVelocities=True).getVelocities(asNumpy=True).value_in_unit(NM / PS)
        )
        return self._selectFreeParticles(velocities) * self._project.definition.particles.masses[:, None]

    @cached_property
    def poses(self) -> Array:
        """The position, rotation matrix, momentum and body-frame angular momentum of each body."""
        bodies, state = self._project.definition.bodies, getBodyState(self._context, getForces=False)
        angularVelocitiesBody = np.einsum(
            "nij,ni->nj", state.rotations, state.angularVelocities.value_in_unit(unit.radian / PS)
        )
        table = np.c_[
            10 * self._project.definition.box.wrapPositions(state.positions.value_in_unit(NM)),
            state.rotations.reshape(-1, 9),
            state.velocities.value_in_unit(NM / PS),
            angularVelocitiesBody,
        ].reshape(self._replicaCount, -1, 18)
        table[..., 12:] *= np.c_[
            bodies.masses[:, None].repeat(3, axis=1), bodies.inertias / ANGULAR_MOMENTUM_UNIT
        ]
        return table[:, : len(bodies.names)]

    def computeEnergies(self, forBodies: bool) -> tuple[float, float]:
        """Return the kinetic energy in kT and the potential energy in kcal/mol, averaged over replicas."""
        project, bodies = self._project, self._project.definition.bodies
        if forBodies and not bodies.names:
            return 0, 0
        twiceKineticEnergy = 0.0
        if forBodies and project.definition.config.hasInertialBodies:
            linear, angular = self.poses[..., 12:15], ANGULAR_MOMENTUM_UNIT * self.poses[..., 15:]
            twiceKineticEnergy = (linear**2 / bodies.masses[:, None] + angular**2 / bodies.inertias).sum()
        elif not forBodies and project.definition.config.hasInertialParticles:
            twiceKineticEnergy = (self.momenta**2 / project.definition.particles.masses[:, None]).sum()
        state = self._context.getState(getEnergy=True, groups=BODY_GROUPS if forBodies else PARTICLE_GROUPS)
        potential = state.getPotentialEnergy().value_in_unit(ENERGY) / KCAL
        return twiceKineticEnergy / 2 / (
            BOLTZMANN * project.definition.config.temperature
        ) / self._replicaCount, potential / self._replicaCount


class OutputWriter:
    """Writes the output of one Simulation. Each frame reopens its file, and a failed write is rolled back."""

    def __init__(self, project: ArbdProject, simulation: Simulation, paths: Mapping[str, list[Path]]) -> None:
        self._project, self._simulation, self._paths = project, simulation, paths
        self._format = project.definition.config.outputFormat
        self._stepSizeNs: float = project.stepSize.value_in_unit(unit.nanosecond)
        self._files: dict[Path, OutputFile] = {}
        self._dcdFiles: dict[Path, DcdFile] = {}

    def createFiles(self) -> None:
        """Create the files. As in ARBD, step 0 has a frame for particles and none for bodies."""
        headers = dict.fromkeys(
            self._paths["poses"], f"# RigidBody trajectory file\n{_COLUMN_LABELS}".encode()
        )
        for path in listAppendedPaths(self._paths):
            self._files[path] = OutputFile.create(path, headers.get(path, b""))
        self._openDcdFiles()
        self._writeParticles(_Snapshot(self._project, self._simulation), 0)

    def reopenFiles(self, sizes: list[int]) -> None:
        """Truncate the files to `sizes`, an earlier result of getSizes(), in order to append to them."""
        for path, size in zip(listAppendedPaths(self._paths), sizes, strict=True):
            self._files[path] = OutputFile(path)
            self._files[path].truncate(size)
        self._openDcdFiles()
        for dcd in self._dcdFiles.values():
            dcd.updateHeader()

    def _openDcdFiles(self) -> None:
        count, period = len(self._project.particles), self._project.outputPeriod
        for path in self._paths["positions"] + self._paths["momenta"] if self._format == "dcd" else []:
            self._dcdFiles[path] = DcdFile(
                self._files[path], count, 0, period, self._stepSizeNs, hasCell=True
            )

    def getSizes(self) -> list[int]:
        for file in self._files.values():
            file.requireUnchanged()
        return [file.size for file in self._files.values()]

    def writeScheduledOutput(self, isLastStep: bool) -> None:
        step, snapshot = self._simulation.currentStep, _Snapshot(self._project, self._simulation)
        if step % self._project.outputPeriod == 0:
            self._writeParticles(snapshot, step)
            for replica, path in enumerate(self._paths["poses"]):
                self._files[path].append(self._formatPoses(snapshot.poses[replica], step))
        if step % self._project.outputEnergyPeriod == 0:
            text = "Kinetic Energy: {:g} (kT) \nPotential Energy: {:g} (kcal/mol) \n"
            self._files[self._paths["energy"][0]].append(
                text.format(*snapshot.computeEnergies(forBodies=False)).encode()
            )
            text = "Kinetic Energy {:g} (kT)\nPotential Energy {:g} (kcal/mol)\n"
            self._files[self._paths["bodyEnergy"][0]].append(
                text.format(*snapshot.computeEnergies(forBodies=True)).encode()
            )
        if isLastStep or step % self._project.outputEnergyPeriod == 0:
            self._writeRestarts(snapshot, step)

    def _writeRestarts(self, snapshot: _Snapshot, step: int) -> None:
        for kind, attributeName in (("restart", "positions"), ("momentumRestart", "momenta")):
            for replica, path in enumerate(self._paths[kind]):
                table = np.c_[
                    self._project.definition.particles.types, getattr(snapshot, attributeName)[replica]
                ]
                with openAtomicWriter(path) as stream:
                    stream.write(_native.formatNumbers(table, 4, _SIGNIFICANT_DIGITS).encode())
        for replica, path in enumerate(self._paths["poseRestart"]):
            with openAtomicWriter(path) as stream:
                stream.write(
                    f"# RigidBody restart file\n{_COLUMN_LABELS}".encode()
                    + self._formatPoses(snapshot.poses[replica], step)
                )

    def _formatPoses(self, table: Array, step: int) -> bytes:
        rows = _native.formatNumbers(table + 0.0, 18, _SIGNIFICANT_DIGITS).splitlines()
        return "".join(
            f"{step} {name} {row}\n" for name, row in zip(self._project.bodyNames, rows, strict=True)
        ).encode()

    def _writeParticles(self, snapshot: _Snapshot, step: int) -> None:
        for attributeName in ("positions", "momenta"):
            for replica, path in enumerate(self._paths[attributeName]):
                points = getattr(snapshot, attributeName)[replica]
                if self._format == "dcd":
                    self._dcdFiles[path].append(points, 10 * self._project.definition.box.edges)
                else:
                    text = (
                        self._formatPdb(points, step)
                        if self._format == "pdb"
                        else self._formatTraj(points, step)
                    )
                    self._files[path].append(f"{text}END\n".encode())

    def _formatTraj(self, points: Array, step: int) -> str:
        columns = [
            self._project.definition.particles.types,
            np.full(len(points), step * self._stepSizeNs),
            points,
        ]
        table = np.column_stack([*columns, np.arange(len(points))] if step > 0 else columns)
        return _native.formatNumbers(table, table.shape[1], _SIGNIFICANT_DIGITS)

    def _formatPdb(self, points: Array, step: int) -> str:
        project = self._project
        names = [
            section.name.encode("ascii", "replace").decode()[:4]
            for section in project.definition.config.particles
        ]
        header = (
            formatCell(project.definition.box.edges)
            + f"REMARK   frameTime {project.outputPeriod * self._stepSizeNs:.10g} ns\n"
        )
        rows = zip(project.definition.particles.types.tolist(), points.tolist(), strict=True)
        return header * (step == 0) + "".join(
            formatAtom(
                index, formatAtomLabel(names[type], "", names[type], "A", str(index)), point, names[type]
            )
            for index, (type, point) in enumerate(rows)
        )
