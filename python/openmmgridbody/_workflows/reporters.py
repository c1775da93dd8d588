"""Reporters for a Simulation. Each writes one file per replica, such as run.0.poses."""

import operator
import weakref
from pathlib import Path
from typing import Any

import numpy as np
import openmm
from openmm import app

from .._core.body_state import getBodyState
from .._io.dcd import DcdFile
from .._io.output_file import OutputFile, requireWritable
from .._io.poses import createFrameDtype, toQuaternions
from .._modeling.simulation import Simulation, getReplicaPaths
from .._util.atomic_write import requireAbsent
from .._util.compression import PathLike
from .._util.locks import OutputLock
from .._util.units import NM, PS, Array
from .atom_expansion import SIGNATURE, AtomExpansion
from .continuity import RunSettings
from .pose_writer import PoseWriter

_PS_PER_CHARMM_TIME = 0.04888821


class _Reporter:
    """Locks and validates its files before the first step, and modifies them only after it has succeeded.

    An error from another reporter or from the integrator thus leaves the files of an earlier run intact.
    """

    def __init__(self, file: PathLike, reportInterval: int, existsRemedy: str | None) -> None:
        """Store the settings. `existsRemedy` ends the error for an existing file; None permits the file."""
        if operator.index(reportInterval) < 1:
            raise ValueError(
                f"{type(self).__name__}: reportInterval must be at least 1, got {reportInterval}."
            )
        self._file, self._interval = Path(file).absolute(), reportInterval
        self._existsRemedy = existsRemedy
        self._paths: list[Path] = []
        self._locks: list[OutputLock] = []
        self._simulation: weakref.ref[app.Simulation] | None = None
        self._writtenPaths: list[Path] = []
        self._isOpen = False
        self._validatedStep = self._lastStep = 0
        self._openingStep: int | None = None

    def describeNextReport(self, simulation: app.Simulation) -> dict[str, Any]:
        """Return the steps until the next report. The first call raises if the files cannot be written."""
        self._attach(simulation)
        steps = self._interval - simulation.currentStep % self._interval
        self._openingStep = None
        if not self._isOpen and steps > 1:
            steps, self._openingStep = 1, simulation.currentStep + 1
        return {"steps": steps, "periodic": False, "include": []}

    def report(self, simulation: app.Simulation, state: openmm.State) -> None:
        """Write a frame. The Simulation calls this at each interval."""
        self._attach(simulation, isReporting=True)
        if not self._isOpen:
            self._requireNewFiles(self._paths)
            self._locks[0].makeExclusive()
            self._openFiles(simulation)
            self._isOpen, self._writtenPaths = True, self._paths
        if simulation.currentStep != self._openingStep:
            self._writeFrames(simulation, state)
        self._lastStep, self._openingStep = simulation.currentStep, None

    def close(self) -> None:
        """Unlock the files for other processes. Deleting the reporter, or ending the process, does too."""
        for lock in self._locks:
            lock.release()

    def _attach(self, simulation: app.Simulation, isReporting: bool = False) -> None:
        """Validate on first use, for another Simulation, and after the step count has decreased."""
        step = simulation.currentStep
        if self._writtenPaths and not self._locks[0].isHeld:
            raise ValueError(
                f"{self._writtenPaths[0]}: this {type(self).__name__} was closed, or a later reporter has "
                "taken over its file. A file can have only one writer; remove it from simulation.reporters."
            )
        isCurrent = step >= self._lastStep if self._isOpen else isReporting and step >= self._validatedStep
        if isCurrent and self._getSimulation() is simulation and self._locks[0].isHeld:
            return
        paths = getReplicaPaths(self._file, simulation)
        for path in paths:
            requireWritable(path)
        self._requireNewFiles(paths)
        locks: list[OutputLock] = []
        try:
            locks.append(OutputLock(paths, self, lambda owner: self._canTakeOver(owner, simulation)))
            locks.append(OutputLock(self._getCompanionPaths(paths), self, lambda owner: True))
            self._validate(simulation, paths, isResuming=paths == self._writtenPaths)
        except BaseException:
            for lock in locks:
                lock.release()
            raise
        self.close()
        self._locks, self._paths, self._simulation = locks, paths, weakref.ref(simulation)
        self._isOpen, self._validatedStep = False, step

    def _requireNewFiles(self, paths: list[Path]) -> None:
        if self._existsRemedy is not None and paths != self._writtenPaths:
            for path in paths:
                requireAbsent(path, self._existsRemedy)

    def _getSimulation(self) -> app.Simulation | None:
        return None if self._simulation is None else self._simulation()

    def _canTakeOver(self, owner: object, simulation: app.Simulation) -> bool:
        """Return whether `owner`, an earlier reporter in this process, can release its files."""
        if not isinstance(owner, _Reporter):
            return False
        other = owner._getSimulation()
        if owner is self or other is None or owner not in other.reporters:
            return True
        return other is not simulation and not (isinstance(other, Simulation) and other.isStepping)

    def _getCompanionPaths(self, paths: list[Path]) -> list[Path]:
        """Return the files that are written once, which the reporters of one process may share."""
        return []

    def _validate(self, simulation: app.Simulation, paths: list[Path], isResuming: bool) -> None:
        """Raise if `paths` cannot be written. `isResuming` is true if this reporter wrote them before."""
        raise NotImplementedError

    def _openFiles(self, simulation: app.Simulation) -> None:
        raise NotImplementedError

    def _writeFrames(self, simulation: app.Simulation, state: openmm.State) -> None:
        raise NotImplementedError


