"""Runs a project, writes its output files, and resumes an interrupted run from its checkpoint."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import openmm
from openmm import unit

from .._io.output_file import requireWritable
from .._modeling.simulation import Simulation
from .._util.atomic_write import requireAbsent
from .._util.locks import OutputLock
from .checkpoint import computeChecksum, readCheckpoint, requireCheckpointedFiles, writeCheckpoint
from .fingerprint import computeFingerprint, listChanges
from .inventory import listFiles
from .output import OutputWriter, getOutputPaths, listAppendedPaths
from .project import ArbdProject

# The interval bounds the work that SIGKILL can lose. It grows to keep checkpoints below 2% of the time.
_SECONDS_PER_CHECKPOINT = 10
_TRIAL_STEP_COUNT = 10


class RunInterrupted(Exception):
    """A signal stopped the run, which has saved a checkpoint."""

    def __init__(self, signalNumber: int, step: int) -> None:
        super().__init__(
            f"stopped at step {step} by {signal.Signals(signalNumber).name}; --continue resumes it"
        )
        self.signalNumber = signalNumber


class Run:
    """Runs replicas of a project to the step `steps`, with output files whose names start with `prefix`."""

    def __init__(self, project: ArbdProject, prefix: str, steps: int, replicas: int) -> None:
        self.project, self.steps, self.replicas = project, steps, replicas
        # Path would drop a trailing separator from the prefix itself.
        self._prefix = str(Path(f"{prefix}.0").absolute()).removesuffix(".0")
        self._signals: list[int] = []
        self._pathGroups = [self._getPaths(group) for group in project.model.divideReplicas(replicas)]
        self._outputPaths = [path for paths in self._pathGroups for group in paths.values() for path in group]
        config, files = project.definition.config, project.definition.files
        self._inputPaths = {files.findPath(entry, name).resolve() for entry, name in listFiles(config, files)}
        self._fingerprint = computeFingerprint(config, files, {path.resolve() for path in self._outputPaths})
        self._obsoletePaths: list[Path] = []

    def _getPaths(self, replicas: range) -> dict[str, list[Path]]:
        return getOutputPaths(self.project, self._prefix, replicas, self.replicas)

    def _getLayout(self) -> dict[str, Any]:
        """Return the settings that must be equal in a run and its continuation."""
        project = self.project
        return {
            "replicas": self.replicas,
            "particles": len(project.particles),
            "bodies": len(project.bodyNames),
            "timestep": project.stepSize.value_in_unit(unit.nanosecond),
            "box": project.definition.box.edges.tolist(),
            "outputPeriod": project.outputPeriod,
            "outputEnergyPeriod": project.outputEnergyPeriod,
            "files": [kind for kind, paths in self._getPaths(range(1)).items() if paths],
            "outputFormat": project.definition.config.outputFormat,
        }

    @contextmanager
    def prepare(self, resume: bool, overwrite: bool) -> Iterator[tuple[str | None, dict[str, str]]]:
        """Lock and validate the files, but modify none. Yield the platform and properties of a checkpoint."""
        for path in self._outputPaths:
            requireWritable(path)
        # The extra path excludes a run with the same prefix and another number of replicas.
        lock = OutputLock([*self._outputPaths, Path(f"{self._prefix}.checkpoint")], self)
        try:
            yield self._validateFiles(resume, overwrite)
        finally:
            lock.release()

    def _validateFiles(self, resume: bool, overwrite: bool) -> tuple[str | None, dict[str, str]]:
        stored: tuple[str | None, dict[str, str]] = None, {}
        for paths in self._pathGroups:
            (checkpoint,) = paths["checkpoint"]
            # The checkpoint is first, so that an interrupted deletion leaves none without its files.
            existing = [path for group in reversed(paths.values()) for path in group if path.exists()]
            if resume and checkpoint.exists():
                header, _ = readCheckpoint(checkpoint)
                self._requireSameProject(checkpoint, header)
                if header["sizes"] is not None:
                    requireCheckpointedFiles(header, listAppendedPaths(paths))
                stored = header["platform"], header["properties"]
            elif overwrite:
                self._obsoletePaths += [path for path in existing if path.resolve() not in self._inputPaths]
            else:
                remedy = f"--overwrite (there is no {checkpoint})" if resume else "--continue or --overwrite"
                for path in reversed(existing):
                    requireAbsent(path, f"pass {remedy}")
        return stored

    def _requireSameProject(self, path: Path, header: dict[str, Any]) -> None:
        layout = self._getLayout()
        changes = listChanges(header["project"], self._fingerprint) if "project" in header else []
        changes = changes or [
            f"{name} was {value}, and is now {layout[name]}"
            for name, value in header["layout"].items()
            if value != layout[name]
        ]
        if changes:
            raise ValueError(
                f"{path}: the project differs from that of this run: {'; '.join(changes)}. Revert the "
                "change, or start a new run under another name or with --overwrite."
            )

    def execute(
        self,
        platform: str | None,
        properties: Mapping[str, str],
        showProgress: Callable[[Simulation, int], None],
    ) -> None:
        """Run all replicas. `showProgress` receives a Simulation and its steps since the previous call."""
        for simulation in self.project.createReplicas(self.replicas, platform, properties):
            with self._deferSignals():
                self._runSimulation(simulation, showProgress)

    def _runSimulation(self, simulation: Simulation, showProgress: Callable[[Simulation, int], None]) -> None:
        paths = self._getPaths(simulation.replicas)
        (checkpoint,) = paths["checkpoint"]
        output = OutputWriter(self.project, simulation, paths)
        if self._obsoletePaths:
            self._runTrialSteps(simulation)
            for path in self._obsoletePaths:
                path.resolve().unlink(missing_ok=True)
            self._obsoletePaths = []
        sizes = self._loadCheckpoint(checkpoint, simulation) if checkpoint.exists() else None
        if sizes is None:
            # This comes first, so that there is never output without a checkpoint.
            self._saveCheckpoint(checkpoint, simulation, None)
            output.createFiles()
        else:
            output.reopenFiles(sizes)
        showProgress(simulation, min(simulation.currentStep, self.steps))
        periods = self.project.outputPeriod, self.project.outputEnergyPeriod
        checkpointDeadline = time.monotonic() + _SECONDS_PER_CHECKPOINT
        while (step := simulation.currentStep) < self.steps and not self._signals:
            batchStepCount = next(
                simulation.stepInBatches(
                    min(self.steps - step, *(period - step % period for period in periods))
                )
            )
            output.writeScheduledOutput(isLastStep=step + batchStepCount == self.steps)
            showProgress(simulation, batchStepCount)
            if (now := time.monotonic()) > checkpointDeadline:
                self._saveCheckpoint(checkpoint, simulation, output.getSizes())
                checkpointDeadline = now + max(_SECONDS_PER_CHECKPOINT, 50 * (time.monotonic() - now))
        self._saveCheckpoint(checkpoint, simulation, output.getSizes())
        if self._signals:
            raise RunInterrupted(self._signals[0], step)

    def _runTrialSteps(self, simulation: Simulation) -> None:
        """Raise any error of the first steps while the earlier run's files still exist."""
        state = simulation.context.createCheckpoint()
        simulation.integrator.step(min(self.steps, _TRIAL_STEP_COUNT))
        simulation.context.loadCheckpoint(state)

    @contextmanager
    def _deferSignals(self) -> Iterator[None]:
        """Defer SIGINT and SIGTERM, so that the run stops between steps and never inside a frame."""
        signalNumbers = (
            (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        )
        previousHandlers = {
            number: signal.signal(number, lambda caught, _: self._signals.append(caught))
            for number in signalNumbers
        }
        try:
            yield
        finally:
            for number, handler in previousHandlers.items():
                signal.signal(number, handler)

    def _saveCheckpoint(self, path: Path, simulation: Simulation, sizes: list[int] | None) -> None:
        context, platform = simulation.context, simulation.context.getPlatform()
        names = {"Precision"} & set(platform.getPropertyNames())
        appended = listAppendedPaths(self._getPaths(simulation.replicas))
        fields = {
            "layout": self._getLayout(),
            "project": self._fingerprint,
            "platform": platform.getName(),
            "properties": {name: platform.getPropertyValue(context, name) for name in names},
            "sizes": sizes,
            "checksums": None if sizes is None else list(map(computeChecksum, appended, sizes)),
        }
        writeCheckpoint(path, fields, context.createCheckpoint())

    def _loadCheckpoint(self, path: Path, simulation: Simulation) -> list[int] | None:
        header, state = readCheckpoint(path)
        try:
            simulation.context.loadCheckpoint(state)
        except openmm.OpenMMException as error:
            raise ValueError(f"{path}: {error}") from None
        return header["sizes"]
