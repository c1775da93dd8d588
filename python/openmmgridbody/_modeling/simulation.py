"""The Simulation that a Model creates."""

import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Protocol

from openmm import System, XmlSerializer, app

from .._core.body_type import BodyType
from .._core.force import GridBodyForce
from .._util.compression import PathLike
from .._util.units import Indices

# This duration makes the synchronization between batches negligible, and keeps Ctrl-C responsive.
_SECONDS_PER_BATCH = 0.2


class ModelContents(Protocol):
    """The read-only members of a Model, which describe one replica to reporters."""

    system: System
    force: GridBodyForce

    @property
    def types(self) -> list[BodyType]: ...

    @property
    def bodyTypeIndices(self) -> Indices: ...

    @property
    def freeParticles(self) -> Indices: ...

    def getTypeIndex(self, type: BodyType) -> int: ...


class Simulation(app.Simulation):
    """An OpenMM Simulation that records its Model and its replicas.

    Attributes
    ----------
    model
        The Model of which each replica is a copy.
    replicas
        The indices of the replicas that the System holds consecutively.
    totalReplicas
        The number of replicas, including those in other Simulations.
    loadedSeed
        The seed of the last State that loadState() read, or None.
    isStepping
        Whether step() is running, in any thread.
    """

    model: ModelContents
    replicas = range(1)
    totalReplicas = 1
    loadedSeed: int | None = None
    isStepping = False
    _batchSize = 1

    def loadState(self, file: PathLike | IO[str]) -> None:
        """Load a State from XML. Its seed tells a BodyReporter which run the State comes from."""
        xml = Path(file).read_text(encoding="utf-8") if isinstance(file, str | os.PathLike) else file.read()
        self.context.setState(XmlSerializer.deserialize(xml))
        self.loadedSeed = parseSeed(xml)

    def step(self, steps: int) -> None:
        """Advance the simulation. The base class would synchronize with the device every ten steps."""
        if int(steps) != steps:
            raise TypeError(f"Expected an integer for steps, got {steps!r}")
        self.isStepping = True
        try:
            self._advanceToStep(self.currentStep + int(steps))
        finally:
            self.isStepping = False

    def _advanceToStep(self, end: int) -> None:
        while (remaining := end - self.currentStep) > 0:
            reports = [reporter.describeNextReport(self) for reporter in self.reporters]
            intervals = [report[0] if isinstance(report, tuple) else report["steps"] for report in reports]
            count = min([remaining, *(interval for interval in intervals if interval > 0)])
            # The base class takes the last step before a report, and then calls the reporters.
            finalStepCount = count if count <= 10 else int(count in intervals)
            for _ in self.stepInBatches(count - finalStepCount):
                pass
            super().step(finalStepCount)

    def stepInBatches(self, steps: int) -> Iterator[int]:
        """Take steps without reports in batches of about 0.2 s, and yield the step count of each batch."""
        while steps > 0:
            count, start = min(self._batchSize, steps), time.perf_counter()
            self.integrator.step(count)
            targetCount = count * _SECONDS_PER_BATCH / (time.perf_counter() - start)
            self._batchSize = max(1, int(min(targetCount, max(self._batchSize, 8 * count))))
            steps -= count
            yield count


def parseSeed(stateXml: str) -> int | None:
    """Return the seed in the integrator parameters of a serialized State, if it has one."""
    match = re.search(r'<IntegratorParameters\b[^>]*\sseed="(-?\d+)"', stateXml)
    return int(match[1]) if match else None


def getReplicaPaths(path: PathLike, simulation: app.Simulation) -> list[Path]:
    """Return the path of each replica. With several replicas, the index is inserted before the suffix."""
    path = Path(path)
    if not isinstance(simulation, Simulation) or simulation.totalReplicas == 1:
        return [path]
    return [path.with_suffix(f".{replica}{path.suffix}") for replica in simulation.replicas]