def _getBox(simulation: app.Simulation, state: openmm.State) -> Array | None:
    isPeriodic = simulation.system.usesPeriodicBoundaryConditions()
    return state.getPeriodicBoxVectors(asNumpy=True).value_in_unit(NM) if isPeriodic else None


def _readFrames(simulation: app.Simulation, state: openmm.State, replicaCount: int) -> Any:
    """Return the current frame of each replica."""
    bodies, box = getBodyState(simulation.context, getForces=False), _getBox(simulation, state)
    frames = np.zeros(replicaCount, createFrameDtype(len(bodies.rotations) // replicaCount))
    frames["step"], frames["time"] = simulation.currentStep, state.getTime().value_in_unit(PS)
    frames["box"] = 0 if box is None else box
    frames["positions"] = bodies.positions.value_in_unit(NM).reshape(replicaCount, -1, 3)
    frames["quaternions"] = toQuaternions(bodies.rotations).reshape(replicaCount, -1, 4)
    return frames


class BodyReporter(_Reporter):
    """Writes every body's pose, in 28 bytes, to a file that BodyTrajectory.read() can open at any time.

    Parameters
    ----------
    file
        The output path, which ends in .poses by convention. It must not end in .gz.
    reportInterval
        The number of steps between frames.
    append
        Continue the file if there is one. The Simulation must have been restarted from a checkpoint or State
        of the run that wrote it. Frames that the file has already are not written again. If the restarted
        run diverges from them, as it does with new noise, they are moved to FILE.1.bak.
    overwrite
        Replace the file if there is one.
    """

    def __init__(
        self, file: PathLike, reportInterval: int, append: bool = False, overwrite: bool = False
    ) -> None:
        super().__init__(
            file, reportInterval, None if append or overwrite else "pass append=True or overwrite=True"
        )
        if self._file.suffix.lower() == ".gz":
            raise ValueError(
                f"BodyReporter: file is {file}; the name must not end in .gz, because frames are "
                "appended uncompressed. Compress it after the run; BodyTrajectory.read() accepts that."
            )
        self._append = append
        self._writers: list[PoseWriter] = []

    def _validate(self, simulation: app.Simulation, paths: list[Path], isResuming: bool) -> None:
        settings = RunSettings.fromSimulation(simulation)
        bodyCount = len(settings.info.types.indices)
        if bodyCount == 0:
            raise ValueError("BodyReporter: the System has no bodies; at least one is required.")
        frames = _readFrames(simulation, simulation.context.getState(), len(paths))
        if frames["positions"].shape[1] != bodyCount:
            raise ValueError(
                f"BodyReporter: the Context has {frames['positions'].shape[1]} bodies and the System's "
                f"forces have {bodyCount} distinct ones. Forces that list the same particles as a body must "
                "agree on its shape and diffusion; after editing a force, reinitialize the Context."
            )
        append = self._append or isResuming
        self._writers = [
            PoseWriter(path, frame, settings, append) for path, frame in zip(paths, frames, strict=True)
        ]

    def _openFiles(self, simulation: app.Simulation) -> None:
        for writer in self._writers:
            writer.open()

    def _writeFrames(self, simulation: app.Simulation, state: openmm.State) -> None:
        for writer, frame in zip(
            self._writers, _readFrames(simulation, state, len(self._paths)), strict=True
        ):
            writer.write(frame)


class AtomReporter(_Reporter):
    """Writes the atoms of a Model's bodies, and its free particles, as DCD or XTC with a matching PDB file.

    Each body is wrapped as a unit, with its center in the box. A body without atoms is written as one bead.

    Parameters
    ----------
    file
        The output path, which ends in .dcd or .xtc. The PDB file has the same name, with .pdb.
    reportInterval
        The number of steps between frames.
    overwrite
        Replace the files of an earlier run.
    """

    def __init__(self, file: PathLike, reportInterval: int, overwrite: bool = False) -> None:
        super().__init__(file, reportInterval, None if overwrite else "pass overwrite=True")
        if self._file.suffix.lower() not in (".dcd", ".xtc"):
            raise ValueError(f"AtomReporter: file is {file}; the name must end in .dcd or .xtc.")
        self._outputs: list[tuple[OutputFile, DcdFile | app.XTCFile]] = []

    def _getCompanionPaths(self, paths: list[Path]) -> list[Path]:
        return [path.with_suffix(".pdb") for path in paths]

    def _validate(self, simulation: app.Simulation, paths: list[Path], isResuming: bool) -> None:
        if not isinstance(simulation, Simulation):
            raise TypeError("AtomReporter: the Simulation must come from a Model, which stores the atoms.")
        if isResuming:
            raise ValueError(
                f"{paths[0]}: this AtomReporter wrote it up to step {self._lastStep}, and cannot continue it "
                f"at step {simulation.currentStep} of a restarted or other Simulation. Use a new reporter."
            )
        for pdbPath in self._getCompanionPaths(paths):
            requireWritable(pdbPath)
            # The file could be the structure from which a type was built.
            if pdbPath.exists() and not pdbPath.read_bytes().startswith(SIGNATURE):
                raise FileExistsError(f"{pdbPath} exists, and no AtomReporter wrote it; choose another name.")
        self._requireNewFiles(self._getCompanionPaths(paths))
        self._expansion = AtomExpansion(simulation.model)
        self._initialState = simulation.context.getState(getPositions=True)

    def _openFiles(self, simulation: app.Simulation) -> None:
        firstStep = (self._validatedStep // self._interval + 1) * self._interval
        stepSize = simulation.integrator.getStepSize().value_in_unit(PS)
        frames, box = self._computeAtomPositions(simulation, self._initialState)
        self._outputs = []
        for path, pdbPath, frame in zip(
            self._paths, self._getCompanionPaths(self._paths), frames, strict=True
        ):
            self._expansion.writePdb(pdbPath, frame, box)
            file = OutputFile.create(path)
            if path.suffix.lower() == ".dcd":
                charmmStepSize = stepSize / _PS_PER_CHARMM_TIME
                writer = DcdFile(file, len(frame), firstStep, self._interval, charmmStepSize, box is not None)
            else:
                writer = app.XTCFile(
                    str(path), self._expansion.createTopology(box), stepSize, firstStep, self._interval
                )
            self._outputs.append((file, writer))
        self._initialState = None

    def _computeAtomPositions(
        self, simulation: app.Simulation, state: openmm.State
    ) -> tuple[Any, Array | None]:
        box = _getBox(simulation, state)
        replicas = np.split(state.getPositions(asNumpy=True).value_in_unit(NM), len(self._paths))
        return (self._expansion.computePositions(particles, box) for particles in replicas), box

    def _writeFrames(self, simulation: app.Simulation, state: openmm.State) -> None:
        frames, box = self._computeAtomPositions(simulation, simulation.context.getState(getPositions=True))
        for (file, writer), frame in zip(self._outputs, frames, strict=True):
            if isinstance(writer, DcdFile):
                writer.append(10 * frame, None if box is None else 10 * box)
            else:
                with file.delegateAppend():
                    writer.writeModel(
                        frame, periodicBoxVectors=None if box is None else [openmm.Vec3(*row) for row in box]
                    )
